"""The recipes that screen on ladders, the default among them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from pydantic import Field, field_validator

from yolotune.domain.errors import InputError, suggest
from yolotune.domain.fidelity import Fidelity
from yolotune.domain.history import History
from yolotune.domain.plan import PlanRow
from yolotune.domain.record import Specification
from yolotune.domain.variant import round_imgsz
from yolotune.search.ladder import Ladder, rung_epochs
from yolotune.search.listed import Listed, Training
from yolotune.search.recipes.brief import Brief, Method, Recipe
from yolotune.search.samplers.priors import PriorsFirst
from yolotune.search.samplers.protocol import Sampler
from yolotune.search.samplers.random import Random
from yolotune.search.samplers.table import SEARCHERS, Searcher
from yolotune.search.stages import FullTrainings, Stage

_Screen = Callable[..., list[Ladder]]


class Screening(Specification):
    eta: float = Field(default=3, ge=1.5, le=10, description="One trial in this many survives a rung.")
    first_rung: int | None = Field(default=None, ge=1, description="The epoch of the first cut.")

    def first(self, brief: Brief) -> int:
        """Fine-tuning shows its promise sooner than training from scratch; neither does during the warm-up."""
        usual = min(math.ceil(brief.epochs / 50) + math.ceil(brief.warmup), max(1, brief.epochs // 2))
        if not brief.pretrained:
            usual = max(usual, math.ceil(brief.epochs / 4))
        return min(self.first_rung or usual, brief.epochs)


class ScreeningThenModel(Screening):
    searcher: str = "gp"
    refine: float = Field(default=0.1, ge=0, le=0.9, description="The share of the search kept for full trainings.")
    screen_imgsz: int | None = Field(default=None, ge=32, description="Screen at this smaller image size.")

    @field_validator("searcher")
    @classmethod
    def _check_searcher(cls, name: str) -> str:
        if name not in SEARCHERS:
            raise ValueError(f"{name!r} is not a searcher. {suggest(name, SEARCHERS)}")
        return name


def _ladder(brief: Brief, options: Screening, sampler: Sampler, allowance: int) -> list[Ladder]:
    return [Ladder("screen", sampler, options.first(brief), brief.epochs, allowance, options.eta, brief.pareto)]


def _brackets(brief: Brief, options: Screening, sampler: Sampler, allowance: int) -> list[Ladder]:
    """Hyperband (Li et al. 2018): equal ladders that start ever later, as many as can have two trainings each."""
    firsts = rung_epochs(options.first(brief), brief.epochs, options.eta)[: max(1, allowance // (2 * brief.epochs))]
    return [
        Ladder(f"screen-{number}", sampler, first, brief.epochs, allowance // len(firsts), options.eta, brief.pareto)
        for number, first in enumerate(firsts, 1)
    ]


def _then_refine(screen: _Screen, brief: Brief, options: ScreeningThenModel) -> Method:
    model = PriorsFirst(Searcher(options.searcher))
    trainings = brief.allowance // brief.epochs
    kept = max(0, min(round(options.refine * trainings), trainings - 1)) * brief.epochs
    if (small := _small_size(brief, options)) and brief.first >= 2 * brief.epochs:
        return Method(_small_then_full(screen, brief, options, small, max(kept, brief.epochs)))
    screening = screen(brief, options, model, brief.allowance - kept)
    rest = brief.allowance - sum(row.epochs for stage in screening for row in stage.plan())
    notes = ["options.screen_imgsz is not used: the first budget left under 2 trainings to search."] if small else []
    return Method([*screening, FullTrainings("refine", model, brief.epochs, rest)], notes)


def _small_size(brief: Brief, options: ScreeningThenModel) -> int | None:
    if options.screen_imgsz is None:
        return None
    if (small := round_imgsz(options.screen_imgsz)) >= round_imgsz(brief.job.imgsz):
        raise InputError(
            f"options.screen_imgsz: {options.screen_imgsz}, rounded up to a multiple of 32, is not below imgsz="
            f"{brief.job.imgsz}. Give about two thirds of imgsz, or leave it out."
        )
    if "imgsz" in brief.dimensions or brief.pareto:
        raise InputError("options.screen_imgsz: it cannot go with pareto, or with imgsz in the space. Leave it out.")
    return small


def _small_then_full(screen: _Screen, brief: Brief, options: ScreeningThenModel, small: int, kept: int) -> list[Stage]:
    """The model does all its proposing at the small size. Its best are then trained anew, at the job's own."""
    cost, model = brief.job.epoch_cost({"imgsz": small}), PriorsFirst(Searcher(options.searcher))
    ladders = screen(brief, options, model, int(max(0, brief.allowance - kept) / cost))
    names = tuple(ladder.name for ladder in ladders)

    def best_first(history: History) -> Iterator[Training]:
        scored = [trial for trial in history.proxies if trial.curve and not trial.has_failed]
        return (Training.complete(history, t.config) for t in sorted(scored, key=lambda t: -t.best_so_far[-1]))

    rows = [PlanRow(stage="refine", trials=kept // brief.epochs, start=0, stop=brief.epochs)]
    return [
        *(replace(ladder, fidelity=Fidelity(imgsz=small), epoch_cost=cost, reserve=kept) for ladder in ladders),
        Listed("refine", best_first, rows, after=names),
    ]


ASHA_BO = Recipe(ScreeningThenModel, lambda brief, options: _then_refine(_ladder, brief, options))
HYPERBAND_BO = Recipe(ScreeningThenModel, lambda brief, options: _then_refine(_brackets, brief, options))
ASHA = Recipe(Screening, lambda brief, options: [*_ladder(brief, options, Random(), brief.allowance)])
HYPERBAND = Recipe(Screening, lambda brief, options: [*_brackets(brief, options, Random(), brief.allowance)])
