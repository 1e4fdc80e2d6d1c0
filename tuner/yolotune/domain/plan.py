"""How a job means to spend its budget, and on what hardware."""

from dataclasses import dataclass

from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.record import Record


class PlanRow(Record):
    """`trials` trials, each trained from epoch `start` to epoch `stop`."""

    stage: str
    trials: int
    start: int
    stop: int
    epoch_cost: float = 1.0
    """At most, where the image size is searched. A stage gives it as a share of the job's dearest epoch."""
    fidelity: Fidelity = FULL

    @property
    def label(self) -> str:
        return self.stage if self.fidelity == FULL else f"{self.stage} ({self.fidelity})"

    @property
    def epochs(self) -> int:
        return self.trials * (self.stop - self.start)


class Plan(Record):
    budget: float | str
    """As the user gave it."""
    epochs: int
    """The budget in epochs; an estimate where it is wall time."""
    confirm_seeds: int
    rows: list[PlanRow]
    training_seconds: float | None = None
    """One full training on one worker, where an epoch has been timed."""
    allowances: list[int] = []
    """The epochs that this plan leaves to the search, after those that each of the job's earlier plans left."""
    notes: list[str] = []
    """How the recipe was scaled to fit."""


@dataclass(frozen=True)
class Nodes:
    """`count` alike nodes, running or within the autoscaler's reach."""

    cpus: float
    gpus: float
    count: int = 1


class Placement(Record):
    """What each worker reserves, and how many the job can have."""

    gpus: float
    cpus: float
    workers: int

    def __str__(self) -> str:
        gpus = f"{self.gpus:g} GPU and " if self.gpus else ""
        cores = f"{self.cpus:g} CPU core{'s' if self.cpus != 1 else ''}"
        return f"{self.workers} worker{'s' if self.workers != 1 else ''} with {gpus}{cores} each"
