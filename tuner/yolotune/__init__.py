"""yolotune finds the best training settings for YOLO models, and proves the gain."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from yolotune.api import Tuned, tune
    from yolotune.client import Client
    from yolotune.domain.errors import InputError, JobError

__all__ = ["Client", "InputError", "JobError", "Tuned", "tune"]

_MODULES = {
    "Client": "client",
    "InputError": "domain.errors",
    "JobError": "domain.errors",
    "Tuned": "api",
    "tune": "api",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts quickly."""
    if name not in _MODULES:
        raise AttributeError(f"module 'yolotune' has no attribute {name!r}")
    return getattr(import_module(f"yolotune.{_MODULES[name]}"), name)
