"""Holds a job's settings against those of its models' families, before any family is imported."""

import math
from graphlib import CycleError, TopologicalSorter

from pydantic import JsonValue, ValidationError

from yolotune.domain.errors import InputError, explain, suggest
from yolotune.domain.families import check_model, profile_of, settings_of, why_lacking
from yolotune.domain.families.profile import Argument
from yolotune.domain.families.ultralytics import ARGUMENTS, SET_BY_AUTO, ULTRALYTICS
from yolotune.domain.job import Job
from yolotune.domain.metrics import check_objective
from yolotune.domain.record import Config
from yolotune.domain.space import Choice, Range
from yolotune.domain.variant import STRIDE, VARYING, round_imgsz

Dimensions = dict[str, Range | Choice]

FOR_THE_ENGINE = ("device", "task")
"""Any job may have these in `train`."""
_REFUSED_IN_ANY_JOB = ("split", "time", "resume", "project")
_MOST_VARIANTS = 200


def check_arguments(job: Job) -> Job:
    """The job with its models, `train` and `space` in their one spelling.

    Raises InputError for what no trial could use. A user's trainer has its settings checked once it is imported.
    """
    variants = {name: _check_variants(name, given) for name, given in (job.space or {}).items() if name in VARYING}
    model = job.model and check_model("model", job.model)
    job = job.model_copy(update={"model": model, "space": job.space and job.space | variants})
    models = job.models or [ULTRALYTICS.example]
    if job.model is None and any(profile_of(model) is not ULTRALYTICS for model in models):
        job = job.model_copy(update={"model": models[0]})  # the default is only for a job of Ultralytics' models
    elif job.model is None:
        models.append(ULTRALYTICS.example)
    check_objective(job.objective)
    if job.further_data and job.train.get("classes") is not None:
        raise InputError("train.classes: these numbers mean other classes in further_data. Remove one of the two.")
    if (job.resources.gpus or 0) > 1 and (single := [m for m in models if not profile_of(m).several_gpus]):
        raise InputError(f"resources.gpus: {single[0]:.200} trains on one GPU at most. Give 1, or a fraction.")
    train = {name: _check_fixed(name, value, models) for name, value in job.train.items()}
    job = job.model_copy(update={"train": train, "warm_start": [_check_start(start, job) for start in job.warm_start]})
    if job.pareto and not variants:
        raise InputError(f"pareto: every trial has the same {job.pareto}. Put model or imgsz in the space.")
    if job.space is None:
        return job
    if (ways := math.prod(len(dimension.choices) for dimension in variants.values())) > _MOST_VARIANTS:
        raise InputError(f"space: model and imgsz combine in {ways} ways. Give at most {_MOST_VARIANTS}.")
    space = {name: variants.get(name) or _check_dimension(name, given, job) for name, given in job.space.items()}
    optimizer = space.get("optimizer")
    if isinstance(optimizer, Choice) and "auto" in optimizer.choices:
        for name in SET_BY_AUTO:
            if name in space and "auto" in space[name].when.get("optimizer", ["auto"]):
                raise InputError(
                    f"space.optimizer: auto is among the choices, but it discards {name}, which is searched. "
                    "Name the optimizers, such as [SGD, AdamW]. The baseline tries auto anyway."
                )
    return job.model_copy(update={"space": _order_by_condition(space, job)})


def models_searching(name: str, job: Job, below: tuple[str, ...] = ()) -> list[str]:
    """The models whose trials can be given this dimension of the job's space."""
    space = job.space or {}
    models = job.searched_models
    if not models or space["model"].when:
        models = list(dict.fromkeys([*models, job.model or ULTRALYTICS.example]))
    for parent, values in space[name].when.items():
        if parent == "model":
            named = [check_model(f"space.{name}.when.model", value) for value in values]
            models = [model for model in models if model in named]
        elif parent in space and parent not in below:
            allowed = models_searching(parent, job, (*below, name))
            models = [model for model in models if model in allowed]
    return models


def _check_start(start: Config, job: Job) -> Config:
    named = start.get("model")
    models = [check_model("warm_start.model", named)] if named else job.models or [ULTRALYTICS.example]
    checked: Config = {}
    for name, value in start.items():
        field = f"warm_start.{name}"
        having = [model for model in models if name in settings_of(model)][:1] or models[:1]
        if name not in VARYING:
            arguments = _arguments(field, name, having)
            if name in FOR_THE_ENGINE or not all(argument and argument.searchable for argument in arguments):
                raise InputError(f"{field}: {name} is the same in every trial. Give it in train, or leave it out.")
        value = _check_value(field, name, value, having)
        # Both of these are resolved once per job.
        if value != "auto" and not (name == "batch" and isinstance(value, int | float) and value < 1):
            checked[name] = value
    return checked


def _arguments(field: str, name: str, models: list[str]) -> list[Argument | None]:
    """What the setting is to each model whose settings are known; None where it is accepted but not used."""
    if name in Job.model_fields:
        raise InputError(f"{field}: {name} is one value for the whole job. Give it at the top level, as {name}=...")
    arguments: list[Argument | None] = []
    for model in models:
        profile = profile_of(model)
        if name in settings_of(model) or name in profile.ignored or name in FOR_THE_ENGINE:
            arguments.append(settings_of(model).get(name))
        elif name in profile.refused or (name in _REFUSED_IN_ANY_JOB and profile.arguments is not None):
            raise InputError(f"{field}: {name} is refused, because {(profile.refused or ULTRALYTICS.refused)[name][1]}")
        elif profile.arguments is not None:
            raise _lacking(field, name, model, models)
    return arguments


