"""Scores a model with the stock validator's parts, and scores it again on resamples of the pictures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from ultralytics.utils.metrics import ap_per_class
from ultralytics.utils.torch_utils import autocast

from yolotune.domain.metrics import Metric
from yolotune.domain.objective import Objective
from yolotune.training.ultralytics.pictures import PreparedBatches

Array = NDArray[Any]
Losses = dict[str, torch.Tensor]

_MATCHES = {"": "tp", "(B)": "tp", "(M)": "tp_m", "(P)": "tp_p"}
_THRESHOLDS = torch.linspace(0.5, 0.95, 10).numpy()
_RECALLS = np.linspace(0, 1, 101)
_CELLS_AT_ONCE = 10_000_000


@torch.inference_mode()
def run_validator(
    validator: Any, model: Any, batches: PreparedBatches, *, half: bool, with_loss: bool
) -> dict[str, float]:
    """Leaves each picture's matches in the validator, and returns the mean of each loss term."""
    if hasattr(model, "end2end"):
        model.end2end = validator.args.nms is False
    validator.args.quantize = 16 if half else None
    validator.init_metrics(model.eval())
    losses: Losses = {}
    for batch in map(validator.preprocess, batches):
        with autocast(half, device=validator.device.type):
            predictions = model(batch["img"])
            for name, term in (model.loss(batch, predictions)[1] if with_loss else {}).items():
                losses[name] = losses[name] + term if name in losses else term
        validator.update_metrics(validator.postprocess(predictions), batch)
    return {name: float(total) / len(batches) for name, total in losses.items()}


def match_predictions(predicted: torch.Tensor, true: torch.Tensor, iou: torch.Tensor) -> torch.Tensor:
    """The stock validator's matching, with a bit for each IoU threshold in place of arrays.

    In order of confidence, each prediction takes the free object of its class that it overlaps most.
    """
    overlap = (iou * (true[:, None] == predicted)).cpu().numpy().T
    predictions, objects = np.nonzero(overlap >= _THRESHOLDS[0])
    overlaps = overlap[predictions, objects]
    reached = (1 << np.searchsorted(_THRESHOLDS, overlaps, side="right")) - 1
    pairs = np.stack([predictions, objects, reached], axis=1)[np.lexsort((-overlaps, predictions))]
    correct, taken = [0] * len(predicted), [0] * len(true)
    for prediction, target, thresholds in pairs.tolist():
        won = thresholds & ~taken[target] & ~correct[prediction]
        correct[prediction] |= won
        taken[target] |= won
    return torch.from_numpy((np.array(correct)[:, None] >> np.arange(len(_THRESHOLDS)) & 1).astype(bool))


@dataclass(frozen=True)
class Matches:
    """What a model got right, picture by picture. A classifier makes one prediction for each picture."""

    objects: Array
    """Pictures x classes."""
    picture: Array
    category: Array
    confidence: Array
    correct: Mapping[str, Array]
    """By the task's part: predictions x IoU thresholds; for a classifier, predictions x (top 1, top 5)."""

    @classmethod
    def of(cls, validator: Any) -> "Matches":
        if validator.args.task == "classify":
            targets = torch.cat(validator.targets).numpy()
            hits = torch.cat(validator.pred).numpy() == targets[:, None]
            objects = (targets[:, None] == np.arange(validator.nc)).astype(np.int32)
            top = np.stack([hits[:, 0], hits.any(axis=1)], axis=1)
            return cls(objects, np.arange(len(targets)), targets, np.ones(len(targets)), {"": top})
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

    def measure(self, metric: Metric, counts: Array) -> Array:
        """The metric for each row of `counts`, which says how often each picture is drawn. NaN without its class."""
        correct = self.correct[metric.part]
        if metric.measure in ("precision", "recall"):
            return np.array([self._at_best_f1(metric, row) for row in counts])
        with np.errstate(invalid="ignore"):
            if metric.measure in ("top1", "top5"):
                counts = counts if metric.category is None else counts * self.objects[:, metric.category]
                return np.asarray(counts @ correct[:, int(metric.measure == "top5")] / counts.sum(axis=1))
            correct = correct[:, :1] if metric.measure in ("mAP50", "AP50") else correct
            categories = np.flatnonzero(self.objects.any(axis=0)) if metric.category is None else [metric.category]
            objects = counts @ self.objects[:, categories]
            total = np.zeros(len(counts))
            for category, drawn in zip(categories, objects.T, strict=True):
                chosen = self.category == category
                total += _average_precision(self.picture[chosen], correct[chosen], counts, drawn)
            return np.asarray(total / np.count_nonzero(objects, axis=1))

    def _at_best_f1(self, metric: Metric, counts: Array) -> float:
        rows = np.repeat(np.arange(len(self.picture)), counts[self.picture])
        targets = np.repeat(np.arange(self.objects.shape[1]), counts @ self.objects)
        curves = ap_per_class(self.correct[metric.part][rows, :1], self.confidence[rows], self.category[rows], targets)
        return float(curves[2 if metric.measure == "precision" else 3].mean()) if len(targets) else np.nan


