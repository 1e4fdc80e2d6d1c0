"""From a job to its result files."""

import os
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path

import yaml

from yolotune.domain.digest import file_digest
from yolotune.domain.errors import InputError
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.launch import Launch
from yolotune.domain.request import file_behind
from yolotune.domain.result import Result
from yolotune.domain.status import Status
from yolotune.local.child import run_driver
from yolotune.local.folder import STATE, claimed, open_job
from yolotune.report import files
from yolotune.search.recipes import check_recipe
from yolotune.settings import Settings
from yolotune.store.jobs import StoredJob

Show = Callable[[Status], None]


def run_job(job: Job, out: Path, show: Show, extend: bool = False) -> Result:
    """Starts the job in `out`, or continues it there."""
    check_recipe(job)
    if job.webhook:
        raise InputError("webhook: only the service sends one. Remove it, or use yolotune submit.")
    job = _with_absolute_paths(job)
    if out.resolve().is_relative_to(job.data):
        raise InputError(
            f"--out: {out} lies inside the dataset's folder, {job.data}, where the results would be read as part of "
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
            (out / name).parent.mkdir(exist_ok=True)
            stored.store.download(f"{stored.artifacts}/{name}", out / name)
        for entry in list(stored.store.list(f"{stored.folder}/inputs")):  # each run on a cluster sends them anew
            stored.store.delete(entry.key)
        point_settings_at_data(job, out)
    return Result.model_validate_json((out / files.RESULT).read_bytes())


def dry_run(job: Job, show: Show) -> Status:
    """Plans the job from one timed epoch, and keeps nothing."""
    check_recipe(job)
    with tempfile.TemporaryDirectory() as folder, claimed(Path(folder)) as (stored, lock):
        return _drive(_with_absolute_paths(job), stored, lock, Path(folder), show, "--dry-run")


def write_report(history: History, out: Path) -> None:
    for name, content in files.report_files(history, stored=open_job(out)).items():
        (out / name).write_bytes(content)


def _with_absolute_paths(job: Job) -> Job:
    """Workers, and whoever repeats the winner, have other working folders."""
    job = job.model_copy(update={"data": _absolute(job.data), "model": job.model and _absolute(job.model)})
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
        _check_answers(address)
        show(Status(activity="sending the dataset to the store"))
        stored.write(_launch_on_cluster(job, stored))
        options += ("--ray-address", address)
    else:
        stored.write(Launch(job=job))
    return run_driver(stored, options, lock, out / STATE / "driver.log", show)


def _check_answers(address: str) -> None:
    """Ray itself would keep trying for many minutes, in silence."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "/" in address or not (host and port.isdecimal() and int(port) < 2**16):
        raise InputError(
            f"YOLOTUNE_RAY_ADDRESS: {address!r} is not valid. Give the head's HOST:PORT, as `ray start` prints it, "
            "and run this on one of the cluster's nodes."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise InputError(
            f"YOLOTUNE_RAY_ADDRESS: nothing answers at {address} ({error}). Start the cluster, or unset it to run here."
        ) from None


def _launch_on_cluster(job: Job, stored: StoredJob) -> Launch:
    """Its nodes need not share our disk."""
    from yolotune.data.archive import pack

    def send(path: Path, name: str) -> str:
        key = f"{stored.folder}/inputs/{file_digest(path)}/{name}"
        if not stored.store.exists(key):
            stored.store.upload(key, path)
        return key

    if local := [name for name in job.searched_models if name != job.model and file_behind(name)]:
        raise InputError(
            f"space.model: {local[0]} is a file here, and only the job's own model is sent to a cluster. "
            "Give names that Ultralytics publishes, such as yolo11s.pt."
        )
    cache = Settings().cache
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        pack(job.data, Path(folder, "dataset.tar"), cache=cache)
        data_key = send(Path(folder, "dataset.tar"), "dataset.tar")
    model_key = None
    if job.model and (model := file_behind(job.model)) and model.is_file():
        model_key = send(model, Path(job.model).name)
    return Launch(job=job, data_key=data_key, model_key=model_key)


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
    if job.model and settings["model"] not in job.searched_models:
        settings["model"] = job.model  # it may have moved since the job ended
    (out / files.SETTINGS).write_bytes(files.settings_yaml(settings))
