"""Runs the jobs that the records ask for on Ray, and shares the cluster between them."""
