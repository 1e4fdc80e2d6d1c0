"""The service, from Python. It imports neither torch nor Ray."""

from yolotune.client.client import Client

__all__ = ["Client"]
