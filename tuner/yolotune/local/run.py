"""From a job to its result files."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import yaml

from yolotune.domain.errors import InputError
from yolotune.domain.families import check_installed
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.launch import Launch
from yolotune.domain.request import file_behind
from yolotune.domain.result import Result
from yolotune.domain.status import Status
from yolotune.local.child import run_driver
from yolotune.local.folder import STATE, claimed, open_job
from yolotune.local.sending import check_answers, launch_on_cluster
from yolotune.report import files
from yolotune.search.recipes import check_recipe
from yolotune.settings import Settings
from yolotune.store.jobs import StoredJob

Show = Callable[[Status], None]


def run_job(job: Job, out: Path, show: Show, extend: bool = False) -> Result:
    """Starts the job in `out`, or continues it there."""
    _check(job)
    if job.webhook:
        raise InputError("webhook: only the service sends one. Remove it, or use yolotune submit.")
    job = _with_absolute_paths(job)
    for data in (job.data, *job.further_data.values()):
        if out.resolve().is_relative_to(data):
            raise InputError(
                f"--out: {out} lies inside the dataset's folder, {data}, where the results would be read as part of "
                "the dataset. Give an --out elsewhere."
            )
    with claimed(out) as (stored, lock):
        if history := stored.journal().read():
            _check_continues(history, job, extend)
        try:
            _drive(job, stored, lock, out, show)
        except (KeyboardInterrupt, RuntimeError):
            if history := stored.journal().read():
                write_report(history, out)
            raise
        for name in [entry.key.removeprefix(f"{stored.artifacts}/") for entry in stored.store.list(stored.artifacts)]:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            stored.store.download(f"{stored.artifacts}/{name}", out / name)
        for entry in list(stored.store.list(f"{stored.folder}/inputs")):  # each run on a cluster sends them anew
            stored.store.delete(entry.key)
        point_settings_at_data(job, out)
    return Result.model_validate_json((out / files.RESULT).read_bytes())


def dry_run(job: Job, show: Show) -> Status:
    """Plans the job from one timed epoch, and keeps nothing."""
    _check(job)
    with tempfile.TemporaryDirectory() as folder, claimed(Path(folder)) as (stored, lock):
        return _drive(_with_absolute_paths(job), stored, lock, Path(folder), show, "--dry-run")


def write_report(history: History, out: Path) -> None:
    for name, content in files.report_files(history, stored=open_job(out)).items():
        (out / name).write_bytes(content)


def _check(job: Job) -> None:
    for model in job.models:
        check_installed("model" if model == job.model else "space.model", model)
    check_recipe(job)


def _with_absolute_paths(job: Job) -> Job:
    """Workers, and whoever repeats the winner, have other working folders."""
    further = {name: _absolute(source) for name, source in job.further_data.items()}
    paths = {"data": _absolute(job.data), "model": job.model and _absolute(job.model), "further_data": further}
    job = job.model_copy(update=paths)
    return job.with_models({name: _absolute(name) for name in job.searched_models})


def _absolute(name: str) -> str:
    """A link to a file is not followed: a model's name tells its kind and scale, and a dataset lies around its YAML."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises on an unknown user)
    if not file_behind(path):
        return name
    return str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)


def _check_continues(history: History, job: Job, extend: bool) -> None:
    history.check_same_job(job)
    if history.plan is None or history.plan.budget == job.budget:
        return
    was = history.job.model_copy(update={"budget": history.plan.budget})
    if not job.has_more_budget_than(was):
        raise history.different_job(f"its budget is {was.budget}, which can only be raised, in the same unit")
    if not extend:
        raise InputError(
            f"This folder holds a job with a budget of {was.budget}, not {job.budget}. "
            "Add --extend to give it the larger budget, or use another --out for a new job."
        )


def _drive(job: Job, stored: StoredJob, lock: int, out: Path, show: Show, *options: str) -> Status:
    if address := Settings().ray_address:
        check_answers(address)
        show(Status(activity="sending the dataset to the store"))
        stored.write(launch_on_cluster(job, stored))
        options += ("--ray-address", address)
    else:
        stored.write(Launch(job=job))
    return run_driver(stored, options, lock, out / STATE / "driver.log", show)


def point_settings_at_data(job: Job, out: Path) -> None:
    """Where stock Ultralytics would read the user's dataset otherwise than we did, it gets our copy."""
    from yolotune.data.prepare import prepare

    settings = yaml.safe_load((out / files.SETTINGS).read_bytes())
    task = settings["task"]
    data = prepare(job.data, task=task, imgsz=job.imgsz, seed=job.seed, cache=Settings().cache, group_by=job.group_by)
    try:
        settings["data"] = str(data.stock or data.export(out / "dataset"))
    except InputError:  # the user keeps something under that name, often the dataset itself
        settings["data"] = str(data.export(out / f"dataset-{data.dataset.digest[:8]}"))
    model = settings.get("model", "")
    if model.startswith(f"{files.REPEAT}/"):
        settings["model"] = str(out.resolve() / model)
    elif job.model and Path(model).name == Path(job.model).name and model not in job.searched_models:
        settings["model"] = job.model  # it may have moved since the job ended
    (out / files.SETTINGS).write_bytes(files.settings_yaml(settings))
