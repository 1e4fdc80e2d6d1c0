"""Trains every cell of a factorial design, in full or to an early window, and tries the best on other datasets.

From "Logistics Hub Surveillance: Optimizing YOLOv3 Training for AI-Powered Drone Systems".
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

import numpy as np
from pydantic import Field, JsonValue, PositiveInt

from yolotune.domain.errors import InputError
from yolotune.domain.fidelity import Fidelity
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.plan import PlanRow
from yolotune.domain.record import Config, Specification, Task
from yolotune.domain.space import Choice, Range
from yolotune.domain.trial import Trial
from yolotune.domain.variant import round_imgsz
from yolotune.search.design import Design, fractions
from yolotune.search.experiment import SEED_STEP, Experiment, Window
from yolotune.search.listed import Listed, Training, best_first
from yolotune.search.recipes.brief import Brief, Dimensions, Method, Recipe
from yolotune.search.recipes.offer import refuse_warm_start, with_space
from yolotune.search.stages import Stage

DESIGN, CHECK, FURTHER = "design", "check", "further"

_SIZES = (352 / 832, 416 / 832, 1)
"""The paper's, as shares of the largest, which is the job's."""
_WINDOW = (400 / 20_000, 1500 / 20_000)
"""The paper's iterations, as shares of its schedule."""
_MOST_FACTORS, _MOST_CELLS = 10, 4096


class Options(Specification):
    replicates: int = Field(default=2, ge=1, le=100)
    fraction: bool = Field(default=True, description="Whether a fraction may stand in for a design that does not fit.")
    early: bool | None = Field(default=None, description="Score by an early window. By default, if nothing else fits.")
    window: tuple[PositiveInt, PositiveInt] | None = Field(default=None, description="Its first and last epoch.")
    window_imgsz: int | None = Field(default=None, ge=32, le=16_384, description="By default, half the full size.")
    checks: int = Field(default=_MOST_CELLS, ge=0, description="The most cells that are then trained in full.")
    top: int = Field(default=5, ge=1, description="How many of the best, and of the worst, the rank checks compare.")


def _tailor(job: Job, task: Task | None, options: Options) -> Job:
    refuse_warm_start(job)
    sizes: list[JsonValue] = list(dict.fromkeys(round_imgsz(round(share * job.imgsz)) for share in _SIZES))
    factors: Dimensions = {
        "anchors": Choice(choices=["stock", "clustered"]),
        "box_loss": Choice(choices=["iou", "giou"]),
        "neck": Choice(choices=["fpn", "spp"]),
        "activation": Choice(choices=["leaky_relu", "mish"]),
    }
    stand_ins: Dimensions = {"frozen": Choice(choices=[True, False]), "pad": Choice(choices=[True, False])}
    size: Dimensions = {"imgsz": Choice(choices=sizes)} if len(sizes) > 1 else {}
    for offered in (factors, stand_ins):  # a timm classifier has none of the paper's
        if with_space(job, task, offered, {}).space:
            return with_space(job, task, size | offered, {})
    return job


def window_of(epochs: int, options: Options) -> Window:
    first, last = options.window or (math.ceil(share * epochs - 1e-9) for share in _WINDOW)
    if not first <= last <= epochs:
        raise InputError(f"options.window: [{first}, {last}] is not valid. Give two epochs in order, up to {epochs}.")
    return first, last


def _factors(brief: Brief) -> dict[str, list[JsonValue]]:
    """A range gives its two ends."""
    factors: dict[str, list[JsonValue]] = {}
    for name, dimension in brief.dimensions.items():
        levels = [dimension.from_unit(0), dimension.from_unit(1)] if isinstance(dimension, Range) else dimension.choices
        if len(levels) > 1 and dimension.when:
            raise InputError(f"space.{name}.when: a factorial design crosses every factor with every other. Remove it.")
        factors |= {name: levels} if len(levels) > 1 else {}
    if len(factors) > _MOST_FACTORS or math.prod(map(len, factors.values())) > _MOST_CELLS:
        raise InputError(f"space: a design has at most {_MOST_FACTORS} factors and {_MOST_CELLS:,} cells. Give fewer.")
    return factors


