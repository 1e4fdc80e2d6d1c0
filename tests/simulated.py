"""Jobs that run on made-up learning curves, with no training and no Ray."""

import math
from dataclasses import dataclass

import numpy as np

from yolotune.domain.dataset import Dataset, SplitSize
from yolotune.domain.events import DriverStarted, JobCreated, Planned
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.measurements import Epoch, Evaluation
from yolotune.domain.objective import Objective
from yolotune.domain.plan import Placement
from yolotune.domain.setup import Setup
from yolotune.domain.space import Space
from yolotune.search.budget import trainings_within
from yolotune.search.extension import with_affordable_seeds
from yolotune.search.recipes import RECIPES, tailored
from yolotune.search.scheduler import make_plan
from yolotune.search.simulator import simulate

METHODS = [name for name, recipe in RECIPES.items() if recipe.tailor]
SEARCHES = [name for name in RECIPES if name not in METHODS]
"""The recipes that have no space of their own."""

SPACE = Space(
    dimensions={
        "optimizer": {"choices": ["SGD", "AdamW"]},
        "lr0": {"low": 1e-4, "high": 1e-1, "log": True},
        "momentum": {"low": 0.5, "high": 1.0, "when": {"optimizer": "SGD"}},
        "close_mosaic": {"low": 0, "high": 10, "integer": True},
    },
    priors=[{"optimizer": "SGD", "lr0": 0.001, "momentum": 0.9, "close_mosaic": 10}],
)


def quality(config):
    """At its best, 0.6, where lr0 is 0.01."""
    return 0.6 - 0.1 * abs(math.log10(config["lr0"]) + 2)


@dataclass
class Curves:
    final: object = quality
    silent_until: int = 0
    diverges: object = lambda trial, epoch: False
    learns: bool = True

    def epoch(self, trial, number):
        if self.diverges(trial, number):
            return None
        score = self.final(trial.config) * number / (number + 3) if number > self.silent_until else 0.0
        loss = 1 + (1 / number if self.learns else 0)
        return Epoch(epoch=number, objective=score, train_loss=loss, val_loss=loss, seconds=1.0)

    def evaluate(self, trial):
        noise = np.random.default_rng(trial.number).normal(0, 0.002, 21)
        return Evaluation(objective=trial.best + noise[0], metrics={}, resamples=list(trial.best + noise[1:]))


def opening(workers=1, space=SPACE, test=True, warnings=(), variants=(), baseline=None, task="detect", **settings):
    """The events with which every job begins. With no space, it is the recipe's own."""
    given = {"space": space.dimensions} if variants else {}
    job = Job(**{"data": "cells", "epochs": 27} | given | settings)
    if space is None:
        job = tailored(job, task)
        space = Space(dimensions=job.space)
    size = SplitSize(images=60, objects=200)
    dataset = Dataset(
        digest="0",
        task=task,
        classes=["cell"],
        splits={"train": size, "val": size} | ({"test": size} if test else {}),
        val_objects=[200],
        warnings=warnings,
    )
    setup = Setup(
        dataset=dataset,
        epochs=job.epochs,
        imgsz=job.imgsz,
        pretrained=False,
        objective=Objective(weights={"mAP50-95": 1}),
        space=space,
        fixed={},
        baseline={"optimizer": "AdamW", "lr0": 0.0005} | (baseline or {}),
        variants=variants,
    )
    twice = dataset.model_copy(update={"splits": dataset.splits | {"train": SplitSize(images=120, objects=400)}})
    further = dict.fromkeys(job.further_data, setup.model_copy(update={"dataset": twice}))
    setup = setup.model_copy(update={"further": further})
    created = JobCreated(job=job, setup=setup, model_digest="0", model_name="model.yaml")
    trainings = trainings_within(job, job.wall_seconds, job.epochs, workers) if job.wall_seconds else job.budget
    return [
        created,
        DriverStarted(placement=Placement(gpus=0, cpus=1, workers=workers)),
        Planned(plan=make_plan(job, False, trainings, job.epochs, History(created))),
    ]


def fold(events):
    history = History(events[0])
    for event in events:
        history.apply(event)
    return history


def extend(history, budget, world=None, workers=1):
    job = history.job.model_copy(update={"budget": budget})
    trainings = float(budget) if not job.wall_seconds else trainings_within(job, job.wall_seconds, job.epochs, workers)
    history.apply(Planned(plan=make_plan(with_affordable_seeds(job, history), False, trainings, job.epochs, history)))
    simulate(history, world or Curves(), workers)
    return history


def run(world=None, workers=1, observe=None, **settings):
    history = fold(opening(workers, **settings))
    simulate(history, world or Curves(), workers, observe)
    return history
