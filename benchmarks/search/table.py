"""A table of learning curves, and how it answers a tuner."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Task:
    name: str
    points: np.ndarray
    """A row a configuration, in the unit cube."""
    curves: np.ndarray
    """A row a configuration and a column an epoch; NaN where training diverged."""
    warmup: float = 0.0
    """The usual length of a warm-up, where the table has a column warmup_epochs. Our first rung waits for it."""
    small: np.ndarray | None = None
    """The curves at two thirds of the image size, where the table has a column value_small."""

    @property
    def epochs(self) -> int:
        return self.curves.shape[1]

    @property
    def axes(self) -> list[str]:
        return [f"x{index}" for index in range(self.points.shape[1])]

    @cached_property
    def worst(self) -> float:
        return float(np.nanmin(self.curves))

    @cached_property
    def results(self) -> np.ndarray:
        """The best so far, as with a best checkpoint."""
        return np.maximum.accumulate(np.nan_to_num(self.curves, nan=self.worst), axis=1)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.points.tobytes() + self.curves.tobytes()).hexdigest()[:16]

    def regret(self, found):
        best, median = self.results[:, -1].max(), np.median(self.results[:, -1])
        return (best - found) / ((best - median) or 1.0)


class Lookup:
    """Answers each proposal of one run with the nearest configuration that it has not tried."""

    def __init__(self, task: Task) -> None:
        self._points = task.points
        self._tried = np.zeros(len(task.points), dtype=bool)

    def take(self, point) -> int:
        if self._tried.all():
            self._tried[:] = False
        row = int(np.where(self._tried, np.inf, ((self._points - point) ** 2).sum(axis=1)).argmin())
        self._tried[row] = True
        return row


def read_tasks(file: Path) -> list[Task]:
    tasks = []
    for name, rows in pd.read_parquet(file).groupby("task"):
        points = rows.groupby("config_id")[[column for column in rows if column.startswith("x_")]].first()
        curves = rows.pivot(index="config_id", columns="epoch", values="value").replace([np.inf, -np.inf], np.nan)
        warmup = float(round(rows["warmup_epochs"].median())) if "warmup_epochs" in rows else 0.0
        small = rows.pivot(index="config_id", columns="epoch", values="value_small") if "value_small" in rows else None
        arrays = points.dropna(axis=1, how="all").to_numpy(float), curves.to_numpy(float)
        tasks.append(Task(str(name), *arrays, warmup, small if small is None else small.to_numpy(float)))
    return tasks


def held_out(tasks: list[Task]) -> list[Task]:
    """Every third task by name. No design was chosen on these."""
    return tasks[1::3]
