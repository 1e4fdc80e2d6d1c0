"""Recipes, stages and samplers: pure functions of the history that say what to train next."""
