"""Fits a paper's space to a job: to what the user has fixed, and to the settings that its models have."""

from collections.abc import Mapping

from pydantic import JsonValue

from yolotune.domain.errors import InputError
from yolotune.domain.families import FAMILIES, ULTRALYTICS, profile_of, settings_of
from yolotune.domain.families.profile import Argument
from yolotune.domain.job import Job
from yolotune.domain.record import Task
from yolotune.domain.space import Choice, Range
from yolotune.domain.variant import VARYING
from yolotune.search.recipes.brief import Dimensions


def held(**settings: JsonValue) -> Dimensions:
    """As dimensions of one choice, because `train` would change the baseline too."""
    return {name: Choice(choices=[value]) for name, value in settings.items()}


def with_space(job: Job, task: Task | None, searched: Dimensions, always: Dimensions) -> Job:
    """The job's own space replaces `searched`, and `always` is added to either.

    Models that have none of `searched`, as a user's own trainer may, keep their family's space.
    """
    if not (own := job.space or _offered(job, task, searched)):
        return job
    job = job.model_copy(update={"space": own})
    added = _offered(job, task, {name: dimension for name, dimension in always.items() if name not in own})
    return job.model_copy(update={"space": added | own})


def optimizers(job: Job, named: list[str]) -> Dimensions:
    """A dimension of the recipe's optimizers, unless the job names its own."""
    if "optimizers" not in job.options:
        return {"optimizer": Choice(choices=list(named))}
    if "optimizer" in (job.space or {}) or job.train.get("optimizer", "auto") != "auto":
        raise InputError("options.optimizers: optimizer is also given in train or in space. Remove one of the two.")
    checked = list(named)
    for model in _models(job):
        if argument := settings_of(model).get("optimizer"):
            checked = [str(argument.check("options.optimizers", name)) for name in checked]
    return {"optimizer": Choice(choices=list(dict.fromkeys(checked)))}


def is_open(job: Job, name: str) -> bool:
    """Whether every model has the setting, and the job leaves it to the recipe."""
    return name not in job.train and all(name in settings_of(model) for model in _models(job))


def has_standard_metrics(job: Job) -> bool:
    """A user's trainer reports metrics of its own."""
    return all(profile_of(model).name in (ULTRALYTICS.name, *FAMILIES) for model in job.models)


def refuse_warm_start(job: Job) -> None:
    if job.warm_start:
        raise InputError(f"warm_start: {job.recipe} trains a fixed grid. Remove it, and list the values in space.")


def _models(job: Job) -> list[str | None]:
    return [*job.searched_models] or [job.model]


def _offered(job: Job, task: Task | None, dimensions: Dimensions) -> Dimensions:
    settings = {model: settings_of(model, task) for model in _models(job)}
    offered: Dimensions = {}
    for name, dimension in dimensions.items():
        having = {model: each[name] for model, each in settings.items() if name in each and each[name].searchable}
        if name in VARYING:
            offered[name] = dimension
        elif having and job.train.get(name, "auto") == "auto" and (fitted := _fitted(dimension, having)):
            when = {} if len(having) == len(settings) else {"model": list(having)}
            offered[name] = fitted.model_copy(update={"when": dimension.when | when})
    return offered


def _fitted(dimension: Range | Choice, arguments: Mapping[str | None, Argument]) -> Range | Choice | None:
    def takes(value: JsonValue) -> bool:
        try:
            return all(argument.check("", value) == value for argument in arguments.values())
        except InputError:
            return False

    if isinstance(dimension, Range):
        return dimension if takes(dimension.low) and takes(dimension.high) else None
    choices = list(filter(takes, dimension.choices))
    if len(choices) == 1 < len(dimension.choices):  # a family's own first choice stands in for one that it lacks
        choices = list(dict.fromkeys([*filter(takes, next(iter(arguments.values())).choices[:1]), *choices]))
    return Choice(choices=choices) if choices else None
