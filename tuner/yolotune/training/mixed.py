"""The Trainer that hands each trial to the trainer of its own model and dataset."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from yolotune.domain.details import Details
from yolotune.domain.families import is_own
from yolotune.domain.measurements import Epoch, Evaluation, Outcome
from yolotune.domain.origin import Origin, copy_unmarked, mark_origin
from yolotune.domain.record import Config, Split
from yolotune.domain.setup import Setup
from yolotune.domain.variant import Variant
from yolotune.training.mixing import without_model
from yolotune.training.models import Models, load_family
from yolotune.training.protocol import WEIGHTS, Inspector, Pace, Run, Trainer

_MOST_OPEN = 3
"""Each holds a model, and may hold decoded pictures."""

DataOf = Callable[[str | None], Path]
"""Brings a further dataset, or with None the job's own, to this machine."""


def open_job_trainer(setup: Setup, models: Models, data_of: DataOf, *, gpu: bool, threads: int) -> Trainer:
    def open_one(origin: Origin) -> Trainer:
        model, chosen = origin.model or models.own, setup.further[origin.data] if origin.data else setup
        chosen = chosen.members.get(model, chosen)
        source, data = models.source(model), data_of(origin.data)
        return load_family(model).open_trainer(chosen, source, data, gpu=gpu, threads=threads)

    if not (setup.members or setup.further):
        return open_one(Origin())
    can_inspect = not any(map(is_own, [models.own, *setup.members]))
    return (MixedInspector if can_inspect else Mixed)(setup, open_one)


class Mixed:
    def __init__(self, setup: Setup, open_one: Callable[[Origin], Trainer]) -> None:
        self._setup, self._open_one = setup, open_one
        self._open: dict[Origin, Trainer] = {}
        """The one used last comes last."""

    def train(self, run: Run, on_epoch: Callable[[Epoch], bool]) -> Outcome:
        setup, arguments = self._setup, run.arguments
        origin = Origin(model=str(arguments["model"]) if setup.members else None, data=run.fidelity.data)
        if origin.data:
            arguments = setup.further[origin.data].arguments(self._config_in(arguments))
        if origin.model:
            arguments = without_model(arguments)
        handed = replace(run, arguments=arguments, fidelity=run.fidelity.model_copy(update={"data": None}))
        outcome = self._trainer(origin).train(handed, on_epoch)
        if outcome == "completed" and run.keep_weights:
            mark_origin(run.folder / WEIGHTS, origin)
        return outcome

    def score(self, weights: Path, split: Split, resamples: int) -> Evaluation:
        with self._trained(weights, split) as (trainer, plain, split):
            return trainer.score(plain, split, resamples)

    def probe(self) -> Pace:
        """Of the slowest model, so that a plan holds whichever the search favours."""
        if not self._setup.members:
            return self._trainer(Origin()).probe()
        paces = {model: self._trainer(Origin(model=model)).probe() for model in self._setup.members}
        variants = tuple(
            Variant(settings={"model": model} | variant.settings, measures=variant.measures)
            for model, pace in paces.items()
            for variant in pace.variants
        )
        slowest = max(paces.values(), key=lambda pace: pace.start_seconds + pace.epoch_seconds * self._setup.epochs)
        return replace(slowest, batch=min(pace.batch for pace in paces.values()), variants=variants)

    def _config_in(self, arguments: Config) -> Config:
        """Less what was resolved for the job's own dataset, such as a learning rate that follows from its classes."""
        setup = self._setup
        fixed = setup.members.get(str(arguments.get("model")), setup).fixed
        return {
            name: value
            for name, value in arguments.items()
            if name in setup.space.dimensions or name not in fixed or fixed[name] != value
        }

    def _trainer(self, origin: Origin) -> Trainer:
        if origin not in self._open and len(self._open) == _MOST_OPEN:
            del self._open[next(iter(self._open))]
            gc.collect()
        self._open[origin] = self._open.pop(origin) if origin in self._open else self._open_one(origin)
        return self._open[origin]

    @contextmanager
    def _trained(self, weights: Path, split: Split) -> Iterator[tuple[Trainer, Path, Split]]:
        """A further dataset that has no test split is scored on val."""
        with TemporaryDirectory() as folder:
            origin = copy_unmarked(weights, plain := Path(folder, WEIGHTS))
            if origin.data and split not in self._setup.further[origin.data].dataset.splits:
                split = "val"
            yield self._trainer(origin), plain, split


class MixedInspector(Mixed):
    def inspect(self, weights: Path, split: Split, folder: Path) -> Details:
        with self._trained(weights, split) as (trainer, plain, split):
            assert isinstance(trainer, Inspector)
            return trainer.inspect(plain, split, folder)
