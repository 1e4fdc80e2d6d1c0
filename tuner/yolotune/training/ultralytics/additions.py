"""The settings that stock Ultralytics lacks, as a class to go in front of any of its trainers.

Trials use it, and so does the script that repeats a winner.
"""

import math
from collections.abc import Mapping
from functools import cache, partial
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torchvision import transforms
from torchvision.transforms import v2
from ultralytics.engine.trainer import BaseTrainer
from ultralytics.models import yolo
from ultralytics.models.rtdetr.train import RTDETRTrainer
from ultralytics.models.utils import loss as detr_loss
from ultralytics.nn.tasks import yaml_model_load
from ultralytics.utils import loss as yolo_loss
from ultralytics.utils.metrics import bbox_iou
from ultralytics.utils.torch_utils import unwrap_model

from yolotune.domain.plateau import SETTINGS, Plateau, watched_loss
from yolotune.training.ultralytics.architecture import changed

ADDED = ("activation", "neck", "box_loss", "pad", *SETTINGS)
DIGITS = 5  # as stock rounds what it reports, so that ties pick the same best epoch

_GAIN_OF_TERM = {"seg": "box", "sem": "box", "l1": "dfl"}  # the other terms are named for their gains
_PENALTIES = {"iou": {}, "giou": {"GIoU": True}, "diou": {"DIoU": True}, "ciou": {"CIoU": True}}
_STOCK_TRAINERS = {
    "detect": yolo.detect.DetectionTrainer,
    "segment": yolo.segment.SegmentationTrainer,
    "pose": yolo.pose.PoseTrainer,
    "obb": yolo.obb.OBBTrainer,
    "classify": yolo.classify.ClassificationTrainer,
}


@cache
def in_front(ours: type, task: str, head: str) -> type:
    """Our class in front of the stock trainer for a model with this last layer."""
    return type(ours.__name__, (ours, RTDETRTrainer if head == "RTDETRDecoder" else _STOCK_TRAINERS[task]), {})


class Additions(BaseTrainer):  # type: ignore[misc]
    def __init__(self, overrides: dict[str, Any], **options: Any):
        self.added = {name: value for name, value in overrides.items() if name in ADDED}
        self.plateau = Plateau.of(self.added)
        self.losses: list[float | None] = []
        """What the plateau rules watch, for each epoch so far."""
        super().__init__(overrides={name: value for name, value in overrides.items() if name not in ADDED}, **options)

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> Any:
        architecture = changed(cfg if isinstance(cfg, dict) else yaml_model_load(cfg), self.added)
        return super().get_model(cfg=architecture, weights=weights, verbose=verbose)

    def build_dataset(self, img_path: str, mode: Any = "train", batch: int | None = None) -> Any:
        dataset = super().build_dataset(img_path, mode, batch)
        if self.added.get("pad"):
            pad(dataset, self.args.imgsz, self.args if mode == "train" else None)
        return dataset

    def train(self) -> None:
        overlap = partial(_overlap, self.added["box_loss"]) if "box_loss" in self.added else bbox_iou
        with patch.object(yolo_loss, "bbox_iou", overlap), patch.object(detr_loss, "bbox_iou", overlap):
            super().train()

    def _setup_scheduler(self) -> None:
        super()._setup_scheduler()
        scheduled = self.lf  # type: ignore[has-type]
        self.lf = lambda epoch: scheduled(epoch) * self.plateau.lr_scale(self.losses)  # the warm-up reads it too
        self.scheduler.lr_lambdas = [self.lf] * len(self.optimizer.param_groups)

    def validate(self) -> Any:
        metrics, fitness = super().validate()
        terms = {name.removeprefix("val/"): value for name, value in metrics.items() if name.startswith("val/")}
        self.watch(SimpleNamespace(train_loss=self.without_gains(self.tloss), val_loss=self.without_gains(terms)))
        return metrics, fitness

    def watch(self, epoch: Any) -> None:
        self.losses.append(watched_loss(epoch))
        self.stop |= self.plateau.should_stop(self.losses)

    def without_gains(self, terms: Mapping[str, Any]) -> float | None:
        """The sum of the loss terms. RT-DETR's gains are not settings, and stay in."""
        has_gains = not isinstance(unwrap_model(self.model).criterion, detr_loss.DETRLoss)
        total = 0.0
        for name, value in terms.items():
            term = name.removesuffix("_loss")
            gain = getattr(self.args, _GAIN_OF_TERM.get(term, term), 1.0) if has_gains else 1.0
            total += round(float(value), DIGITS) / gain if gain else 0.0
        return round(total, DIGITS) if math.isfinite(total) else None


def _overlap(box_loss: str, first: torch.Tensor, second: torch.Tensor, xywh: bool = True, **penalty: bool) -> Any:
    """Validation keeps the model's own box loss, so that trials' losses can be compared.

    A call without a penalty is RT-DETR's, for the targets of its class loss.
    """
    return bbox_iou(first, second, xywh, **_PENALTIES[box_loss] if penalty and torch.is_grad_enabled() else penalty)


def pad(dataset: Any, imgsz: int, augmentation: Any = None) -> None:
    """Has a classifier see the whole picture, on a black square. An affine warp takes the random crop's place.

    The weights carry validation's steps, for prediction, so they are all torchvision's.
    """
    steps = dataset.torch_transforms.transforms
    square = transforms.Compose([v2.Resize(None, max_size=imgsz), transforms.CenterCrop(imgsz)])  # the crop pads
    if augmentation is None:
        dataset.torch_transforms = transforms.Compose([square, *steps[2:]])
        return
    warp = transforms.RandomAffine(
        degrees=abs(augmentation.degrees),
        translate=(augmentation.translate, augmentation.translate),
        scale=(max(1 - augmentation.scale, 0.01), 1 + augmentation.scale),
        shear=[sign * abs(augmentation.shear) for sign in (-1, 1, -1, 1)],
        interpolation=transforms.InterpolationMode.BILINEAR,
    )
    dataset.torch_transforms = transforms.Compose([square, warp, *steps[1:]])
