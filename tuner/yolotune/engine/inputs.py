"""Brings a job's model and dataset to this machine, for the driver and for each worker alike."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import cast

from yolotune.data.prepare import Prepared, prepare
from yolotune.domain.errors import JobError
from yolotune.domain.launch import Launch
from yolotune.domain.record import Task
from yolotune.engine.node_cache import fetched
from yolotune.engine.settings import NodeSettings
from yolotune.store.protocol import Store
from yolotune.training.protocol import Family


@dataclass(frozen=True)
class Inputs:
    model: Path
    model_name: str
    """As the user would name it to stock Ultralytics."""
    data: Prepared


def load_family(name: str) -> Family:
    try:
        return cast(Family, import_module(name))
    except ImportError as error:
        if not any(library in str(error) for library in ("libGL", "libxcb", "libglib", "libgthread")):
            raise
        raise JobError(
            f"OpenCV needs desktop libraries that this machine lacks ({error}). Use its build for servers:\n"
            "  pip uninstall -y opencv-python && pip install --force-reinstall --no-deps opencv-python-headless"
        ) from error


def open_inputs(
    launch: Launch,
    store: Store,
    family: Family,
    held: ExitStack,
    task: Task | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Inputs:
    """What comes from the store stays on this node until `held` closes."""
    job, settings = launch.job, NodeSettings()
    if settings.library:
        _link_weights(settings.library / "weights", settings.cache / "models")

    def fetch(key: str) -> Path:
        return held.enter_context(fetched(store, key, settings.cache / "fetched", settings.cache_gb * 1e9))

    def prepare_for(task: Task | None) -> Prepared:
        archive = fetch(launch.data_key) if launch.data_key else None
        source, cache = (str(archive), archive.parent) if archive else (job.data, settings.cache)
        return prepare(
            source, task=task, imgsz=job.imgsz, seed=job.seed, cache=cache, group_by=job.group_by, progress=progress
        )

    if job.model is None:
        data = prepare_for(task)
        name = family.default_model(data.dataset.task)
        return Inputs(family.fetch_model(name, settings.cache), name, data)
    model = fetch(launch.model_key) if launch.model_key else family.fetch_model(job.model, settings.cache)
    return Inputs(model, job.model, prepare_for(task or family.model_task(model)))


def _link_weights(library: Path, downloads: Path) -> None:
    """A family downloads no weights that it finds where it would have put them."""
    downloads.mkdir(parents=True, exist_ok=True)
    for weights in library.absolute().glob("*.pt"):
        with suppress(FileExistsError):
            (downloads / weights.name).symlink_to(weights)
