"""Resolves and exports a job whose models may be of several families, and which may have further datasets."""

import math
from collections.abc import Mapping
from pathlib import Path

from yolotune.domain.arguments import models_searching
from yolotune.domain.dataset import Dataset
from yolotune.domain.errors import DeadSettingError, InputError, about_further
from yolotune.domain.families import ULTRALYTICS, profile_of, settings_of
from yolotune.domain.job import Job
from yolotune.domain.record import Config
from yolotune.domain.setup import Setup
from yolotune.domain.space import Space
from yolotune.domain.variant import Variant
from yolotune.training.models import Models, load_family
from yolotune.training.protocol import Export

Data = tuple[Path, Dataset]


def resolve_job(job: Job, models: Models, data: Data, further: Mapping[str, Data] | None = None) -> Setup:
    """The job has been checked, with its families imported."""
    setup = _resolve(job, models, *data)
    others = {}
    for name, (path, dataset) in (further or {}).items():
        with about_further(name):
            if dataset.digest == setup.dataset.digest:
                raise InputError("it holds the same pictures and labels as data, so it confirms nothing. Give another.")
            others[name] = _resolve(job, models, path, dataset)
    return setup.model_copy(update={"further": others})


def export_trial(setup: Setup, config: Config, *, model: str, data: str) -> Export:
    """`model` is the job's own."""
    if setup.members:
        model = str(config.get("model", setup.baseline["model"]))
        setup, config = setup.members[model], without_model(config)
    return load_family(model).export(setup, config, model=model, data=data)


def without_model(settings: Config) -> Config:
    return {name: value for name, value in settings.items() if name != "model"}


def _resolve(job: Job, models: Models, data: Path, dataset: Dataset) -> Setup:
    names = list(dict.fromkeys([models.own, *job.searched_models]))
    for name in names:
        if dataset.task not in (tasks := profile_of(name).tasks):
            raise InputError(
                f"model: {name} is for {' or '.join(tasks)}, but the labels are for {dataset.task}. "
                f"Give a {dataset.task} model."
            )
    if job.train.get("task", dataset.task) != dataset.task:
        raise InputError(
            f"train.task: {job.train['task']} is not what the model and labels are for, {dataset.task}. Remove it."
        )
    # Ultralytics' models share one trainer, and with it their decoded pictures.
    if not job.searched_models or all(profile_of(name) is ULTRALYTICS for name in names):
        return load_family(models.own).resolve(job, models.source(models.own), data, dataset)
    members: dict[str, Setup] = {}
    has_ultralytics = any(profile_of(name) is ULTRALYTICS for name in names)
    for name in names:
        alone = _alone(job, name)
        if has_ultralytics and "scoring" in settings_of(name):  # or two definitions of mAP would be compared
            alone = alone.model_copy(update={"train": alone.train | {"scoring": "ultralytics"}})
        if members and job.objective is None:
            alone = alone.model_copy(update={"objective": members[models.own].objective.weights})
        try:
            member = load_family(name).resolve(alone, models.source(name), data, dataset)
        except DeadSettingError as dead:
            raise type(dead)(dead.name, dead.reason, name) from None
        members[name] = member.model_copy(update={"variants": member.variants or [Variant(settings={})]})
    return _joined(job, models.own, members)


def _alone(job: Job, model: str) -> Job:
    """The part of the job that concerns one model."""
    space = {
        name: dimension.model_copy(update={"when": {key: v for key, v in dimension.when.items() if key != "model"}})
        for name, dimension in (job.space or {}).items()
        if name != "model" and (name == "imgsz" or model in models_searching(name, job))
    }
    limits = ({job.pareto: math.inf} if job.pareto else {}) | job.limits  # one model has no front, but is measured
    return job.model_copy(
        update={"model": model, "space": space or None, "limits": limits, "pareto": None, "warm_start": []}
    )


def _joined(job: Job, own: str, members: dict[str, Setup]) -> Setup:
    assert job.space
    first = members[own]
    return first.model_copy(
        update={
            "pretrained": all(member.pretrained for member in members.values()),
            "space": Space(dimensions=job.space, priors=_priors(job, members)),
            "baseline": {"model": own} | first.baseline,
            "notes": list(dict.fromkeys(note for member in members.values() for note in member.notes)),
            "versions": {name: version for member in members.values() for name, version in member.versions.items()},
            "variants": [
                Variant(settings={"model": name} | variant.settings)
                for name, member in members.items()
                for variant in member.variants
            ],
            "members": members,
        }
    )


def _priors(job: Job, members: dict[str, Setup]) -> list[Config]:
    """Each model at its own family's defaults, as far as the space holds them."""
    assert job.space
    contest = job.space["model"]
    priors = []
    for model in sorted(job.searched_models, key=lambda name: name != contest.prior):
        member, prior = members[model], Config()
        known = member.space.priors[0] if member.space.priors and _alone(job, model).space else {}
        for name, dimension in job.space.items():
            if dimension.is_active(prior) and (name == "model" or name in known):
                prior[name] = model if name == "model" else known[name]
        priors.append(prior)
    return priors
