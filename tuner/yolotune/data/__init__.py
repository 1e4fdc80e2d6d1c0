"""Datasets as people have them: reading, checking, splitting, and laying out for training. No torch, no Ray."""
