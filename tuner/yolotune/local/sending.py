"""Sends a job's inputs to an existing Ray cluster, whose nodes need not share our disk."""

import socket
import tempfile
from pathlib import Path

from yolotune.domain.digest import file_digest
from yolotune.domain.errors import InputError, about_further
from yolotune.domain.job import Job
from yolotune.domain.launch import Launch
from yolotune.domain.request import file_behind
from yolotune.settings import Settings
from yolotune.store.jobs import StoredJob


def check_answers(address: str) -> None:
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


def launch_on_cluster(job: Job, stored: StoredJob) -> Launch:
    from yolotune.data.archive import pack

    def send(path: Path, name: str) -> str:
        key = f"{stored.folder}/inputs/{file_digest(path)}/{name}"
        if not stored.store.exists(key):
            stored.store.upload(key, path)
        return key

    def send_data(source: str) -> str:
        cache = Settings().cache
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            pack(source, Path(folder, "dataset.tar"), cache=cache)
            return send(Path(folder, "dataset.tar"), "dataset.tar")

    if local := [name for name in job.searched_models if name != job.model and file_behind(name)]:
        raise InputError(
            f"space.model: {local[0]} is a file here, and only the job's own model is sent to a cluster. "
            "Give published names, such as yolo11s.pt or timm:resnet18."
        )
    data_key, further_keys = send_data(job.data), {}
    for name, source in job.further_data.items():
        with about_further(name):
            further_keys[name] = send_data(source)
    model_key = None
    if job.model and (model := file_behind(job.model)) and model.is_file():
        model_key = send(model, Path(job.model).name)
    return Launch(job=job, data_key=data_key, model_key=model_key, further_keys=further_keys)
