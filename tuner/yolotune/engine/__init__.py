"""Runs a job on Ray."""
