"""What a recipe is, and what it plans for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from yolotune.domain.fidelity import Fidelity
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.record import Config, Specification, Task
from yolotune.domain.space import Choice, Range
from yolotune.domain.trial import Trial
from yolotune.domain.variant import Measure
from yolotune.search.stages import Stage

Dimensions = dict[str, Range | Choice]
_Stage = TypeVar("_Stage")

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
    job: Job
    dimensions: Dimensions
    """Empty where the space is a family's own, until the job has been resolved."""
    planned: int
    """The allowance when the plan was made. Under wall time, `allowance` moves and this does not."""
    first: int
    """That of the job's first plan. What a larger budget must not change, such as a population, is sized by it."""
    further: dict[str, float]
    """What an epoch of each further dataset costs."""

    @classmethod
    def of(
        cls, job: Job, pretrained: bool, allowance: int, plans: Sequence[int] = (), history: History | None = None
    ) -> "Brief":
        warmup = job.train.get("warmup_epochs")
        return cls(
            epochs=job.epochs,
            pretrained=pretrained,
            allowance=allowance,
            warmup=warmup if isinstance(warmup, float) else _WARMUP,
            pareto=job.pareto,
            job=job,
            dimensions=history.setup.space.dimensions if history else job.space or {},
            planned=plans[-1] if plans else allowance,
            first=plans[0] if plans else allowance,
            further={name: history.epoch_cost({}, Fidelity(data=name)) if history else 1 for name in job.further_data},
        )

    def choices(self, name: str) -> list[Config]:
        """One setting for each of a dimension's choices, or one empty setting if the space has no such dimension."""
        dimension = self.dimensions.get(name)
        return [{name: choice} for choice in dimension.choices] if isinstance(dimension, Choice) else [{}]


@dataclass(frozen=True)
class Method:
    """A recipe, sized to a budget."""

    stages: list[Stage]
    notes: list[str] = field(default_factory=list)
    """How it was scaled."""
    winner: Callable[[History], Trial | None] = History.leader

    def stage(self, kind: type[_Stage]) -> _Stage:
        return next(stage for stage in self.stages if isinstance(stage, kind))


class NoOptions(Specification):
    pass


Options = TypeVar("Options", bound=Specification)


@dataclass(frozen=True)
class Recipe(Generic[Options]):
    options: type[Options]
    stages: Callable[[Brief, Options], list[Stage] | Method]
    tailor: Callable[[Job, Task | None, Options], Job] | None = None
    """Fills in its own space, settings and objective where the job gives none. It must not depend on the budget."""
