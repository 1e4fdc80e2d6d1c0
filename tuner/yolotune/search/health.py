"""Ends a job that can only waste the rest of its budget."""

from collections import Counter
from statistics import fmean, median

from yolotune.domain.errors import JobError
from yolotune.domain.history import History
from yolotune.domain.trial import BASELINE, Trial
from yolotune.search.promotion import ZERO

_WITNESSES = 3
_EPOCHS = 5
_FAILURES = 10
_REMEDY = {
    "diverged": "Lower the range of lr0, or try amp=false.",
    "out_of_memory": "Lower batch or imgsz, or give each trial more of a GPU.",
}


def check_health(history: History) -> None:
    if any(trial.state == "out_of_memory" for trial in history.by_stage[BASELINE]):
        raise JobError(
            f"The baseline ran out of memory, so nothing can be compared with it. {_REMEDY['out_of_memory']}"
        )
    has_leader = any(trial.curve and not trial.has_failed for trial in history.tried)
    if not has_leader and sum(trial.has_failed for trial in history.tried) >= _FAILURES:
        raise all_failed(history)
    if any(abs(trial.best) >= ZERO for trial in history.trials.values() if trial.best is not None):
        return
    epochs = max(2, min(history.setup.epochs, _EPOCHS))
    falls = [fall for t in history.trials.values() if t.epochs >= epochs and (fall := _loss_fall(t)) is not None]
    # Augmentation alone moves a loss by a few percent, so one trial's small fall is not learning.
    if len(falls) >= _WITNESSES and median(falls) < 0.02 and max(falls) < 0.1:
        raise JobError(
            f"Nothing is learning: in {len(falls)} trials {history.setup.objective.name} stayed at zero and the "
            "loss did not fall, so the job stopped early. Look at the labels (yolotune check DATA), at whether imgsz "
            "leaves the objects visible, at lr0 and freeze, and at nbs: with few pictures, nbs=64 allows few steps."
        )


def all_failed(history: History) -> JobError:
    states = Counter(trial.state for trial in history.tried if trial.has_failed)
    if not states and history.job.limits and not history.job.wall_seconds:
        return JobError("No trial was within the limits. Give a larger budget, or leave the dearest out of the space.")
    if not states:
        return JobError("The time ran out before any trial had finished an epoch. Give the job a longer budget.")
    causes = " ".join(f"{count} {state.replace('_', ' ')}. {_REMEDY[state]}" for state, count in states.items())
    return JobError(f"Every trial failed: {causes}")


def _loss_fall(trial: Trial) -> float | None:
    """From the first third of its epochs to the last, as a share of the first."""
    losses = [epoch.train_loss for epoch in trial.curve if epoch.train_loss]
    third = max(1, len(losses) // 3)
    return 1 - fmean(losses[-third:]) / fmean(losses[:third]) if losses else None
