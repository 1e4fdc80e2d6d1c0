"""Brings a job's model and datasets to this machine, for the driver and for each worker alike."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from yolotune.data.prepare import Prepared, prepare
from yolotune.domain.errors import about_further
from yolotune.domain.job import Job
from yolotune.domain.launch import Launch
from yolotune.domain.record import Task
from yolotune.engine.node_cache import fetched
from yolotune.engine.settings import NodeSettings
from yolotune.store.protocol import Store
from yolotune.training.models import Models, default_model


class Inputs:
    """What comes from the store stays on this node until `held` closes."""

    def __init__(
        self, launch: Launch, store: Store, held: ExitStack, progress: Callable[[str, int, int], None] | None = None
    ) -> None:
        self._launch, self._store, self._held, self._progress = launch, store, held, progress
        self._settings = settings = NodeSettings()
        self._prepared: dict[str | None, Prepared] = {}
        if settings.library:
            _link_weights(settings.library / "weights", settings.cache / "models")

    def task(self) -> Task:
        """That of the job's model or, if it names none, of its labels."""
        if model := self._launch.job.model:
            return self._models(model).task(model)
        return self.data(None).dataset.task

    def models(self, job: Job, task: Task) -> Models:
        return self._models(job.model or default_model(task))

    def data(self, task: Task | None, further: str | None = None) -> Prepared:
        """The job's own dataset, or the further one of that name."""
        if further not in self._prepared:
            launch, job = self._launch, self._launch.job
            key = launch.further_keys.get(further) if further else launch.data_key
            source, cache = job.further_data[further] if further else job.data, self._settings.cache
            if key:
                archive = self._fetch(key)
                source, cache = str(archive), archive.parent
            with about_further(further):
                self._prepared[further] = prepare(
                    source,
                    task=task,
                    imgsz=job.imgsz,
                    seed=job.seed,
                    cache=cache,
                    group_by=job.group_by,
                    progress=self._progress,
                )
        return self._prepared[further]

    def _models(self, own: str) -> Models:
        key = self._launch.model_key
        return Models(own, self._fetch(key) if key else None)

    def _fetch(self, key: str) -> Path:
        settings = self._settings
        return self._held.enter_context(fetched(self._store, key, settings.cache / "fetched", settings.cache_gb * 1e9))


def _link_weights(library: Path, downloads: Path) -> None:
    """A family downloads no weights that it finds where it would have put them."""
    downloads.mkdir(parents=True, exist_ok=True)
    for weights in library.absolute().glob("*.*"):
        with suppress(FileExistsError):
            (downloads / weights.name).symlink_to(weights)
