"""Small jobs, trained by us and by stock Ultralytics."""

from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import torch

from yolotune.domain.dataset import Dataset, SplitSize
from yolotune.domain.job import Job
from yolotune.training.protocol import WEIGHTS, Run
from yolotune.training.ultralytics import family

# isort: split
import ultralytics

CHECKOUT = Path(__file__).parents[3]
TASKS = ["detect", "segment", "pose", "obb", "classify"]
CLASSES = ["disc", "square", "triangle"]
SIZES = {"train": 20, "val": 9, "test": 6}


@dataclass(frozen=True)
class Case:
    task: str
    model: Path
    data: Path

    def resolve(self, *, images=SIZES["train"], val_objects=(3, 3, 3), **job):
        dataset = Dataset(
            digest="0",
            task=self.task,
            classes=CLASSES,
            splits={split: SplitSize(images=n, objects=n) for split, n in (SIZES | {"train": images}).items()},
            val_objects=list(val_objects),
        )
        return family.resolve(Job(**{"data": "d", "epochs": 4, "imgsz": 64} | job), self.model, self.data, dataset)

    def open(self, setup, gpu=False):
        return family.open_trainer(setup, self.model, self.data, gpu=gpu, threads=1)

    def train_stock(self, folder, before=None, **arguments):
        """The stock trainer after its run, with each epoch's validation results in `epochs_seen`."""
        model = (ultralytics.RTDETR if "rtdetr" in self.model.stem else ultralytics.YOLO)(
            str(self.model)
        )  # as `yolo` does
        seen = []
        model.add_callback("on_model_save", lambda trainer: seen.append(trainer.metrics | {"fitness": trainer.fitness}))
        if before:
            model.add_callback("on_train_start", before)
        with (
            patch("ultralytics.data.utils.check_font"),  # a download
            patch("ultralytics.utils.callbacks.add_integration_callbacks"),
            patch("ultralytics.utils.torch_utils.NUM_THREADS", 1),
            patch("gc.collect"),
        ):
            model.train(data=str(self.data), imgsz=64, device="cpu", plots=False, project=str(folder), **arguments)
        model.trainer.epochs_seen = seen
        return model.trainer


def train(trainer, arguments, folder, *, stops, seed=1):
    """Trains to each of `stops` in turn. Gives the outcomes, and the epochs less their timings."""
    epochs = []

    def record(epoch):
        epochs.append(epoch.model_copy(update={"seconds": 0.0}))
        return True

    outcomes = [trainer.train(Run(arguments, seed, stop, folder, keep_weights=True), record) for stop in stops]
    return outcomes, epochs


def best_weights(folder):
    return torch.load(folder / WEIGHTS, weights_only=False)["model"].state_dict()


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)
