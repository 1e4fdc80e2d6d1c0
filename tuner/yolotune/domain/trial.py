"""One set of settings trained with one seed."""

from dataclasses import dataclass, field
from typing import Final, Literal

from yolotune.domain.details import Confusion
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.measurements import Epoch, Evaluation
from yolotune.domain.record import Config, Split
from yolotune.domain.variant import Measure

TrialState = Literal["waiting", "running", "paused", "cut", "completed", "diverged", "out_of_memory"]
"""A `waiting` trial needs a worker to reach its target; a `paused` one has reached it, and needs a decision."""

BASELINE: Final = "baseline"
CONFIRM: Final = "confirm"


@dataclass
class Trial:
    """Only the history changes one."""

    number: int
    stage: str
    config: Config
    seed: int
    target: int
    repeats: int | None = None
    fidelity: Fidelity = FULL
    examine: bool = False
    state: TrialState = "waiting"
    curve: list[Epoch] = field(default_factory=list)
    best_so_far: list[float] = field(default_factory=list)
    key: str | None = None
    seconds: float = 0.0
    losses: int = 0
    """Segments lost in a row."""
    evaluation: Evaluation | None = None
    confusion: dict[Split, Confusion] = field(default_factory=dict)
    epoch_cost: float = 1.0
    """In epochs at the job's own image size."""
    measures: dict[Measure, float] = field(default_factory=dict)
    """Its latency and size, in a job that searches or limits them."""

    @property
    def epochs(self) -> int:
        return len(self.curve)

    @property
    def best(self) -> float | None:
        return self.best_so_far[-1] if self.curve else None

    @property
    def is_pending(self) -> bool:
        return self.state in ("waiting", "running")

    @property
    def has_failed(self) -> bool:
        return self.state in ("diverged", "out_of_memory")

    @property
    def is_repeat(self) -> bool:
        return self.stage in (BASELINE, CONFIRM)

    @property
    def is_proxy(self) -> bool:
        """Its score is of a shorter schedule, smaller pictures or other data, and ranks only among its like."""
        return self.fidelity != FULL

    @property
    def has_finished(self) -> bool:
        """It went as far as it was sent, without failing."""
        return not self.is_pending and self.has_reached(self.target)

    @property
    def spent(self) -> int:
        """Epochs of compute; the one in which a trial fails counts."""
        return self.epochs + self.has_failed

    @property
    def committed(self) -> int:
        """Epochs spent or promised."""
        return self.target if self.is_pending else self.spent

    def has_reached(self, epoch: int) -> bool:
        return not self.has_failed and (self.epochs >= epoch or self.state == "completed")

    def score_at(self, epoch: int) -> float:
        """The best objective up to that epoch, which is what a training stopped there would keep."""
        return self.best_so_far[min(epoch, self.epochs) - 1]
