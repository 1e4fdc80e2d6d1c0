"""What every worker of a job is told, and the trainer that it opens from that."""

import math
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from yolotune.domain.errors import InputError, JobError
from yolotune.domain.launch import Launch
from yolotune.domain.plan import Placement
from yolotune.domain.setup import Setup
from yolotune.engine.inputs import load_family, open_inputs
from yolotune.store.jobs import StoredJob
from yolotune.training.protocol import Trainer


@dataclass(frozen=True)
class Context:
    store: str
    job_id: str
    launch: Launch
    setup: Setup
    placement: Placement
    family: str


def open_trainer(context: Context, stored: StoredJob, held: ExitStack) -> Trainer:
    """Its inputs stay on this node until `held` closes."""
    setup = context.setup
    if stored.read(Launch) is None:
        raise JobError(
            f"The node {socket.gethostname()} cannot see the store at {context.store}. "
            "Set YOLOTUNE_STORE to an s3:// address, or to a folder that every node mounts."
        )
    family = load_family(context.family)
    inputs = open_inputs(context.launch, stored.store, family, held, setup.dataset.task)
    if inputs.data.dataset.digest != setup.dataset.digest:
        raise JobError("The dataset has changed since the job began. Put it back as it was, or start a new job.")
    gpu, threads = context.placement.gpus > 0, math.ceil(context.placement.cpus)
    with job_faults():
        return family.open_trainer(setup, inputs.model, inputs.data.data, gpu=gpu, threads=threads)


@contextmanager
def job_faults() -> Iterator[None]:
    """Whatever a trainer raises is the job's fault, and not worth a retry."""
    try:
        yield
    except (InputError, JobError):
        raise
    except Exception as error:
        raise JobError(f"{type(error).__name__}: {error}") from error
