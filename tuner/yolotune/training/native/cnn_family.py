"""A plain CNN from scratch, whose architecture is searched.

Its genes are those of "Optimization of Hyperparameters in Object Detection Models Based on Fractal Loss Function".
"""

from pathlib import Path

import torch

from yolotune.domain.dataset import Dataset
from yolotune.domain.job import Job
from yolotune.domain.record import Config
from yolotune.domain.setup import Setup
from yolotune.domain.space import Choice, Range
from yolotune.training.native.classification import Classifier, describe_classifier
from yolotune.training.native.learner import Learner, Settings
from yolotune.training.native.networks import build
from yolotune.training.native.pictures import Pictures
from yolotune.training.native.resolution import CLASSIFIER, Dimensions, export, resolve_native, schedule_space
from yolotune.training.native.trainer import NativeTrainer

__all__ = ["export", "open_trainer", "resolve"]

_ARCHITECTURE: Config = {"layers": 4, "kernels": 16, "kernel_size": 3, "activation": "relu"}


def resolve(job: Job, model: str, data: Path, dataset: Dataset) -> Setup:
    space: Dimensions = {
        **schedule_space(job, Range(low=2e-4, high=2e-2, log=True)),
        "batch": Choice(choices=[8, 16, 32]),
        "dropout": Range(low=0, high=0.5),
        "layers": Range(low=2, high=6, integer=True),
        "kernels": Range(low=8, high=32, log=True, integer=True),
        "kernel_size": Choice(choices=[3, 5]),
        "activation": Choice(choices=["relu", "leaky_relu", "silu", "mish"]),
    }
    return resolve_native(job, data, dataset, CLASSIFIER | _ARCHITECTURE | {"pretrained": False}, space, {})


def open_trainer(setup: Setup, model: str, data: Path, *, gpu: bool, threads: int) -> NativeTrainer:
    return NativeTrainer(_start, setup, data, gpu=gpu, threads=threads)


def _start(settings: Settings, pictures: Pictures, device: torch.device) -> Learner:
    description = describe_classifier(settings, pictures) | {name: settings[name] for name in _ARCHITECTURE}
    description |= {"mean": [0.5] * 3, "std": [0.25] * 3}
    return Classifier(build(description), description, pictures, device)
