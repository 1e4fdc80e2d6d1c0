"""The rungs that a job's trials really met, whatever its recipe planned."""

from collections import defaultdict
from dataclasses import dataclass

from yolotune.domain.history import History
from yolotune.domain.trial import Trial


@dataclass(frozen=True)
class Rung:
    stage: str
    epoch: int
    trials: list[Trial]
    """Those of the stage that were sent at least this far."""


def compared(history: History) -> list[Trial]:
    """The trials from which the search learnt: those at the small size, where it screened at one."""
    return (history.proxies if history.job.options.get("screen_imgsz") else []) or history.searched


def rungs_of(history: History) -> list[Rung]:
    """Of the search, stage by stage."""
    stages = defaultdict(list)
    for trial in compared(history):
        stages[trial.stage].append(trial)
    return [
        Rung(stage, epoch, [trial for trial in trials if trial.target >= epoch])
        for stage, trials in stages.items()
        for epoch in sorted({trial.target for trial in trials})
    ]


def reached(history: History, epoch: int) -> list[Trial]:
    return [trial for trial in compared(history) if trial.has_reached(epoch)]


def widest_epoch(history: History) -> int | None:
    """The latest rung at which nearly all trials can be compared on equal terms."""
    counts = {epoch: len(reached(history, epoch)) for epoch in {trial.target for trial in compared(history)}}
    most = max(counts.values(), default=0)
    return max((epoch for epoch, count in counts.items() if count and count >= 0.8 * most), default=None)
