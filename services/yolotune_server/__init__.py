"""The service: REST jobs on a shared Ray cluster."""
