"""Trains the winner and the baseline again, on seeds that did not select the winner."""

from yolotune.domain.events import TrialCreated
from yolotune.domain.history import History
from yolotune.domain.result import Side
from yolotune.domain.trial import BASELINE, CONFIRM, Trial


def repeats(history: History, side: Side) -> list[Trial]:
    if side == "baseline":
        return history.by_stage[BASELINE]
    winner = history.winner
    return [trial for trial in history.by_stage[CONFIRM] if winner and trial.repeats == winner.number]


def next_repeat(history: History, side: Side) -> TrialCreated | None:
    assert history.plan
    started = len(repeats(history, side))
    if started >= history.plan.confirm_seeds:
        return None
    winner = history.winner if side == "tuned" else None
    return TrialCreated(
        trial=len(history.trials) + 1,
        stage=CONFIRM if winner else BASELINE,
        config=winner.config if winner else history.setup.baseline,
        seed=history.job.seed + 1 + started,
        target=history.setup.epochs,
        repeats=winner.number if winner else None,
    )


def completed(history: History, side: Side) -> list[Trial]:
    return [trial for trial in repeats(history, side) if trial.state == "completed"]
