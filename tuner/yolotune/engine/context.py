"""What every worker of a job is told, and the trainer that it opens from that."""

import math
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from yolotune.domain.errors import InputError, JobError
from yolotune.domain.launch import Launch
from yolotune.domain.plan import Placement
from yolotune.domain.setup import Setup
from yolotune.engine.inputs import Inputs
from yolotune.store.jobs import StoredJob
from yolotune.store.protocol import StoreError
from yolotune.training.mixed import open_job_trainer
from yolotune.training.protocol import Trainer


@dataclass(frozen=True)
class Context:
    store: str
    job_id: str
    launch: Launch
    """Its job holds whatever the recipe filled in."""
    setup: Setup
    placement: Placement


def open_trainer(context: Context, stored: StoredJob, held: ExitStack) -> Trainer:
    """Its inputs stay on this node until `held` closes."""
    setup = context.setup
    if stored.read(Launch) is None:
        raise JobError(
            f"The node {socket.gethostname()} cannot see the store at {context.store}. "
            "Set YOLOTUNE_STORE to an s3:// address, or to a folder that every node mounts."
        )
    inputs, task = Inputs(context.launch, stored.store, held), setup.dataset.task

    def data_of(further: str | None) -> Path:
        prepared = inputs.data(task, further)
        if prepared.dataset.digest != (setup.further[further] if further else setup).dataset.digest:
            raise JobError("The dataset has changed since the job began. Put it back as it was, or start a new job.")
        return prepared.data

    data_of(None)  # out here, a fault of the node's own, such as a full disk, is worth a retry
    models = inputs.models(context.launch.job, task)
    gpu, threads = context.placement.gpus > 0, math.ceil(context.placement.cpus)
    with job_faults():
        return open_job_trainer(setup, models, data_of, gpu=gpu, threads=threads)


@contextmanager
def job_faults() -> Iterator[None]:
    """Whatever a trainer raises is the job's fault, and not worth a retry."""
    try:
        yield
    except (InputError, JobError, StoreError):  # a further dataset is fetched when a trial first needs it
        raise
    except Exception as error:
        raise JobError(f"{type(error).__name__}: {error}") from error
