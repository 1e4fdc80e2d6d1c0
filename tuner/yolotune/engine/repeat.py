"""Trains once with exported settings, for the families whose library has no command of its own."""

import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from yolotune.domain.arguments import check_arguments
from yolotune.domain.errors import InputError, JobError
from yolotune.domain.job import Job
from yolotune.domain.launch import Launch
from yolotune.domain.measurements import Epoch
from yolotune.domain.space import Choice
from yolotune.engine.creation import resolve
from yolotune.engine.inputs import Inputs
from yolotune.store.folder import FolderStore
from yolotune.training.models import has_gpu, load_family
from yolotune.training.protocol import WEIGHTS, Run


def train_once(job: Job, out: Path, on_epoch: Callable[[Epoch], None]) -> Path:
    """Returns the weights of the best epoch, which it leaves in `out`."""
    given = job.model_dump(exclude_defaults=True).keys()
    if extra := sorted(given - {"data", "model", "epochs", "imgsz", "objective", "train", "seed", "group_by"}):
        raise InputError(f"{extra[0]}: one training has no use for it. Remove it, or tune with yolotune run.")
    if str(device := job.train.get("device", "cuda")).lower() not in ("cpu", "cuda"):
        raise InputError(f"device: {device!r:.40} is not valid. Give cpu, or choose a GPU with CUDA_VISIBLE_DEVICES.")
    if (weights := out / WEIGHTS).exists():
        raise InputError(f"--out: {out} already holds {WEIGHTS}, which this would overwrite. Use another folder.")
    for model in job.models:
        load_family(model)
    # A family wants something to search, and the settings may fix all that it has.
    job = check_arguments(job).model_copy(update={"space": {"imgsz": Choice(choices=[job.imgsz])}})
    with ExitStack() as held:
        folder = Path(held.enter_context(TemporaryDirectory()))
        inputs = Inputs(Launch(job=job), FolderStore(folder), held)
        setup = resolve(job, inputs, task := inputs.task())
        try:
            out.mkdir(parents=True, exist_ok=True)
            held.enter_context(TemporaryDirectory(dir=out))  # so that no training is lost to it
        except OSError as error:
            raise InputError(f"--out: {out} cannot be written to ({error.strerror}). Use another folder.") from None
        models, gpu = inputs.models(job, task), str(device).lower() != "cpu" and has_gpu()
        if gpu:  # a trainer takes every GPU that torch counts, and several would not repeat a training on one
            os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
        threads = int(os.environ.get("OMP_NUM_THREADS") or min(8, os.cpu_count() or 1))
        source, data = models.source(models.own), inputs.data(task).data
        trainer = load_family(models.own).open_trainer(setup, source, data, gpu=gpu, threads=threads)

        def goes_on(epoch: Epoch) -> bool:
            on_epoch(epoch)
            return True

        run = Run(setup.arguments(setup.baseline), job.seed, setup.epochs, folder, keep_weights=True)
        if (outcome := trainer.train(run, goes_on)) != "completed":
            raise JobError(f"The training {'diverged' if outcome == 'diverged' else 'ran out of memory'}.")
        shutil.move(folder / WEIGHTS, weights)
    return weights
