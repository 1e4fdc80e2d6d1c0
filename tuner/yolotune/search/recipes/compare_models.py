"""Trains every contestant alike, and keeps the best.

From "Evaluating Transfer Learning in Deep Learning Models for Classification on a Custom Wildlife Dataset: Can YOLOv8
Surpass Other Architectures?".
"""

import math
from collections.abc import Iterator
from itertools import product

from pydantic import Field

from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.history import History
from yolotune.domain.job import MAX_BUDGET, Job
from yolotune.domain.plan import PlanRow
from yolotune.domain.record import Config, Specification, Task
from yolotune.domain.space import Choice, Range
from yolotune.domain.trial import Trial
from yolotune.search.listed import Listed, Training, best_first
from yolotune.search.recipes.brief import Brief, Dimensions, Method, Recipe
from yolotune.search.recipes.offer import held, optimizers, refuse_warm_start, with_space
from yolotune.search.samplers.pinned import Pinned, untuned
from yolotune.search.samplers.priors import PriorsFirst
from yolotune.search.samplers.table import Searcher
from yolotune.search.stages import Stage
from yolotune.search.turns import Turns

HEATS, COMPARE, TUNE = "heats", "compare", "tune"

CONTESTANTS = [
    "timm:densenet169",
    "timm:densenet201",
    "timm:resnetv2_101",
    "timm:resnet152",  # timm publishes no weights for the paper's ResNet152V2
    "timm:vgg16",
    "timm:vgg19",
    "cnn:plain",
    "yolov8n-cls.pt",
]
_HEAD = held(frozen=True, head_units=128)
_AUGMENTATION = held(pad=True, shear=11.3, scale=0.2, fliplr=0.5, degrees=20.0, translate=0.1)
"""A shear of 20% is 11.3 degrees."""
_TRAINING = held(lr0=0.001, batch=32, lr_patience=10)
_DECAY = 0.004
"""Keras' for AdamW. With none, which is the default of some families, AdamW would train exactly as Adam does."""


class Options(Specification):
    optimizers: list[str] = Field(default=["Adam", "AdamW"], min_length=1)
    trials: int = Field(
        default=20, ge=0, le=MAX_BUDGET, description="That tune the best model, if the space has ranges."
    )


def _tailor(job: Job, task: Task | None, options: Options) -> Job:
    refuse_warm_start(job)
    given = job.space or {}
    classifies = task == "classify" or (task is None and not job.models)
    if classifies and "model" not in given:
        job = job.model_copy(update={"space": {"model": Choice(choices=list(CONTESTANTS))} | given})
    if task == "classify" and job.objective is None:
        job = job.model_copy(update={"objective": "top1"})
    grid = optimizers(job, options.optimizers)
    paper: Dimensions = grid | _TRAINING | (_HEAD | _AUGMENTATION if classifies else {})
    filled = with_space(job, task, paper, paper)
    optimizer = (filled.space or {}).get("optimizer")
    if not (isinstance(optimizer, Choice) and optimizer.contains("AdamW")):
        return filled
    return with_space(filled, task, {}, {"weight_decay": Choice(choices=[_DECAY], when={"optimizer": ["AdamW"]})})


def _grid(brief: Brief) -> Iterator[Config]:
    """Every combination of the space's choices, but for the model."""
    for combination in product(*(brief.choices(name) for name in brief.dimensions if name != "model")):
        yield {name: value for choice in combination for name, value in choice.items()}


def _by_score(history: History, models: list[Config]) -> list[Config]:
    """By their full trainings, then by their heats, then as listed."""
    ranked = best_first(history.by_stage[COMPARE]) + best_first(history.by_stage[HEATS])
    order = list(dict.fromkeys(trial.config.get("model") for trial in ranked))
    return sorted(models, key=lambda model: [*order, model.get("model")].index(model.get("model")))


def _method(brief: Brief, options: Options) -> Method:
    epochs, models = brief.epochs, brief.choices("model")
    cells = math.prod(len(brief.choices(name)) for name in brief.dimensions)
    entered = models[: brief.first] if epochs > 1 and brief.first < len(models) * epochs else []
    length = max(1, min(brief.first // len(models), epochs))
    short = Fidelity(schedule=length)
    trainings = max(0, brief.allowance - len(entered) * length) // epochs
    has_ranges = any(isinstance(dimension, Range) for dimension in brief.dimensions.values())
    most_tuned = options.trials if has_ranges else 0

    def entries(history: History, settings: Config, among: list[Config], fidelity: Fidelity) -> list[Training]:
        configs = filter(history.is_within_limits, (untuned(history.setup, model | settings) for model in among))
        return [Training.complete(history, config, fidelity)._replace(examine=True) for config in configs]

    def heats(history: History) -> list[Training]:
        return entries(history, next(_grid(brief)), entered, short)

    def rounds(history: History) -> Iterator[Training]:
        """Where the budget ends within a later round, that round goes to the models that lead."""
        for number, settings in enumerate(_grid(brief), 1):
            earlier = history.by_stage[COMPARE][: (number - 1) * len(models)]
            if number * len(models) > trainings and any(trial.is_pending for trial in earlier):
                return
            yield from entries(history, settings, _by_score(history, models), FULL)

    def the_best_model(history: History) -> list[Pinned]:
        best = best_first(history.by_stage[COMPARE])[:1]
        return [Pinned(PriorsFirst(Searcher("gp"), 5), _by_score(history, models)[0], [t.config]) for t in best]

    def winner(history: History) -> Trial | None:
        return next(iter(best_first(history.searched) or best_first(history.by_stage[HEATS])), None)

    compared = min(cells, trainings)
    stages: list[Stage] = [
        Listed(HEATS, heats, [PlanRow(stage=HEATS, trials=len(entered), start=0, stop=length, fidelity=short)]),
        Listed(COMPARE, rounds, [PlanRow(stage=COMPARE, trials=compared, start=0, stop=epochs)], (HEATS,)),
        Turns(TUNE, the_best_model, epochs, min(most_tuned, trainings - compared), most_tuned, (HEATS, COMPARE)),
    ]
    notes = []
    if len(models) == 1:
        notes.append("There is one model to compare. List the contestants as space.model=[A, B, ...].")
    if entered:
        few = f"The first {len(entered)} of " if len(entered) < len(models) else "The "
        notes.append(f"{few}{len(models)} models are compared on {length}-epoch schedules, not {epochs}.")
    if compared < cells:
        notes.append(f"{compared} of the {cells} combinations are trained in full, the leading models' first.")
    return Method(stages, notes, winner)


COMPARE_MODELS = Recipe(Options, _method, _tailor)
