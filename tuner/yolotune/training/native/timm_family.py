"""timm classifiers: a head on a pretrained backbone, which is frozen or fine-tuned."""

from copy import deepcopy
from functools import partial
from pathlib import Path

import timm
import torch

from yolotune.domain.dataset import Dataset
from yolotune.domain.job import Job
from yolotune.domain.record import Config
from yolotune.domain.setup import Setup
from yolotune.domain.space import Choice, Range
from yolotune.training.native.backbones import open_backbone
from yolotune.training.native.classification import Classifier, Head, describe_classifier
from yolotune.training.native.learner import Learner, Settings
from yolotune.training.native.networks import build
from yolotune.training.native.pictures import Pictures
from yolotune.training.native.resolution import (
    CLASSIFIER,
    WARPS,
    Dimensions,
    export,
    resolve_native,
    schedule_space,
    sizes_of,
    values_of,
)
from yolotune.training.native.trainer import NativeTrainer

__all__ = ["export", "open_trainer", "resolve"]


def resolve(job: Job, model: str, data: Path, dataset: Dataset) -> Setup:
    """The default space holds nothing that changes a frozen backbone's features, nor `frozen`, which sets the cost."""
    pretrained = bool(job.train.get("pretrained", True))
    for imgsz in sizes_of(job):
        open_backbone(model.partition(":")[2], imgsz, pretrained=pretrained)
    frozen = pretrained and True in values_of("frozen", job, True)
    defaults: Config = CLASSIFIER | {"pretrained": True, "frozen": frozen} | ({"views": 8} if frozen else {})
    lr0 = Range(low=1e-4, high=3e-2, log=True)
    if pretrained and not frozen:
        defaults["lr0"], lr0 = 0.0003, Range(low=1e-5, high=3e-3, log=True)
    space: Dimensions = {
        **schedule_space(job, lr0),
        "batch": Choice(choices=[16, 32, 64] if frozen else [16, 32]),
        "head_units": Choice(choices=[0, 128, 512]),
        "dropout": Range(low=0, high=0.6),
    }
    return resolve_native(job, data, dataset, defaults, space if frozen else space | WARPS, {"timm": timm.__version__})


def open_trainer(setup: Setup, model: str, data: Path, *, gpu: bool, threads: int) -> NativeTrainer:
    return NativeTrainer(partial(_start, model.partition(":")[2]), setup, data, gpu=gpu, threads=threads)


def _start(name: str, settings: Settings, pictures: Pictures, device: torch.device) -> Learner:
    backbone = open_backbone(name, settings["imgsz"], pretrained=settings["pretrained"])
    description = describe_classifier(settings, pictures) | backbone.description
    if settings["frozen"]:
        network = build(description, backbone.module)
        return Head(network, description, pictures, device, settings["views"], backbone.origin)
    return Classifier(build(description, deepcopy(backbone.module)), description, pictures, device)
