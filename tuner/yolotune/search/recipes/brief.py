"""What a recipe is, and what it plans for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from yolotune.domain.job import Job
from yolotune.domain.record import Specification
from yolotune.domain.variant import Measure
from yolotune.search.stages import Stage

_WARMUP = 3.0
"""Ultralytics' own, in epochs."""


@dataclass(frozen=True)
class Brief:
    """What a recipe plans for."""

    epochs: int
    pretrained: bool
    allowance: int
    """The epochs that the search may spend."""
    warmup: float
    pareto: Measure | None

    @classmethod
    def of(cls, job: Job, pretrained: bool, allowance: int) -> "Brief":
        warmup = job.train.get("warmup_epochs")
        return cls(job.epochs, pretrained, allowance, warmup if isinstance(warmup, float) else _WARMUP, job.pareto)


class NoOptions(Specification):
    pass


Options = TypeVar("Options", bound=Specification)


@dataclass(frozen=True)
class Recipe(Generic[Options]):
    options: type[Options]
    stages: Callable[[Brief, Options], list[Stage]]
