"""What a finished job concludes; `result.json`."""

from typing import Literal

from yolotune.domain.record import Config, Record, Split
from yolotune.domain.usage import Usage
from yolotune.domain.variant import Measure

Verdict = Literal["improved", "inconclusive", "unconfirmed", "baseline_kept"]
Side = Literal["tuned", "baseline"]


class Best(Record):
    trial: str
    config: Config
    measures: dict[Measure, float] = {}
    """In a job that searches or limits them."""


class FrontPoint(Best):
    objective: float
    """On validation, in the search; it is not confirmed."""
    epochs: int
    """Trained to the end, a trial that was stopped earlier would score at least this."""


class Scores(Record):
    """The objective of each completed repeat."""

    baseline: list[float]
    tuned: list[float]


class Comparison(Scores):
    split: Split
    gain: float | None
    """None if one side has no completed repeat."""
    interval: tuple[float, float] | None
    """95%, over seeds and pictures. None with fewer than two repeats on a side."""


class Spent(Record):
    epochs: int
    full_trainings: float
    seconds: float


class Result(Record):
    format: int = 1
    objective: str
    verdict: Verdict
    summary: str
    """The verdict in a sentence."""
    exported: Side
    trials: int
    """Those of the search; the repeats are not counted."""
    best: Best
    """What was exported: the baseline, if it was kept."""
    winner: Best
    """The best of the search, exported or not."""
    validation: Scores
    comparison: Comparison
    spent: Spent
    warnings: list[str]
    """Whatever bears on the verdict."""
    front: list[FrontPoint] = []
    """With `pareto`, the trials that nothing as cheap has beaten, best first."""
    usage: Usage = Usage()
