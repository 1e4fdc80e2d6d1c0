"""Times the baseline's first epoch, from which a job is planned."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from yolotune.domain.errors import JobError
from yolotune.domain.measurements import Epoch
from yolotune.domain.record import Config
from yolotune.training.protocol import Run, Trainer


def time_first_epoch(trainer: Trainer, arguments: Config) -> tuple[float, float]:
    """The seconds that a segment costs beside its epochs, and those of an epoch."""
    epochs: list[Epoch] = []

    def record(epoch: Epoch) -> bool:
        epochs.append(epoch)
        return False

    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        outcome = trainer.train(Run(arguments, seed=0, stop=1, folder=Path(folder)), record)
        seconds = time.perf_counter() - began
    if outcome == "out_of_memory":
        raise JobError(
            f"The baseline ran out of memory at batch={arguments.get('batch')}. Give a smaller batch or imgsz."
        )
    if outcome == "diverged":
        raise JobError("The baseline diverged in its first epoch. Look at the model, and at the settings in train.")
    return seconds - epochs[0].seconds, epochs[0].seconds
