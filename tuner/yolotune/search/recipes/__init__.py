"""The recipes: each is a short list of stages, sized to the budget."""

from typing import Any

from pydantic import ValidationError

from yolotune.domain.errors import InputError, explain, suggest
from yolotune.domain.job import Job
from yolotune.search.budget import check_budget
from yolotune.search.recipes import ladders, plain
from yolotune.search.recipes.brief import Brief, NoOptions, Recipe
from yolotune.search.stages import Stage

RECIPES: dict[str, Recipe[Any]] = {
    "asha-bo": ladders.ASHA_BO,
    "hyperband-bo": ladders.HYPERBAND_BO,
    "asha": ladders.ASHA,
    "hyperband": ladders.HYPERBAND,
    "bo": plain.BO,
    "tpe": plain.TPE,
    "random": plain.RANDOM,
}


def stages_of(job: Job, brief: Brief) -> list[Stage]:
    if job.recipe not in RECIPES:
        raise InputError(f"recipe: {job.recipe!r} is not a recipe. {suggest(job.recipe, RECIPES)}")
    recipe = RECIPES[job.recipe]
    if job.options and recipe.options is NoOptions:
        raise InputError(f"options: the recipe {job.recipe} has none. Remove {', '.join(job.options)}.")
    try:
        return recipe.stages(brief, recipe.options.model_validate(job.options))
    except ValidationError as error:
        raise explain(error, "options") from None


def check_recipe(job: Job) -> None:
    """Refuses what can be refused before the dataset or the model has been read."""
    stages_of(job, Brief.of(job, pretrained=True, allowance=job.epochs))
    if isinstance(job.budget, float):
        check_budget(job, job.budget)
