"""The recipes that screen on ladders, the default among them."""

import math
from collections.abc import Callable

from pydantic import Field, field_validator

from yolotune.domain.errors import suggest
from yolotune.domain.record import Specification
from yolotune.search.ladder import Ladder, rung_epochs
from yolotune.search.recipes.brief import Brief, Recipe
from yolotune.search.samplers.priors import PriorsFirst
from yolotune.search.samplers.protocol import Sampler
from yolotune.search.samplers.random import Random
from yolotune.search.samplers.table import SEARCHERS, Searcher
from yolotune.search.stages import FullTrainings, Stage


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

    @field_validator("searcher")
    @classmethod
    def _check_searcher(cls, name: str) -> str:
        if name not in SEARCHERS:
            raise ValueError(f"{name!r} is not a searcher. {suggest(name, SEARCHERS)}")
        return name


def _ladder(brief: Brief, options: Screening, sampler: Sampler, allowance: int) -> list[Stage]:
    return [Ladder("screen", sampler, options.first(brief), brief.epochs, allowance, options.eta, brief.pareto)]


def _brackets(brief: Brief, options: Screening, sampler: Sampler, allowance: int) -> list[Stage]:
    """Hyperband (Li et al. 2018): equal ladders that start ever later, as many as can have two trainings each."""
    firsts = rung_epochs(options.first(brief), brief.epochs, options.eta)[: max(1, allowance // (2 * brief.epochs))]
    return [
        Ladder(f"screen-{number}", sampler, first, brief.epochs, allowance // len(firsts), options.eta, brief.pareto)
        for number, first in enumerate(firsts, 1)
    ]


def _then_refine(screen: Callable[..., list[Stage]], brief: Brief, options: ScreeningThenModel) -> list[Stage]:
    model = PriorsFirst(Searcher(options.searcher))
    trainings = brief.allowance // brief.epochs
    kept = max(0, min(round(options.refine * trainings), trainings - 1)) * brief.epochs
    screening = screen(brief, options, model, brief.allowance - kept)
    rest = brief.allowance - sum(row.epochs for stage in screening for row in stage.plan())
    return [*screening, FullTrainings("refine", model, brief.epochs, rest)]


ASHA_BO = Recipe(ScreeningThenModel, lambda brief, options: _then_refine(_ladder, brief, options))
HYPERBAND_BO = Recipe(ScreeningThenModel, lambda brief, options: _then_refine(_brackets, brief, options))
ASHA = Recipe(Screening, lambda brief, options: _ladder(brief, options, Random(), brief.allowance))
HYPERBAND = Recipe(Screening, lambda brief, options: _brackets(brief, options, Random(), brief.allowance))
