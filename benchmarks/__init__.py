"""Measurements against other tools. Each is run as `python -m benchmarks.NAME`."""
