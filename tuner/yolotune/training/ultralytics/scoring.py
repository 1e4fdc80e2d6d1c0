"""Scores a model with the stock validator's parts."""

from itertools import islice
from typing import Any

import numpy as np
import torch
from ultralytics.utils.metrics import ap_per_class
from ultralytics.utils.torch_utils import autocast

from yolotune.domain.metrics import Metric
from yolotune.training.matches import RECALLS, Array, Matches, match
from yolotune.training.ultralytics.collective import from_all, rank, ranks
from yolotune.training.ultralytics.pictures import PreparedBatches

Losses = dict[str, torch.Tensor]

_MATCHES = {"": "tp", "(B)": "tp", "(M)": "tp_m", "(P)": "tp_p"}


@torch.inference_mode()
def run_validator(
    validator: Any, model: Any, batches: PreparedBatches, *, half: bool, with_loss: bool
) -> dict[str, float]:
    """Leaves each picture's matches in the validator, and returns the mean of each loss term.

    Several ranks share the batches, and leave the matches with the first.
    """
    if hasattr(model, "end2end"):
        model.end2end = validator.args.nms is False
    validator.args.quantize = 16 if half else None
    validator.init_metrics(model.eval())
    losses: Losses = {}
    for batch in map(validator.preprocess, islice(batches, rank(), None, ranks())):
        with autocast(half, device=validator.device.type):
            predictions = model(batch["img"])
            for name, term in (model.loss(batch, predictions)[1] if with_loss else {}).items():
                losses[name] = losses[name] + term if name in losses else term
        validator.update_metrics(validator.postprocess(predictions), batch)
    validator.gather_stats()
    shares = from_all({name: total.float().cpu() for name, total in losses.items()})
    return {name: float(sum(share.get(name, 0) for share in shares) / len(batches)) for name in shares[0]}


def match_predictions(predicted: torch.Tensor, true: torch.Tensor, iou: torch.Tensor) -> torch.Tensor:
    """In place of the stock validator's, which is slower."""
    return torch.from_numpy(match(*(each.cpu().numpy() for each in (predicted, true, iou))))


class StockMatches(Matches):
    """With Ultralytics' own AP, precision and recall."""

    @classmethod
    def of(cls, validator: Any) -> "StockMatches":
        if validator.args.task == "classify":
            return cls.of_classifier(
                torch.cat(validator.targets).numpy(), torch.cat(validator.pred).numpy(), validator.nc
            )
        stats = validator.metrics.stats
        confidence = np.concatenate(stats["conf"])
        order = np.argsort(-confidence)
        return cls(
            objects=np.stack([np.bincount(found.astype(int), minlength=validator.nc) for found in stats["target_cls"]]),
            picture=np.repeat(np.arange(len(stats["conf"])), [len(found) for found in stats["conf"]])[order],
            category=np.concatenate(stats["pred_cls"])[order],
            confidence=confidence[order],
            correct={part: np.concatenate(stats[key])[order] for part, key in _MATCHES.items() if key in stats},
        )

    def _hits_before(self, passed: Array, total: Array) -> Array:
        """Its interpolated curve comes to a step function, read at the first hit whose recall exceeds r."""
        return passed

    def _area(self, curves: Array) -> Array:
        return np.asarray(np.trapezoid(curves, RECALLS, axis=1))

    def _at_best_f1(self, metric: Metric, counts: Array) -> Array:
        def of_one(drawn: Array) -> float:
            rows = np.repeat(np.arange(len(self.picture)), drawn[self.picture])
            targets = np.repeat(np.arange(self.objects.shape[1]), drawn @ self.objects)
            correct = self.correct[metric.part][rows, :1]
            curves = ap_per_class(correct, self.confidence[rows], self.category[rows], targets)
            return float(curves[2 if metric.measure == "precision" else 3].mean()) if len(targets) else np.nan

        return np.array([of_one(row) for row in counts])
