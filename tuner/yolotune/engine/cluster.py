"""Joins a Ray cluster, or starts one inside this process tree."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import DEFAULT, patch

import ray
from joblib import cpu_count
from ray._private.accelerators import NvidiaGPUAcceleratorManager
from ray._private.node import Node
from ray.job_config import JobConfig

from yolotune.domain.errors import InputError, JobError
from yolotune.domain.job import Job
from yolotune.domain.plan import Nodes
from yolotune.engine.embedded import restore_home
from yolotune.engine.hardware import named_gpus
from yolotune.engine.settings import NodeSettings

_OBJECT_STORE_BYTES = 100 * 2**20
"""Checkpoints go through our own store, so Ray's default, a third of the memory, would lie unused."""


def connect(job: Job, address: str | None) -> None:
    gpus = named_gpus(job.train.get("device"))
    if address is None:
        _embed(gpus, wants_gpu=gpus != [] and job.resources.gpus != 0)
        return
    if gpus:
        raise InputError(
            f"device: GPUs {gpus} mean nothing on a cluster, where Ray assigns them. "
            "Remove device, and use resources.max_parallel to take fewer."
        )
    try:
        _init(address)
    except (ConnectionError, ValueError) as error:
        raise JobError(f"The Ray cluster at {address} cannot be joined: {error}") from error


def nodes() -> list[Nodes]:
    """What the autoscaler could provide, where there is one; otherwise what is alive."""
    return reach() or [
        Nodes(n["Resources"].get("CPU", 0), n["Resources"].get("GPU", 0)) for n in ray.nodes() if n["Alive"]
    ]


def reach() -> list[Nodes]:
    return [group for group in NodeSettings().node_groups if group.count > 0]


@contextmanager
def lean_start() -> Iterator[None]:
    """Without the autoscaler, the relay of logs and the dashboard's server, which `ray.init` has no options for.

    Told that the dashboard's libraries are missing, Ray also starts a smaller agent, which gathers no metrics.
    """
    unneeded = dict.fromkeys(["start_monitor", "start_log_monitor", "start_api_server"], DEFAULT)
    with patch.multiple(Node, **unneeded), patch("ray._private.utils.get_dashboard_dependency_error"):
        yield


def _init(address: str, **options: Any) -> None:
    # For any other job, Ray's workers import from our working folder first, where users keep a clone of Ultralytics.
    config = JobConfig(_client_job=True)
    ray.init(address, job_config=config, logging_level=logging.WARNING, log_to_driver=False, **options)


def _embed(gpus: list[int] | None, wants_gpu: bool) -> None:
    visible = NvidiaGPUAcceleratorManager.get_current_process_visible_accelerator_ids()
    found = NvidiaGPUAcceleratorManager.get_current_node_num_accelerators()
    if wants_gpu and not found and visible != [] and any(Path("/dev").glob("nvidia[0-9]*")):
        raise JobError(
            "This machine has an NVIDIA GPU, but its driver does not answer. "
            "See what nvidia-smi says, or use device=cpu to train without it."
        )
    if gpus is not None:
        ids = [str(index) for index in range(found)] if visible is None else visible[:found]
        if missing := [index for index in gpus if index >= len(ids)]:
            fix = f"They are numbered 0 to {len(ids) - 1}." if ids else "Remove device to train on the CPU."
            raise InputError(f"device: there is no GPU {missing[0]}; this machine offers {len(ids)}. {fix}")
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(ids[index] for index in gpus)
    os.environ["HOME"] = tempfile.gettempdir()  # see embedded_environment
    try:
        with lean_start():
            _init(
                "local",
                num_cpus=cpu_count(),  # Ray's own count ignores taskset and Slurm
                include_dashboard=False,
                object_store_memory=_OBJECT_STORE_BYTES,
                _temp_dir=tempfile.gettempdir(),
                _system_config={"enable_metrics_collection": False, "task_events_report_interval_ms": 0},
            )
    finally:
        restore_home()
