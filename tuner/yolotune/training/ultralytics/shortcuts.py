"""Cheaper ways to the very numbers that stock computes on a CPU.

They replace functions for the length of a segment, and not a model's layers, so that its weights need no yolotune.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
import torchvision
from torch import Tensor
from ultralytics.utils.tal import RotatedTaskAlignedAssigner, TaskAlignedAssigner

from yolotune.training.ultralytics.assignment import assign

_STOCK_ASSIGN, _STOCK_POOL, _STOCK_NMS = TaskAlignedAssigner._forward, torch.nn.MaxPool2d.forward, torchvision.ops.nms


@contextmanager
def cpu_shortcuts(validator: Any) -> Iterator[None]:
    with (
        patch.object(TaskAlignedAssigner, "_forward", _assign),
        patch.object(torch.nn.MaxPool2d, "forward", max_pool),
        patch.object(torch.nn.SiLU, "forward", _silu),
        patch.object(torchvision.ops, "nms", partial(first_survivors, most=validator.args.max_det)),
    ):
        yield


def _assign(assigner: Any, *tensors: Tensor, **more: Tensor) -> Any:
    """The assigners for masks and for poses weigh more than boxes."""
    is_plain = type(assigner) in (TaskAlignedAssigner, RotatedTaskAlignedAssigner)
    return assign(assigner, *tensors) if is_plain else _STOCK_ASSIGN(assigner, *tensors, **more)


def _silu(layer: Any, features: Tensor) -> Tensor:
    """In place, autograd would copy the features first."""
    return torch.nn.functional.silu(features, inplace=layer.inplace and not features.requires_grad)


def max_pool(layer: Any, features: Tensor) -> Any:
    """torch vectorises pooling only with the channels last. The features keep their layout, which decides rounding."""
    if features.ndim != 4 or not features.is_contiguous() or layer.return_indices:
        return _STOCK_POOL(layer, features)
    turned = features.detach().contiguous(memory_format=torch.channels_last)
    shape = (layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.ceil_mode)
    places = torch.nn.functional.max_pool2d(turned, *shape, return_indices=True)[1].contiguous()
    return features.flatten(2).gather(2, places.flatten(2)).view(places.shape)


def first_survivors(boxes: Tensor, scores: Tensor, threshold: float, *, most: int) -> Tensor:
    """At least the first `most` boxes that NMS keeps. A box's fate depends only on those that outscore it."""
    order, considered = scores.argsort(descending=True, stable=True), 2 * most
    while True:
        best = order[:considered]
        kept: Tensor = best[_STOCK_NMS(boxes[best], scores[best], threshold)]
        if len(kept) >= most or considered >= len(order):
            return kept
        considered *= 3
