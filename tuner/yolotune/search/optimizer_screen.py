"""Which optimizers a screen drops, from their losses."""

from typing import Literal

import numpy as np

from yolotune.domain.trial import Trial

Fault = Literal["diverged", "out of memory", "unfinished", "overfitted"]

_LEAST_SHARE, _LEAST_EPOCHS = 0.2, 3
"""Of a training, for which its validation loss must have been rising."""


def fault_of(trial: Trial, tolerance: float) -> Fault | None:
    if trial.has_failed:
        return "diverged" if trial.state == "diverged" else "out of memory"
    if not trial.has_finished:
        return "unfinished"
    if trial.curve[-1].val_loss is None and any(epoch.val_loss is not None for epoch in trial.curve):
        return "diverged"
    return "overfitted" if overfits(trial, tolerance) else None


def overfits(trial: Trial, tolerance: float) -> bool:
    """Whether the validation loss ends more than this share above its lowest, while the training loss went on falling.

    Both are running medians over a tenth of the training, so that one noisy epoch drops no optimizer.
    """
    pairs = [(e.train_loss, e.val_loss) for e in trial.curve if e.train_loss is not None and e.val_loss is not None]
    width = max(3, len(pairs) // 10)
    if len(pairs) < width + _LEAST_EPOCHS:
        return False
    train, val = np.median(np.lib.stride_tricks.sliding_window_view(np.array(pairs), width, axis=0), axis=2).T
    turn = int(val.argmin())
    is_lasting = len(val) - 1 - turn >= max(_LEAST_EPOCHS, _LEAST_SHARE * len(pairs))
    return bool(is_lasting and val[-1] - val[turn] > tolerance * abs(val[turn]) and train[-1] < train[turn])
