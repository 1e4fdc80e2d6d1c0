"""Running a model on a CPU with the channels last, which spares oneDNN reordering features around each convolution.

The results differ from stock's by rounding. As in shortcuts.py, functions are replaced, and not a model's layers.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn.functional import batch_norm
from ultralytics.nn.modules import Conv

LONGEST_SUM = 10_000
"""With the channels last, torch's BatchNorm adds a channel's values one by one in float32. Up to here that is harmless.

A batch of 320 px pictures has 400,000, and its weights' gradients can be wrong by 2%.
"""

_STOCK_BLOCK, _STOCK_NORM = Conv.forward, torch.nn.BatchNorm2d.forward


@contextmanager
def channels_last_kernels() -> Iterator[None]:
    with patch.object(Conv, "forward", _block), patch.object(torch.nn.BatchNorm2d, "forward", normalise):
        yield


def _dense(features: Tensor) -> Tensor:
    return features.contiguous(memory_format=torch.channels_last)


def _block(layer: Any, features: Tensor) -> Any:
    """Splitting and joining channels leaves slices, and their gradients, with gaps that defeat vectorisation."""
    result = _STOCK_BLOCK(layer, _dense(features))
    if result.requires_grad:
        result.register_hook(_dense)
    return result


def normalise(layer: Any, features: Tensor) -> Any:
    """BatchNorm that sums each column of the pictures apart, and then the columns, so that no sum is long."""
    count = features.numel() // features.shape[1]
    if not layer.training or count <= LONGEST_SUM or features.is_contiguous():
        return _STOCK_NORM(layer, features)
    features = _dense(features)
    of_columns = torch.batch_norm_update_stats(_rows(features.detach()), None, None, 0.0)
    means, variances = (each.view(features.shape[3], -1) for each in of_columns)
    mean = means.mean(0)
    variance = (variances + (means - mean).square()).mean(0)
    layer.num_batches_tracked += 1
    layer.running_mean.lerp_(mean, layer.momentum)
    layer.running_var.lerp_(variance * count / (count - 1), layer.momentum)
    return _Normalise.apply(features, layer.weight, layer.bias, mean, variance, layer.eps)


def _rows(features: Tensor) -> Tensor:
    """Each row of pixels as one sample, with a channel for each column and channel."""
    return features.permute(0, 2, 3, 1).flatten(0, 1).flatten(1)


class _Normalise(torch.autograd.Function):
    """The mean and the variance are the features' own, and the gradient allows for that."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, eps: float
    ) -> Tensor:
        ctx.save_for_backward(features, weight, mean, variance)
        ctx.eps = eps
        return batch_norm(features, mean, variance, weight, bias, eps=eps)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, weight, mean, variance = ctx.saved_tensors
        width, count = features.shape[3], features.numel() // len(mean)
        rows, inverse = _rows(_dense(gradient)), (variance + ctx.eps).rsqrt()
        statistics, wanted = (mean.repeat(width), inverse.repeat(width)), [False, True, True]
        _, *of_columns = torch.ops.aten.native_batch_norm_backward(
            rows, _rows(features), None, None, None, *statistics, True, ctx.eps, wanted
        )
        of_weight, of_bias = (each.view(width, -1).sum(0) for each in of_columns)
        scale = weight * inverse
        # scale * (gradient - (normalised * of_weight + of_bias) / count), in two passes
        result = batch_norm(features, mean, variance, of_weight * scale / -count, of_bias * scale / -count, eps=ctx.eps)
        _rows(result).addcmul_(rows, scale.repeat(width))
        return result, of_weight, of_bias, None, None, None