def _lacking(field: str, name: str, model: str, models: list[str]) -> InputError:
    profile = profile_of(model)
    if (reason := why_lacking(model, name)) is None:
        known = [*Job.model_fields, *settings_of(model), *FOR_THE_ENGINE, *sorted(profile.ignored), *profile.refused]
        return InputError(f"{field:.80}: {name:.80} is not a setting. {suggest(name[:80], known)}")
    fix = "Leave it out."
    if having := [other for other in models if name in settings_of(other)]:
        fix = f"Give it under space, with when: {{model: [{', '.join(having):.200}]}}."
    return InputError(f"{field}: {model:.200} has no {name}, because {reason}. {fix}")


def _check_fixed(name: str, value: JsonValue, models: list[str]) -> JsonValue:
    field = f"train.{name}"
    if name == "task":
        return ARGUMENTS[name].check(field, value)
    refused = [profile_of(model).refused.get(name) for model in models]
    return value if all(each and each[0] == value for each in refused) else _check_value(field, name, value, models)


def _check_value(field: str, name: str, value: JsonValue, models: list[str], plain: bool = False) -> JsonValue:
    """`plain` leaves out the forms that a few arguments have beside their usual one."""
    if name in VARYING and not field.startswith("train"):
        return check_model(field, value) if name == "model" else _check_imgsz(field, value)
    _arguments(field, name, models)
    for model in models:
        if argument := settings_of(model).get(name):
            other_forms = None if plain else profile_of(model).other_forms
            value = other_forms(field, name, value) if other_forms else argument.check(field, value)
    return value


def _check_imgsz(field: str, value: JsonValue) -> int:
    if isinstance(value, int | float) and STRIDE <= value <= 16_384:
        return round_imgsz(value)
    raise InputError(f"{field}: {value!r:.80} is not valid. Give a number from {STRIDE} to 16384.")


def _check_dimension(name: str, dimension: Range | Choice, job: Job) -> Range | Choice:
    field, models = f"space.{name}", models_searching(name, job)
    changes: Config = {}
    for argument in _arguments(field, name, models):
        if argument is None:
            raise InputError(f"{field}: {name} does not change what a trial learns. Leave it out.")
        if not argument.searchable:
            raise InputError(
                f"{field}: {name} cannot be searched, because trials that differ in it cannot be compared. "
                "Give it one value in train."
            )
        if isinstance(dimension, Range):
            if argument.kind == "choice":
                raise InputError(f"{field}: a range is not valid. Give choices, each {argument.rule}.")
            for bound in (dimension.low, dimension.high):
                argument.check(field, bound)
            changes["integer"] = changes.get("integer") or dimension.integer or argument.kind == "int"
    if name in job.train and job.train[name] != "auto":
        raise InputError(f"{field}: {name} is also fixed at {job.train[name]!r} in train. Remove one of the two.")
    plain = name == "batch"  # a share of GPU memory is resolved once per job
    if isinstance(dimension, Choice):
        changes["choices"] = [_check_value(field, name, choice, models, plain) for choice in dimension.choices]
    if dimension.prior is not None:
        changes["prior"] = _check_value(f"{field}.prior", name, dimension.prior, models, plain)
    try:
        return type(dimension).model_validate(dimension.model_dump() | changes)
    except ValidationError as error:
        raise explain(error, field) from None


def _check_variants(name: str, dimension: Range | Choice) -> Choice:
    """A range of image sizes becomes its multiples of the stride."""
    field = f"space.{name}"
    given: list[JsonValue] = dimension.choices if isinstance(dimension, Choice) else [dimension.low, dimension.high]
    choices = list(dict.fromkeys(_check_value(field, name, value, []) for value in given))
    if isinstance(dimension, Range):
        choices = list(range(round_imgsz(dimension.low), int(dimension.high) + 1, STRIDE)) or choices
    prior = None if dimension.prior is None else _check_value(f"{field}.prior", name, dimension.prior, [])
    return Choice(choices=choices, prior=prior if prior in choices else None, when=dimension.when)


def _order_by_condition(space: Dimensions, job: Job) -> Dimensions:
    """Keeps the user's order, except that a dimension follows those that its condition names."""
    checked = {name: _check_condition(name, space, job) for name in space}
    try:
        TopologicalSorter({name: dimension.when for name, dimension in checked.items()}).prepare()
    except CycleError as error:
        circle = error.args[1]
        raise InputError(
            f"space.{circle[0]}.when: the conditions form a circle ({', '.join(circle)}). Remove one."
        ) from None
    ordered: Dimensions = {}

    def place(name: str) -> None:
        if name not in ordered:
            for parent in checked[name].when:
                place(parent)
            ordered[name] = checked[name]

    for name in checked:
        place(name)
    return ordered


def _check_condition(name: str, space: Dimensions, job: Job) -> Range | Choice:
    field = f"space.{name}.when"
    when = {}
    for parent, values in space[name].when.items():
        if parent not in space:
            raise InputError(f"{field}: {parent:.80} is not searched, so it cannot decide. {suggest(parent, space)}")
        dimension = space[parent]
        if isinstance(dimension, Range) and not dimension.integer:
            raise InputError(f"{field}: {parent} is a range, so it would never equal a value. Give it choices.")
        models = models_searching(parent, job)
        when[parent] = [_check_value(f"{field}.{parent}", parent, value, models) for value in values]
        if not values or not all(dimension.contains(value) for value in when[parent]):
            raise InputError(f"{field}: {values!r:.80} is not valid. List values that space.{parent} takes.")
    return space[name].model_copy(update={"when": when})