def _variants(brief: Brief, options: Options) -> list[Experiment]:
    """With the full design: trained in full, and scored by the early window, as far as the options allow each."""
    factors, job = _factors(brief), brief.job

    def experiment(factors: dict[str, list[JsonValue]], held: Config, window: Window, size: int | None) -> Experiment:
        sizes: list[Config] = [{"imgsz": size}] if size else brief.choices("imgsz")
        cost = fmean(map(job.epoch_cost, sizes)) / job.dearest_epoch
        design = Design(tuple(map(len, factors.values())))
        return Experiment(DESIGN, factors, held, design, options.replicates, window, Fidelity(imgsz=size), cost)

    largest = max(brief.choices("imgsz"), key=job.epoch_cost)
    small = round_imgsz(options.window_imgsz or round_imgsz(job.imgsz) * math.sqrt(job.epoch_cost(largest)) // 2)
    others = {name: levels for name, levels in factors.items() if name != "imgsz"}
    if options.early and brief.dimensions and not others:
        raise InputError("options.early: the early window holds imgsz still, and there is no other factor. Add one.")
    in_full = experiment(factors, {}, (1, brief.epochs), None)
    early = experiment(others, largest, window_of(brief.epochs, options), small)
    return [early] if options.early else [in_full] if options.early is False or not others else [in_full, early]


def _cost(experiment: Experiment) -> float:
    return sum(row.epochs * row.epoch_cost for row in experiment.plan())


def _smaller(whole: Experiment, designs: list[Design]) -> Iterator[Experiment]:
    """The largest first. Replicates go last, because without them the error is only guessed at."""
    yield from (replace(whole, design=design) for design in designs)
    yield from (replace(whole, design=designs[-1], replicates=count) for count in range(whole.replicates - 1, 0, -1))


def _fitted(brief: Brief, options: Options, reserve: float) -> Experiment:
    """A larger budget only drops the first design's words, so that every run so far is a run of the larger one."""
    candidates = [
        candidate
        for whole in _variants(brief, options)
        for candidate in _smaller(whole, fractions(whole.design.levels) if options.fraction else [whole.design])
    ]
    first = next((each for each in candidates if _cost(each) + reserve <= brief.first + 1e-9), None)
    if first is None:
        least = math.ceil(min(map(_cost, candidates)) + reserve)
        has, needs = (epochs * brief.job.dearest_epoch / brief.epochs for epochs in (brief.first, least))
        fix = "give fewer factors" if options.fraction else "allow a fractional design with options.fraction=true"
        raise InputError(
            f"budget: it leaves the search {has:.1f} full trainings, and the smallest design takes {needs:.1f}. "
            f"Raise it by {math.ceil(needs - has + 1e-6)} or more, or {fix}."
        )
    words, whole = first.design.words, replace(first, replicates=options.replicates)
    supersets = [Design(first.design.levels, words[:count]) for count in range(len(words) + 1)]
    if brief.planned <= brief.first:
        return first
    return next((each for each in _smaller(whole, supersets) if _cost(each) + reserve <= brief.planned + 1e-9), first)


def _to_check(ranked: int, count: int) -> list[int]:
    """Places in the early ranking: the best half of `count`, where the winner is sought, and then down to the last."""
    top = math.ceil(count / 2)
    spread = np.linspace(top - 1, ranked - 1, count - top + 1)[1:].round().astype(int).tolist()
    return [place for place in dict.fromkeys([*range(top), *spread]) if 0 <= place < ranked]


def _method(brief: Brief, options: Options) -> Method:
    epochs, dearest = brief.epochs, brief.job.dearest_epoch
    further = [
        PlanRow(stage=FURTHER, trials=2, start=0, stop=epochs, epoch_cost=cost * (1 + 1 / dearest) / 2, fidelity=data)
        for data, cost in ((Fidelity(data=name), cost) for name, cost in brief.further.items())
    ]
    reserve = sum(row.epochs * row.epoch_cost for row in further)
    experiment = _fitted(brief, options, reserve)
    is_early, cells = experiment.fidelity.imgsz is not None, len(experiment.design.cells)
    affordable = max(0, math.floor((brief.planned - _cost(experiment) - reserve) / epochs + 1e-9))
    checks = min(options.checks, cells, affordable) if is_early else 0

    def in_full(history: History) -> list[Training]:
        ranked = experiment.ranking(history)
        chosen = [experiment.config(history, ranked[place]) for place in _to_check(len(ranked), checks)]
        return [Training.complete(history, config) for config in chosen]

    def winner(history: History) -> Trial | None:
        """The best of the cells that were checked in full, or else a run of the cell with the best mean."""
        runs = experiment.runs(history)
        failed = [trial.config for trial in history.tried if trial.has_failed and trial.stage != FURTHER]
        by_mean = [best_first(runs[cell])[0] for cell in experiment.ranking(history)]
        ranked = sorted(best_first(history.by_stage[CHECK]) + by_mean, key=lambda trial: trial.config in failed)
        return next((trial for trial in ranked if history.is_within_limits(trial.config)), None)

    def elsewhere(history: History) -> Iterator[Training]:
        seed, best = history.job.seed + SEED_STEP * options.replicates, winner(history)
        for name, setup in history.setup.further.items():
            for config in (best.config, setup.baseline) if best else ():
                yield Training(config, seed, epochs, Fidelity(data=name))

    check = Listed(CHECK, in_full, [PlanRow(stage=CHECK, trials=checks, start=0, stop=epochs)], (DESIGN,), reserve)
    stages: list[Stage] = [experiment, check, Listed(FURTHER, elsewhere, further, (DESIGN, CHECK))]
    return Method(stages, _notes(experiment, options, checks), winner)


def _notes(experiment: Experiment, options: Options, checks: int) -> list[str]:
    design, notes = experiment.design, []
    if experiment.fidelity.imgsz:
        why = "" if options.early else "No design fits the budget when trained in full. "
        notes.append(
            f"{why}A run scores its best in epochs {experiment.window[0]} to {experiment.window[1]} of the long "
            f"schedule, at {experiment.fidelity}. Then {checks} of the {len(design.cells)} cells are trained in full."
        )
    if design.words:
        aliased = [
            f"{experiment.named(term)} with {experiment.named(others[0])}"
            for term in design.terms(1)
            if (others := design.aliases(term))
        ]
        notes.append(
            f"The full design of {math.prod(design.levels)} cells does not fit the budget, so this is a "
            f"1/{design.share} fraction of resolution {design.resolution}. Its main effects are aliased: "
            f"{'; '.join(aliased)}. The report lists the other aliases."
        )
    if experiment.replicates < options.replicates:
        notes.append(f"Each cell gets {experiment.replicates} of its {options.replicates} replicates.")
    return notes


FACTORIAL = Recipe(Options, _method, _tailor)
