"""What a worker is asked to do, and what it answers."""

from yolotune.domain.events import SegmentFinished, TrialScored
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.record import Config, Record


class Order(Record):
    ticket: str
    trial: int
    score: bool
    config: Config
    seed: int
    start: int
    stop: int
    key: str | None
    keep_weights: bool
    fidelity: Fidelity = FULL
    examine: bool = False
    inspect: bool = False
    """After scoring, take the close look that the report shows."""

    def not_begun(self) -> SegmentFinished:
        return SegmentFinished(trial=self.trial, outcome="paused", epochs=[], key=self.key)


class Fault(Record):
    """The trainer raised. That is the job's fault, so neither a score nor worth a retry."""

    message: str
    traceback: str


class Setback(Record):
    """The store or the node's disk failed, and trying again may help."""

    cause: str


class Reply(Record):
    body: SegmentFinished | TrialScored | Fault | Setback
    repaired: str | None = None
    """What was wrong with the checkpoint, if the trial had to be trained again from its start."""
