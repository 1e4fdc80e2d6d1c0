"""A job's models: the family of each, and what that family is given for it."""

import hashlib
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from yolotune.domain.digest import file_digest
from yolotune.domain.errors import JobError
from yolotune.domain.families import ULTRALYTICS, check_installed, is_own, profile_of
from yolotune.domain.families.own import installed
from yolotune.domain.record import Task
from yolotune.settings import Settings
from yolotune.training.protocol import Family, FileFamily

_DESKTOP_LIBRARIES = ("libGL", "libxcb", "libglib", "libgthread")


def load_family(model: str) -> Family[Any]:
    check_installed("model", model)
    profile = profile_of(model)
    try:
        return cast(Family[Any], installed()[profile.name].load() if is_own(model) else import_module(profile.module))
    except (ImportError, AttributeError) as error:
        if any(library in str(error) for library in _DESKTOP_LIBRARIES):
            raise JobError(
                f"OpenCV needs desktop libraries that this machine lacks ({error}). Use its build for servers:\n"
                "  pip uninstall -y opencv-python && pip install --force-reinstall --no-deps opencv-python-headless"
            ) from error
        raise JobError(f"The trainer of {model} cannot be imported: {error}") from error


def has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


def default_model(task: Task) -> str:
    return _ultralytics().default_model(task)


@dataclass(frozen=True)
class Models:
    own: str
    """The job's own, as the user would name it to its library."""
    own_file: Path | None = None
    """Where the user's file lies on this machine, if it came from the store."""

    def source(self, name: str) -> Path | str:
        if profile_of(name) is not ULTRALYTICS:
            return name
        return (
            self.own_file if name == self.own and self.own_file else _ultralytics().fetch_model(name, Settings().cache)
        )

    def identity(self, name: str) -> tuple[str, str]:
        """A digest and a name. If either changes, so has the model."""
        if isinstance(source := self.source(name), Path):
            return file_digest(source), source.name
        return hashlib.sha256(name.encode()).hexdigest(), name

    def task(self, name: str) -> Task:
        if isinstance(source := self.source(name), Path):
            return _ultralytics().model_task(source)
        load_family(name)  # a user's trainer has no task until then
        return profile_of(name).tasks[0]


def _ultralytics() -> FileFamily:
    return cast(FileFamily, load_family(ULTRALYTICS.example))
