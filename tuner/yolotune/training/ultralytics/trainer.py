"""The Trainer for Ultralytics models: one job on one worker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast
from unittest.mock import patch

import cv2
import torch
import ultralytics
from ultralytics.nn.tasks import load_checkpoint
from ultralytics.utils.checks import check_amp

from yolotune.domain.details import Details
from yolotune.domain.errors import InputError
from yolotune.domain.measurements import Epoch, Evaluation, Outcome
from yolotune.domain.metrics import catalogue
from yolotune.domain.record import Config, Split
from yolotune.domain.setup import Setup
from yolotune.domain.variant import Variant
from yolotune.training.device import outcome_of
from yolotune.training.kept import memory_share
from yolotune.training.matches import evaluate
from yolotune.training.memory import exempt_imports_from_collection, keep_freed_memory, return_freed_memory
from yolotune.training.probe import time_first_epoch
from yolotune.training.protocol import Pace, Run
from yolotune.training.ultralytics.additions import pad
from yolotune.training.ultralytics.containment import contained
from yolotune.training.ultralytics.inspection import inspect
from yolotune.training.ultralytics.models import ModelSource, read_model
from yolotune.training.ultralytics.pictures import Pictures, PreparedBatches
from yolotune.training.ultralytics.resolution import at_fidelity, read_data, scored_classes
from yolotune.training.ultralytics.scoring import StockMatches, run_validator
from yolotune.training.ultralytics.segment import Segment, Warm, new_segment
from yolotune.training.ultralytics.variants import measure, model_file


class UltralyticsTrainer:
    def __init__(
        self, setup: Setup, model: Path, data: Path, *, device: torch.device, threads: int, loader_workers: int
    ):
        exempt_imports_from_collection()
        task = setup.dataset.task
        described = read_data(data, task)
        # Ultralytics numbers class folders itself, in order of name.
        classes = described["names"] if task == "classify" else scored_classes(setup.dataset, setup.fixed)
        self._threads = threads
        self._last_shape: object = None
        self._can_use_half = _can_use_half(device)
        self._model = model
        self._sources = {model: read_model(model)}
        self._data = described
        self._pictures: dict[tuple[bool, bool], Pictures] = {}
        self._warm = Warm(
            setup=setup,
            model_name=model.name,
            source=self._sources[model],
            data=described,
            pictures=self._pictures_for(self._sources[model], {}),
            metrics=catalogue(task, classes),
            device=device,
            loader_workers=loader_workers,
        )

    def train(self, run: Run, on_epoch: Callable[[Epoch], bool], *, rehearsal: bool = False) -> Outcome:
        def train() -> Outcome:
            with self._segment(run, on_epoch) as segment:
                self._make_room((segment.warm.model_name, segment.args.imgsz, segment.batch_size))
                segment.rehearsal = rehearsal
                segment.train()
                return segment.outcome

        outcome = outcome_of(train)
        if outcome == "out_of_memory":
            return_freed_memory()
        return outcome

    def _make_room(self, shape: object) -> None:
        """Freed memory is kept while trials need blocks of the same sizes."""
        if shape != self._last_shape:
            return_freed_memory()
        if self._warm.device.type == "cpu":
            keep_freed_memory()
        self._last_shape = shape

    def score(self, weights: Path, split: Split, resamples: int) -> Evaluation:
        """As stock validates best.pt after training: fused, and in the batches of its per-epoch validation."""
        warm = self._warm
        with self._scoring(weights) as (validator, model, batches):
            run_validator(validator, model, batches(split), half=False, with_loss=False)
        return evaluate(StockMatches.of(validator), warm.setup.objective, warm.metrics, resamples)

    def inspect(self, weights: Path, split: Split, folder: Path) -> Details:
        with self._scoring(weights) as (validator, model, batches):
            return inspect(validator, model, batches, split, folder)

    def probe(self) -> Pace:
        setup = self._warm.setup
        try:
            with self._baseline() as segment:
                segment._setup_train()  # reads the pictures, and settles batch=-1
                batch = int(segment.batch_size)
        except ValueError as error:  # stock's own checks of the settings against the data
            raise InputError(f"Ultralytics cannot train with these settings: {error}") from error
        arguments = setup.arguments(setup.baseline) | {"batch": batch}
        with TemporaryDirectory() as folder:  # the first use of each kernel is slow
            self.train(Run(arguments, seed=0, stop=1, folder=Path(folder)), lambda _: False, rehearsal=True)
        return Pace(batch, *time_first_epoch(self, arguments), tuple(map(self._measured, setup.variants)))

    def _measured(self, variant: Variant) -> Variant:
        with self._baseline(variant.settings) as segment:
            segment.setup_model()
            segment.set_model_attributes()
            model, warm = segment.model.to(self._warm.device), segment.warm
            measures = measure(model, warm.setup.imgsz, warm.data["channels"], warm.device)
        return Variant(settings=variant.settings, measures=measures)

    def _warm_for(self, settings: Config, source: ModelSource | None) -> Warm:
        """With the model, the image size and the padding that the settings name, if they do."""
        warm = self._warm
        own, imgsz = warm.setup.baseline.get("model"), cast(int, settings.get("imgsz", warm.setup.imgsz))
        model = model_file(settings.get("model", own), own, self._model)
        if model not in self._sources:
            self._sources[model] = read_model(model)
        source = source or self._sources[model]
        setup, pictures = warm.setup.model_copy(update={"imgsz": imgsz}), self._pictures_for(source, settings)
        return replace(warm, setup=setup, model_name=model.name, source=source, pictures=pictures)

    def _pictures_for(self, source: ModelSource, settings: Config) -> Pictures:
        key = (source.is_detr, bool(settings.get("pad")))
        if key not in self._pictures:
            adapt = _pad if settings.get("pad") else _leave
            room = memory_share(self._threads)
            self._pictures[key] = Pictures(self._data, room, self._threads, stretched=source.is_detr, adapt=adapt)
        return self._pictures[key]

    @contextmanager
    def _scoring(self, weights: Path) -> Iterator[tuple[Any, Any, Callable[[Split], PreparedBatches]]]:
        """The stock validator, the fused model, and each split's batches as the weights' own trial had them."""
        model, saved = load_checkpoint(weights, device=self._warm.device)
        trained = {"imgsz": saved["train_args"]["imgsz"], "pad": saved.get("additions", {}).get("pad", False)}

        def batches(split: Split) -> PreparedBatches:
            batch, pictures = segment.batch_size * (1 if segment.args.task == "obb" else 2), segment.warm.pictures
            dataset = pictures.dataset(split, segment.args, batch, segment.stride, augment=False)
            if segment.args.task != "classify":
                segment.validator._check_max_det(segment.validator.args, {split: dataset})
            return pictures.batches(split, dataset, batch)

        with self._baseline(
            trained, ModelSource(model.yaml, None)
        ) as segment:  # it may be another model than the job's
            segment._setup_train()
            if hasattr(model, "end2end"):
                model.end2end = segment.validator.args.nms is False  # fusing drops the head that is not in use
            yield segment.validator, model.fuse(verbose=False), batches

    @contextmanager
    def _baseline(self, changes: Config | None = None, source: ModelSource | None = None) -> Iterator[Segment]:
        setup = self._warm.setup
        with TemporaryDirectory() as folder:
            run = Run(setup.arguments(setup.baseline | (changes or {})), seed=0, stop=1, folder=Path(folder))
            with self._segment(run, lambda _: False, source) as segment:
                yield segment

    @contextmanager
    def _segment(
        self, run: Run, on_epoch: Callable[[Epoch], bool], source: ModelSource | None = None
    ) -> Iterator[Segment]:
        run = replace(run, arguments=at_fidelity(run.arguments, run.fidelity, self._warm.setup.epochs))
        warm = self._warm_for(run.arguments, source)
        torch.set_num_threads(self._threads)
        cv2.setNumThreads(0 if warm.loader_workers or self._threads == 1 else self._threads)  # its pool cannot fork
        # Stock's select_device would claim up to eight threads, and its check_amp would download a model.
        with contained(select_device=lambda _: warm.device, check_amp=lambda _: self._can_use_half):
            segment = new_segment(warm, run, on_epoch)
            try:
                yield segment
            finally:
                segment.release()
                torch.cuda.empty_cache()  # other workers may share the GPU


def _pad(dataset: Any) -> None:
    pad(dataset, dataset.imgsz, dataset.made_with[0] if hasattr(dataset, "made_with") else None)


def _leave(_dataset: Any) -> None:
    pass


def _can_use_half(device: torch.device) -> bool:
    """Stock's verdict when it is offline: by its list of GPUs with faulty half precision."""
    with patch.object(ultralytics, "YOLO", side_effect=ConnectionError):
        return bool(check_amp(torch.nn.Linear(1, 1, device=device)))
