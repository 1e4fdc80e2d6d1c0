"""Evolves training and architecture genes, around trainings that adapt their rate and stop on a plateau.

From "Optimization of Hyperparameters in Object Detection Models Based on Fractal Loss Function". It gives no ranges,
population, number of generations or rate of crossover, so those are ours.
"""

import math
from typing import Literal

from pydantic import Field, PositiveFloat

from yolotune.domain.errors import InputError, suggest
from yolotune.domain.fidelity import FULL
from yolotune.domain.job import Job
from yolotune.domain.plateau import watched_loss
from yolotune.domain.record import Config, Specification, Task
from yolotune.domain.space import Choice, Range
from yolotune.domain.trial import Trial
from yolotune.search.evolution import Evolution, negated_objective
from yolotune.search.recipes.brief import Brief, Dimensions, Method, Recipe
from yolotune.search.recipes.offer import held, is_open, with_space
from yolotune.search.samplers.genetic import Genetic

_GENES: Dimensions = {
    "lr0": Range(low=1e-3, high=1e-1, log=True),
    "batch": Choice(choices=[8, 16, 32, 64]),
    "weight_decay": Range(low=1e-5, high=1e-2, log=True),
    "dropout": Range(low=0, high=0.5),
    "layers": Range(low=2, high=5, integer=True),
    "kernels": Choice(choices=[8, 16, 32, 64]),
    "kernel_size": Choice(choices=[3, 5]),
    "activation": Choice(choices=["silu", "relu", "leaky_relu", "mish"]),
}
_TRAINING = held(optimizer="SGD", lr_patience=5, lr_factor=0.5)
_SMALLEST_POPULATION = 4
_OTHER_LOSSES = ("model", "box_loss", "imgsz", "anchors", "cls_pw")
"""Trials that differ in one of these do not compute the same loss."""


class Options(Specification):
    population: int = Field(default=20, ge=2, le=1000)
    generations: int = Field(default=50, ge=1, le=1000, description="At most, the initial population included.")
    elite: float = Field(default=0.05, ge=0, le=0.5, description="The best share, which is copied unchanged.")
    replaced: float = Field(default=0.1, ge=0, le=0.5, description="The best share, which replaces the worst.")
    breeding: float = Field(default=0.95, gt=0, le=1)
    crossover: float = Field(default=0.8, ge=0, le=1)
    mutation: float = Field(default=0.1, ge=0, le=1, description="For each bit.")
    precision: dict[str, PositiveFloat] = Field(default={}, description="By gene. By default 1/1000 of its range.")
    fitness: Literal["loss", "objective"] = "loss"
    loss_patience: int = Field(default=10, ge=0, le=100_000, description="Epochs of plateau that end a training.")


def _tailor(job: Job, task: Task | None, options: Options) -> Job:
    return with_space(job, task, _GENES, _TRAINING)


def lowest_loss(trial: Trial) -> float | None:
    return min((loss for loss in map(watched_loss, trial.curve) if loss is not None), default=negated_objective(trial))


def _method(brief: Brief, options: Options) -> Method:
    ranges = [name for name, dimension in brief.dimensions.items() if isinstance(dimension, Range)]
    for name in options.precision if brief.dimensions else ():
        if name not in ranges:
            raise InputError(f"options.precision: {name:.80} is not a range in the space. {suggest(name, ranges)}")
    # About twice as many individuals as generations.
    affordable = max(_SMALLEST_POPULATION, round(math.sqrt(2 * max(0, brief.first // brief.epochs))))
    population = min(options.population, affordable)
    trials = min(population * options.generations, brief.allowance // brief.epochs)
    unlike = [name for name in _OTHER_LOSSES if name in ranges or len(brief.choices(name)) > 1]
    by_loss = options.fitness == "loss" and not unlike
    stop: Config = {"loss_patience": options.loss_patience} if is_open(brief.job, "loss_patience") else {}

    algorithm = Genetic(population, **options.model_dump(exclude={"population", "fitness", "loss_patience"}))
    loss = lowest_loss if by_loss else negated_objective
    evolve = Evolution("evolve", algorithm, [{}], brief.epochs, FULL, trials, loss=loss, added=stop)

    notes = []
    if population < options.population:
        notes.append(f"The population is {population}, not {options.population}, to leave room for generations.")
    if trials < population * options.generations:
        notes.append(
            f"The budget pays for {trials} full trainings, or {trials / population:.1f} of {options.generations} "
            "generations. Individuals that were trained before, and trainings that stop early, make room for more."
        )
    if options.fitness == "loss" and unlike:
        notes.append(f"Fitness comes from the objective, because losses cannot be compared across {unlike[0]}.")
    return Method([evolve], notes)


GENETIC = Recipe(Options, _method, _tailor)
