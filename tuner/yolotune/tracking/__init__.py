"""Copies of a job's trials for TensorBoard and MLflow, made as it runs."""
