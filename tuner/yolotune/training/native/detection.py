"""Training and scoring one of torchvision's detectors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torchvision.ops import box_iou

from yolotune.domain.record import Split
from yolotune.training.matches import Array, Matches, match
from yolotune.training.native.augmentation import Augmentation
from yolotune.training.native.learner import Learner, Predictions
from yolotune.training.native.pictures import Labelled

Objects = dict[str, torch.Tensor]
"""One picture's, as torchvision has them: boxes in pixels, and classes from 1."""


class Detector(Learner):
    largest_gradient = 10.0  # as in Ultralytics

    def batches(self, indices: list[list[int]], augmentation: Augmentation, epoch: int) -> Iterator[tuple[Any, Any]]:
        return (self._batch("train", batch, augmentation) for batch in indices)

    def loss(self, inputs: Any, targets: Any) -> torch.Tensor:
        return torch.stack(list(self.network(inputs, targets).values())).sum()

    @torch.no_grad()
    def predict(self, split: Split) -> Predictions:
        self.network.eval()
        fitted, total = self.fitted(split), 0.0
        found: list[tuple[Array, Array, Array]] = []
        for batch in fitted.in_order():
            pictures, targets = self._batch(split, batch, Augmentation())
            outputs, loss = self._detect_with_loss(pictures, targets)
            total += loss * len(batch)
            for picture, output in zip(pictures, outputs, strict=True):
                kept = output["labels"] > 0  # RetinaNet has an output for the background too
                classes, scores, boxes = (output[name][kept].cpu().numpy() for name in ("labels", "scores", "boxes"))
                found.append((classes - 1, scores, boxes / np.array(picture.shape[:0:-1] * 2, dtype=np.float32)))
        names, kind = self.description["names"], _matches_for(self.description.get("scoring"))
        return predictions_of(fitted.labels, found, len(names), total / len(found), kind)

    def _batch(
        self, split: Split, indices: Sequence[int], augmentation: Augmentation
    ) -> tuple[list[torch.Tensor], list[Objects]]:
        fitted = self.fitted(split)
        pictures, targets = [], []
        for index, plain in zip(indices, fitted.take(indices, self.device), strict=True):
            labels = fitted.labels[index]
            picture, boxes, seen = augmentation.with_boxes(plain, torch.from_numpy(labels.boxes))
            classes = torch.from_numpy(labels.classes + 1)
            pictures.append(picture)
            targets.append({"boxes": boxes[seen].to(self.device), "labels": classes[seen].to(self.device)})
        return pictures, targets

    def _detect_with_loss(self, pictures: list[torch.Tensor], targets: list[Objects]) -> tuple[list[Objects], float]:
        """A detector gives either, by its mode. Both come from one pass through the convolutions."""
        network = self.network
        stages = [network.rpn, network.roi_heads] if hasattr(network, "rpn") else []
        with ExitStack() as stack:
            for module in (network.backbone, getattr(network, "rpn", network).head):
                stack.enter_context(patch.object(module, "forward", _once(module.forward)))
            outputs = network(pictures)
            for module in (network, *stages):  # not their parts: batch statistics must not learn from these pictures
                stack.enter_context(patch.object(module, "training", True))
            return outputs, float(self.loss(pictures, targets))


def _matches_for(scoring: str | None) -> type[Matches]:
    if scoring != "ultralytics":
        return Matches
    from yolotune.training.ultralytics.scoring import StockMatches  # other jobs are spared Ultralytics' import

    return StockMatches


def _once(forward: Callable[[Any], Any]) -> Callable[[Any], Any]:
    outputs: list[Any] = []

    def remembered(inputs: Any) -> Any:
        if not outputs:
            outputs.append(forward(inputs))
        return outputs[0]

    return remembered


def overlaps(true: Array, predicted: Array) -> Array:
    return np.asarray(box_iou(torch.from_numpy(true), torch.from_numpy(predicted)).nan_to_num())


def predictions_of(
    labels: list[Labelled],
    found: list[tuple[Array, Array, Array]],
    classes: int,
    loss: float,
    kind: type[Matches] = Matches,
) -> Predictions:
    """`found` holds each picture's classes, scores and boxes, in order of score."""
    correct = [
        match(predicted, each.classes, overlaps(each.boxes, boxes))
        for each, (predicted, _, boxes) in zip(labels, found, strict=True)
    ]
    category, scores, boxes = (np.concatenate(column) for column in zip(*found, strict=True))
    order = np.argsort(-scores, kind="stable")
    matches = kind(
        objects=np.stack([np.bincount(each.classes, minlength=classes) for each in labels]),
        picture=np.repeat(np.arange(len(labels)), [len(each) for each in correct])[order],
        category=category[order],
        confidence=scores[order],
        correct={"": np.concatenate(correct)[order]},
    )
    return Predictions(matches, loss, scores[order], boxes[order])
