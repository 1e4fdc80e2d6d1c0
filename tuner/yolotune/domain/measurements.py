"""What training and scoring report."""

from typing import Literal

from yolotune.domain.record import Record

Outcome = Literal["paused", "completed", "diverged", "out_of_memory"]
"""How a segment ends. A trial is `completed` at the end of its schedule, or when `patience` ends it."""


class Epoch(Record):
    epoch: int
    """Counted from 1."""
    objective: float
    """On the validation split, as are the metrics."""
    metrics: dict[str, float] = {}
    train_loss: float | None = None
    """The sum of the loss terms with their gains divided out, so that trials can be compared."""
    val_loss: float | None = None
    """The same sum. None where it is not finite."""
    seconds: float = 0.0


class Evaluation(Record):
    """One model's scores on a split."""

    objective: float
    metrics: dict[str, float]
    """Everything that the task reports, each class's figures included."""
    resamples: list[float]
    """The objective on bootstrap resamples of the pictures. Every model of a job gets the same resamples."""
