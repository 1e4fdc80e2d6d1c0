"""What is settled before a job's first trial, and the check that a job which continues is still that job."""

from yolotune.domain.arguments import check_arguments, models_searching
from yolotune.domain.errors import DeadSettingError, InputError
from yolotune.domain.events import JobCreated
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.record import Task
from yolotune.domain.setup import Setup
from yolotune.engine.inputs import Inputs
from yolotune.search.recipes import check_recipe, tailored
from yolotune.training.mixing import resolve_job
from yolotune.training.models import load_family


def create_job(asked: Job, inputs: Inputs) -> JobCreated:
    for model in asked.models:
        load_family(model)  # a user's trainer has no settings to be checked against until then
    job = check_arguments(asked)
    check_recipe(job)
    task = inputs.task()
    job, notes = tailored(job, task), []
    while True:
        try:
            setup = resolve(job, inputs, task)
            break
        except DeadSettingError as dead:
            if dead.name in (asked.space or {}):
                raise
            job = _without(job, dead.name, dead.model)
            notes.append(f"{dead.name} is not searched{f' for {dead.model}' if dead.model else ''}: {dead.reason}.")
    models = inputs.models(job, task)
    digest, name = models.identity(models.own)
    return JobCreated(
        job=job,
        asked=None if job == asked else asked,
        setup=setup.model_copy(update={"notes": [*setup.notes, *notes]}),
        model_digest=digest,
        model_name=name,
        other_digests={other: models.identity(other)[0] for other in job.searched_models if other != models.own},
    )


def resolve(job: Job, inputs: Inputs, task: Task) -> Setup:
    own, *further = (inputs.data(task, name) for name in (None, *job.further_data))
    named = {name: (each.data, each.dataset) for name, each in zip(job.further_data, further, strict=True)}
    return resolve_job(job, inputs.models(job, task), (own.data, own.dataset), named)


def current_job(asked: Job, created: JobCreated) -> Job:
    """Today's paths, budget and resources, with whatever the recipe filled in when the job began."""
    first, completed = created.asked or created.job, created.job
    filled = {name: value for name, value in completed if value != getattr(first, name)}
    if asked.model:
        filled.pop("model", None)
    train = {name: value for name, value in completed.train.items() if name != "device"}
    return asked.model_copy(update=filled | {"train": asked.train | train})


def check_unchanged(asked: Job, history: History, inputs: Inputs) -> None:
    history.check_same_job(asked)
    created, setup = history.created, history.setup
    for model in history.job.models:
        load_family(model)  # a recipe asks for a user's trainer's settings, and must get the same answer again
    models = inputs.models(current_job(asked, created), task := setup.dataset.task)
    if models.identity(models.own) != (created.model_digest, created.model_name):
        raise history.different_job(f"its model was another file than {models.own}")
    for name, was in created.other_digests.items():
        if models.identity(name)[0] != was:
            raise history.different_job(f"{name}, in space.model, has changed since it began")
    for further, each in ({None: setup} | setup.further).items():
        if inputs.data(task, further).dataset.digest != each.dataset.digest:
            source = asked.further_data[further] if further else asked.data
            raise history.different_job(f"its pictures or labels differ from those now in {source}")


def _without(job: Job, name: str, model: str | None) -> Job:
    """Less one of the recipe's dimensions, for that model or for all, and less those that hang on it."""
    space = dict(job.space or {})
    if model and (others := [other for other in models_searching(name, job) if other != model]):
        space[name] = space[name].model_copy(update={"when": space[name].when | {"model": others}})
    else:
        del space[name]
    for later in list(space):  # a dimension follows those that its condition names
        if not space[later].when.keys() <= space.keys():
            del space[later]
    if not space:
        raise InputError(f"recipe: nothing that {job.recipe} searches would change a trial of this job. Give a space.")
    return job.model_copy(update={"space": space})
