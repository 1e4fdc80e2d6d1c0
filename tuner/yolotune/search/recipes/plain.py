"""The recipes that give every trial a full training."""

from yolotune.search.recipes.brief import Brief, NoOptions, Recipe
from yolotune.search.samplers.priors import PriorsFirst
from yolotune.search.samplers.protocol import Sampler
from yolotune.search.samplers.random import Random
from yolotune.search.samplers.table import Searcher
from yolotune.search.stages import FullTrainings, Stage


def _full_trainings(brief: Brief, sampler: Sampler) -> list[Stage]:
    return [FullTrainings("search", sampler, brief.epochs, brief.allowance)]


BO = Recipe(NoOptions, lambda brief, _: _full_trainings(brief, PriorsFirst(Searcher("gp"), initial=5)))
TPE = Recipe(NoOptions, lambda brief, _: _full_trainings(brief, PriorsFirst(Searcher("tpe"), initial=5)))
RANDOM = Recipe(NoOptions, lambda brief, _: _full_trainings(brief, Random()))