def _average_precision(picture: Array, correct: Array, counts: Array, objects: Array) -> Array:
    """Ultralytics' AP of one class for many resamples at once, averaged over the thresholds. 0 without objects.

    Its interpolated curve comes to a step function: at recall r, the best precision from the first hit whose recall
    exceeds r on, or 0 if none does. So only the ranks of the hits matter.
    """
    rows = np.arange(len(counts))[:, None]
    total = np.maximum(objects, 1)[:, None]
    passed = np.floor(_RECALLS * total).astype(np.int64)  # the most hits whose recall is at most r, as floats compare
    passed += (passed + 1) / total <= _RECALLS
    passed -= passed / total > _RECALLS
    drawn = counts[:, picture]
    ranks = drawn.cumsum(axis=1)
    row_start = rows * (int(total.max()) + 1)  # sets the rows end to end, for one search
    area = np.zeros(len(counts))
    for hits in correct.T:
        found = drawn[:, hits].cumsum(axis=1)
        precision = np.pad(found / np.maximum(ranks[:, hits], 1), ((0, 0), (0, 1)))
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        first = np.searchsorted((found + row_start).ravel(), passed + row_start, side="right") - rows * found.shape[1]
        area += np.trapezoid(envelope[rows, first], _RECALLS, axis=1)
    return np.asarray(area / correct.shape[1])


def measure_all(matches: Matches, metrics: Mapping[str, Metric]) -> dict[str, float]:
    """On the pictures as they are. A class that none of them shows is left out."""
    once = np.ones((1, len(matches.objects)), dtype=np.int64)
    values = {name: float(matches.measure(metric, once)[0]) for name, metric in metrics.items()}
    return {name: value for name, value in values.items() if not np.isnan(value)}


def resample(matches: Matches, objective: Objective, metrics: Mapping[str, Metric], resamples: int) -> list[float]:
    """The objective on bootstrap resamples. The draws depend on the labels alone, so models can be paired.

    A resample that lacks a class which the objective names is drawn again. A class that the whole split lacks counts
    as 0 for every model, so it can show no gain.
    """
    pictures = len(matches.objects)
    named = (metrics[name].category for name in objective.weights)
    shown = [category for category in named if category is not None and matches.objects[:, category].any()]
    needed = matches.objects[:, shown] if shown else matches.objects.sum(axis=1, keepdims=True)
    random = np.random.default_rng(0)

    def draw() -> Array:
        for _ in range(1000):
            counts = np.bincount(random.integers(pictures, size=pictures), minlength=pictures)
            if (counts @ needed).all() or not needed.any():
                break
        return counts

    scores: list[float] = []
    while len(scores) < resamples:
        rows = min(resamples - len(scores), 1 + _CELLS_AT_ONCE // max(len(matches.picture), pictures))
        counts = np.stack([draw() for _ in range(rows)])
        terms = [weight * matches.measure(metrics[name], counts) for name, weight in objective.weights.items()]
        scores += np.nansum(terms, axis=0).tolist()
    return scores
