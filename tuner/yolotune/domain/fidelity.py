"""How a trial's training differs from the job's own. Where it stops is its target, and no part of this."""

from yolotune.domain.record import Record


class Fidelity(Record):
    schedule: int | None = None
    """A complete schedule of this many epochs, its warm-up and other phases scaled to fit."""
    imgsz: int | None = None
    """For training and validation, whatever the job and the trial's settings say."""
    data: str | None = None
    """One of the job's further datasets, in place of its own."""

    def __str__(self) -> str:
        parts = {
            f"a {self.schedule}-epoch schedule": self.schedule,
            f"{self.imgsz} px": self.imgsz,
            f"the dataset {self.data}": self.data,
        }
        return ", ".join(text for text, given in parts.items() if given) or "full"


FULL = Fidelity()
