"""Runs a job from this machine, with its results in a folder: `yolotune run` and `yolotune.tune`."""
