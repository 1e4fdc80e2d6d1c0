"""Screens the optimizers, then searches at random under the best.

From "Hyperparameter optimization to enhance the performance of deep learning models for the early detection of invasive
turtles in Korea". Its text gives no ranges, so these are ours.
"""

from pydantic import Field

from yolotune.domain.families.ranges import usual_ranges
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.history import History
from yolotune.domain.job import MAX_BUDGET, Job
from yolotune.domain.plan import PlanRow
from yolotune.domain.record import Specification, Task
from yolotune.domain.space import Choice, Range
from yolotune.domain.trial import Trial
from yolotune.search.listed import Listed, Training, best_first
from yolotune.search.optimizer_screen import fault_of
from yolotune.search.recipes.brief import Brief, Dimensions, Method, Recipe
from yolotune.search.recipes.offer import optimizers, with_space
from yolotune.search.samplers.pinned import Pinned, untuned
from yolotune.search.samplers.random import Random
from yolotune.search.turns import Turns

SCREEN, SEARCH = "optimizers", "search"


class Options(Specification):
    optimizers: list[str] = Field(default=["SGD", "Adam", "AdamW", "NAdam", "RAdam", "RMSProp"], min_length=1)
    trials: int = Field(default=300, ge=1, le=MAX_BUDGET, description="The most trainings of the random search.")
    overfit: float = Field(default=0.05, ge=0, description="The rise in validation loss that counts as overfitting.")


def _tailor(job: Job, task: Task | None, options: Options) -> Job:
    usual = usual_ranges(job.epochs)
    sixteen: Dimensions = {
        "lr0": Range(low=1e-4, high=5e-2, log=True),
        "lrf": usual["lrf"],
        "momentum": usual["momentum"],
        "weight_decay": usual["weight_decay"],
        "warmup_epochs": usual["warmup_epochs"],
        "warmup_momentum": Range(low=0.5, high=0.95),
        "box": usual["box"],
        "cls": usual["cls"],
        "dfl": usual["dfl"],
        "hsv_h": Range(low=0, high=0.1),
        "hsv_s": usual["hsv_s"],
        "hsv_v": usual["hsv_v"],
        "translate": usual["translate"],
        "scale": usual["scale"],
        "fliplr": usual["fliplr"],
        "mosaic": usual["mosaic"],
    }
    filled = with_space(job, task, sixteen, optimizers(job, options.optimizers))
    space = dict(filled.space or {})
    choices = choice.choices if isinstance(choice := space.get("optimizer"), Choice) else []
    warmed = [name for name in choices if "Adam" not in str(name)]  # the warm-up never touches Adam's beta
    if job.space or not warmed or "warmup_momentum" not in space:
        return filled
    space["warmup_momentum"] = space["warmup_momentum"].model_copy(update={"when": {"optimizer": warmed}})
    return filled.model_copy(update={"space": space})


def kept(history: History, options: Options) -> Trial | None:
    """The screen's best. If every optimizer that finished has overfitted, the best of those."""
    ranked = best_first(history.by_stage[SCREEN])
    faults = [fault_of(trial, options.overfit) for trial in ranked]
    return next((ranked[faults.index(fault)] for fault in (None, "overfitted") if fault in faults), None)


def _method(brief: Brief, options: Options) -> Method:
    epochs, candidates = brief.epochs, brief.choices("optimizer")
    trainings = brief.first // epochs
    room = brief.first - (min(options.trials, (trainings + 1) // 2) * epochs if trainings > 1 else 0)
    screened = candidates[:room] if len(candidates) > 1 else []
    length = min(epochs, room // max(1, len(screened)))
    fidelity = FULL if length == epochs else Fidelity(schedule=length)
    trials = max(0, min(options.trials, (brief.allowance - len(screened) * length) // epochs))

    def under_the_best(history: History) -> list[Pinned]:
        best = kept(history, options)
        return [
            Pinned(Random(), {"optimizer": best.config["optimizer"]} if best and "optimizer" in best.config else {})
        ]

    def winner(history: History) -> Trial | None:
        best = kept(history, options)
        screen = [best] if best and history.is_within_limits(best.config) else []
        ranked = sorted(best_first(history.by_stage[SEARCH] + screen), key=lambda trial: trial.is_proxy)
        return ranked[0] if ranked else None

    screen = Listed(
        SCREEN,
        lambda history: [Training.complete(history, untuned(history.setup, each), fidelity) for each in screened],
        [PlanRow(stage=SCREEN, trials=len(screened), start=0, stop=length, fidelity=fidelity)],
    )
    search = Turns(SEARCH, under_the_best, epochs, trials, options.trials, (SCREEN,))
    notes = []
    if not screened:
        notes.append("There is no choice of optimizer, so there is no screen.")
    elif len(screened) < len(candidates):
        notes.append(f"Only the first {len(screened)} of {len(candidates)} optimizers fit the budget.")
    if screened and length < epochs:
        notes.append(f"The screen trains {length}-epoch schedules, not {epochs}, and these show overfitting less.")
    if trials < options.trials:
        notes.append(f"The random search gets {trials} of its {options.trials} trainings.")
    return Method([screen, search], notes, winner)


OPTIMIZER_RANDOM = Recipe(Options, _method, _tailor)
