"""The recipes: each is a short list of stages, sized to the budget."""

from typing import Any

from pydantic import ValidationError

from yolotune.domain.arguments import check_arguments
from yolotune.domain.errors import InputError, explain, suggest
from yolotune.domain.history import History
from yolotune.domain.job import MAX_BUDGET, Job
from yolotune.domain.record import Task
from yolotune.search.budget import check_budget
from yolotune.search.recipes import compare_models, de_mfo_bo, factorial, genetic, ladders, optimizer_random, plain
from yolotune.search.recipes.brief import Brief, Method, NoOptions, Recipe

RECIPES: dict[str, Recipe[Any]] = {
    "asha-bo": ladders.ASHA_BO,
    "hyperband-bo": ladders.HYPERBAND_BO,
    "asha": ladders.ASHA,
    "hyperband": ladders.HYPERBAND,
    "bo": plain.BO,
    "tpe": plain.TPE,
    "random": plain.RANDOM,
    "optimizer-random": optimizer_random.OPTIMIZER_RANDOM,
    "compare-models": compare_models.COMPARE_MODELS,
    "de-mfo-bo": de_mfo_bo.DE_MFO_BO,
    "genetic": genetic.GENETIC,
    "factorial": factorial.FACTORIAL,
}


def tailored(job: Job, task: Task | None = None) -> Job:
    """The job with its recipe's own space, settings and objective. Until the task is known, the paper's is assumed."""
    recipe, options = _recipe_of(job)
    return check_arguments(recipe.tailor(job, task, options)) if recipe.tailor else job


def method_of(job: Job, brief: Brief) -> Method:
    recipe, options = _recipe_of(job)
    sized = recipe.stages(brief, options)
    return sized if isinstance(sized, Method) else Method(sized)


def method_in(history: History, allowance: int | None = None) -> Method:
    """As the history's plan has it."""
    assert history.plan
    plans = history.plan.allowances or [history.plan.epochs]
    allowance = plans[-1] if allowance is None else allowance
    return method_of(history.job, Brief.of(history.job, history.setup.pretrained, allowance, plans, history))


def check_recipe(job: Job) -> None:
    """Refuses what can be refused before the dataset or the model has been read."""
    job = tailored(job)
    if job.further_data and job.recipe != "factorial":
        raise InputError(f"further_data: the recipe {job.recipe} does not use it. Remove it, or use recipe=factorial.")
    method_of(job, Brief.of(job, pretrained=True, allowance=job.epochs, plans=[MAX_BUDGET * job.epochs]))
    if isinstance(job.budget, float):
        check_budget(job, job.budget)


def _recipe_of(job: Job) -> tuple[Recipe[Any], Any]:
    if job.recipe not in RECIPES:
        raise InputError(f"recipe: {job.recipe!r} is not a recipe. {suggest(job.recipe, RECIPES)}")
    recipe = RECIPES[job.recipe]
    if job.options and recipe.options is NoOptions:
        raise InputError(f"options: the recipe {job.recipe} has none. Remove {', '.join(job.options)}.")
    try:
        return recipe, recipe.options.model_validate(job.options)
    except ValidationError as error:
        raise explain(error, "options") from None
