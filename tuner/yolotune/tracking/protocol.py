"""What a tracker is told."""

import re
from typing import Protocol

from yolotune.domain.history import History
from yolotune.domain.measurements import Epoch
from yolotune.domain.trial import Trial


class Tracker(Protocol):
    def update(self, history: History, trial: Trial) -> None:
        """Brings its copy of the trial up to date. An earlier driver of the job may have left part of it."""


def title(history: History, job_id: str) -> str:
    """Safe as a folder's name."""
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', history.job.name or '')[:40]}-{job_id}".lstrip("-")


def scalars(epoch: Epoch) -> dict[str, float]:
    losses = {"loss/train": epoch.train_loss, "loss/val": epoch.val_loss}
    metrics = {f"val/{name}": value for name, value in epoch.metrics.items()}
    return {"objective": epoch.objective} | metrics | {name: loss for name, loss in losses.items() if loss is not None}
