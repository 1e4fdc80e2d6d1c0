"""The product's own scheduler, on a table."""

import numpy as np

from benchmarks.search.table import Lookup, Task
from yolotune.domain.dataset import Dataset
from yolotune.domain.events import JobCreated, Planned
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.measurements import Epoch, Evaluation
from yolotune.domain.objective import Objective
from yolotune.domain.setup import Setup
from yolotune.domain.space import Space
from yolotune.domain.trial import Trial
from yolotune.search.scheduler import make_plan
from yolotune.search.simulator import simulate

_CONFIRMATION = 2
"""One seed a side, added to the budget and left out of the figures."""


class _TableWorld:
    def __init__(self, task: Task) -> None:
        self._task, self._lookup = task, Lookup(task)
        self._rows: dict[tuple, int] = {}

    def epoch(self, trial: Trial, number: int) -> Epoch | None:
        if trial.is_repeat:
            return Epoch(epoch=number, objective=self._task.worst, seconds=1.0)
        if (point := tuple(trial.config[axis] for axis in self._task.axes)) not in self._rows:
            self._rows[point] = self._lookup.take(point)
        value = (self._task.small if trial.is_proxy else self._task.curves)[self._rows[point], number - 1]
        return None if np.isnan(value) else Epoch(epoch=number, objective=value, seconds=1.0)

    def evaluate(self, trial: Trial) -> Evaluation:
        return Evaluation(objective=0.0, metrics={}, resamples=[])


def run_ours(task: Task, seed: int, budget: float, workers: int = 1, **settings) -> float:
    """The regret of the trial that the search names as its winner. A score at the small size counts for nothing."""
    winner = simulated_job(task, seed, budget, workers, **settings).winner
    return float(task.regret(task.worst if winner.is_proxy else winner.best))


def simulated_job(task: Task, seed: int, budget: float, workers: int = 1, **settings) -> History:
    history = planned_job(task, seed, budget, **settings)
    simulate(history, _TableWorld(task), workers)
    if sum(trial.spent * trial.epoch_cost for trial in history.tried) > budget * task.epochs + 1e-6:
        raise RuntimeError("The search exceeded its budget.")
    return history


def planned_job(task: Task, seed: int, budget: float, priors=(), **settings) -> History:
    job = Job(
        data=task.name,
        epochs=task.epochs,
        budget=budget + _CONFIRMATION,
        confirm_seeds=1,
        seed=seed,
        train={"warmup_epochs": task.warmup},
        **settings,
    )
    if (small := job.options.get("screen_imgsz")) and (task.small is None or 3 * small != 2 * job.imgsz or small % 32):
        raise SystemExit(  # any other size would be charged more or less than the recorded curves cost
            'screen_imgsz needs a table with value_small, and its sizes: {"imgsz": 96, "options": {"screen_imgsz": 64}}'
        )
    setup = Setup(
        dataset=Dataset(digest=task.digest, task="classify", classes=[], splits={}, val_objects=[]),
        epochs=task.epochs,
        imgsz=job.imgsz,
        pretrained=True,
        objective=Objective(weights={"value": 1}),
        space=Space(dimensions={axis: [0, 1] for axis in task.axes}, priors=priors),
        fixed={},
        baseline={},
    )
    history = History(JobCreated(job=job, setup=setup, model_digest="", model_name=""))
    history.apply(Planned(plan=make_plan(job, setup.pretrained, job.budget)))
    return history
