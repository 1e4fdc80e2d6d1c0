"""How a trial's training differs from the job's own. Where it stops is its target, and no part of this."""

from yolotune.domain.record import Record


class Fidelity(Record):
    schedule: int | None = None
    """A complete schedule of this many epochs, its warm-up and other phases scaled to fit."""
    imgsz: int | None = None
    """For training and validation, whatever the job and the trial's settings say."""
    data: str | None = None
    """One of the job's further datasets, in place of its own."""


FULL = Fidelity()
