"""What a training does when its loss stops falling: cut the learning rate, and later stop.

Both follow from the epochs so far, so a paused trial has nothing more to save. The cut is that of "Evaluating Transfer
Learning in Deep Learning Models for Classification on a Custom Wildlife Dataset", and the adaptive rate and the stop
are those of "Optimization of Hyperparameters in Object Detection Models Based on Fractal Loss Function".
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from yolotune.domain.measurements import Epoch

_LEAST_FALL = 1e-4
"""As a share of the lowest loss so far. It is the threshold of torch's ReduceLROnPlateau."""


@dataclass(frozen=True)
class Plateau:
    """The fields are training settings of every family. A patience of 0 switches its rule off."""

    lr_patience: int = 0
    """Each time that this many epochs pass without a lower loss, the learning rate is cut."""
    lr_factor: float = 0.1
    """What a cut multiplies it by."""
    loss_patience: int = 0
    """The training ends when this many epochs have passed without a lower loss."""

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Plateau":
        return cls(**{name: arguments[name] for name in SETTINGS if name in arguments})

    def lr_scale(self, losses: Sequence[float | None]) -> float:
        """What the next epoch's scheduled learning rate is multiplied by."""
        if not self.lr_patience:
            return 1.0
        return self.lr_factor ** sum(stale > 0 and stale % self.lr_patience == 0 for stale in _stale(losses))

    def should_stop(self, losses: Sequence[float | None]) -> bool:
        return bool(self.loss_patience) and any(stale >= self.loss_patience for stale in _stale(losses))


SETTINGS = tuple(field.name for field in fields(Plateau))


def watched_loss(epoch: Epoch) -> float | None:
    """The validation loss, or the training loss in a family that reports none."""
    return epoch.train_loss if epoch.val_loss is None else epoch.val_loss


def _stale(losses: Sequence[float | None]) -> Iterator[int]:
    """After each epoch, how many have passed since the lowest loss. A missing loss, or NaN, is not lower."""
    lowest, stale = math.inf, 0
    for loss in losses:
        if loss is not None and loss < lowest * (1 - math.copysign(_LEAST_FALL, lowest)):
            lowest, stale = loss, 0
        else:
            stale += 1
        yield stale
