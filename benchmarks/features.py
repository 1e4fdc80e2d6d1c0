"""Trials of a head on a frozen backbone: with features shared between them, and with features computed every epoch.

    python -m benchmarks.features FLOWERS [--model timm:resnet18] [--imgsz 64] [--epochs 10] [--trials 20]

Both sides train the same settings, drawn from the default space, on one core, and each starts with no features and
with its backbone unread. The side that recomputes still keeps the validation pictures' features. With --views, the same
trials are trained instead on each of those numbers of views, and without augmentation, to show what a fixed set costs.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from yolotune.data.prepare import Prepared, prepare
from yolotune.domain.job import Job
from yolotune.domain.measurements import Epoch
from yolotune.domain.record import Config
from yolotune.domain.setup import Setup
from yolotune.settings import Settings
from yolotune.training.native import timm_family
from yolotune.training.protocol import Run

PLAIN: Config = dict.fromkeys(["degrees", "translate", "scale", "shear", "fliplr"], 0.0)


@contextmanager
def cold_cache() -> Iterator[Path]:
    """Holds the weights and nothing else."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "models").symlink_to(Settings().cache.absolute() / "models")
        with patch.dict(os.environ, YOLOTUNE_CACHE=folder):
            yield Path(folder)


def run_trials(model: str, setup: Setup, data: Prepared, configs: list[Config], folder: Path) -> np.ndarray:
    """For each trial, its best validation accuracy and its lowest validation loss."""
    trainer = timm_family.open_trainer(setup, model, data.data, gpu=False, threads=1)
    results = []
    for seed, config in enumerate(configs):
        epochs: list[Epoch] = []
        run = Run(setup.arguments(config), seed, setup.epochs, folder)
        outcome = trainer.train(run, lambda epoch, epochs=epochs: epochs.append(epoch) is None)
        assert outcome == "completed", (outcome, config)
        results.append([max(epoch.metrics["top1"] for epoch in epochs), min(epoch.val_loss for epoch in epochs)])
    return np.array(results)


def show(name: str, results: np.ndarray, reference: np.ndarray) -> None:
    (top1, loss), errors = results.mean(axis=0), (results - reference).std(axis=0, ddof=1) / len(results) ** 0.5
    print(f"{name:>16}: top1 {top1:.3f} (+-{errors[0]:.3f}), loss {loss:.3f} (+-{errors[1]:.3f})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--model", default="timm:resnet18")
    parser.add_argument("--imgsz", type=int, default=64)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--views", type=int, nargs="+", help="The first is what the others are compared with.")
    given = parser.parse_args()

    data = prepare(given.data, task="classify", imgsz=given.imgsz, seed=0, cache=Settings().cache)
    job = Job(data=given.data, model=given.model, imgsz=given.imgsz, epochs=given.epochs)
    setup = timm_family.resolve(job, given.model, data.data, data.dataset)
    points = np.random.default_rng(0).random((given.trials, len(setup.space.dimensions)))
    configs = [setup.space.decode(point) for point in points]

    def trials(change: Config, folder: Path) -> np.ndarray:
        return run_trials(given.model, setup, data, [config | change for config in configs], folder)

    print({split: size.images for split, size in data.dataset.splits.items()}, "pictures")
    print("Means over the trials, each with the standard error of its paired difference from the first row.")
    with cold_cache() as folder:  # torch's lazy imports would be charged to whichever side came first
        run_trials(given.model, setup.model_copy(update={"epochs": 1}), data, [{}], folder)
    if given.views:
        with cold_cache() as folder:
            sides = {f"{views} views": trials({"views": views}, folder) for views in given.views}
            sides["no augmentation"] = trials(PLAIN, folder)
    else:
        sides, seconds = {}, {}
        for name, change in {"shared": {}, "recomputed": {"views": 0}}.items():
            with cold_cache() as folder:
                began = time.process_time()
                sides[name] = trials(change, folder)
                seconds[name] = time.process_time() - began
            print(f"{name:>16}: {seconds[name]:.1f} s of CPU", flush=True)
        print(f"Sharing is {seconds['recomputed'] / seconds['shared']:.1f}x as fast.")
    for name, results in sides.items():
        show(name, results, next(iter(sides.values())))


if __name__ == "__main__":
    main()
