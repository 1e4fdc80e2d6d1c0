"""What a model got right, picture by picture: its metrics, and its objective on resamples of the pictures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from yolotune.domain.measurements import Evaluation
from yolotune.domain.metrics import Metric
from yolotune.domain.objective import Objective

Array = NDArray[Any]

RECALLS = np.linspace(0, 1, 101)
_CONFIDENCES = np.unique(np.concatenate([np.geomspace(0.001, 0.01, 10), np.linspace(0.01, 0.99, 99)]).round(4))
_OVERLAPS = np.linspace(0.5, 0.95, 10).astype(np.float32)
_CELLS_AT_ONCE = 10_000_000


def match(predicted: Array, true: Array, iou: Array) -> Array:
    """Predictions x IoU thresholds, from one picture's classes and its objects x predictions overlaps.

    In order of confidence, each prediction takes the free object of its class that it overlaps most, as in COCO's
    evaluator and in Ultralytics'. Each threshold is a bit.
    """
    overlap = (iou * (true[:, None] == predicted)).T
    predictions, objects = np.nonzero(overlap >= _OVERLAPS[0])
    overlaps = overlap[predictions, objects]
    reached = (1 << np.searchsorted(_OVERLAPS, overlaps, side="right")) - 1
    pairs = np.stack([predictions, objects, reached], axis=1)[np.lexsort((-overlaps, predictions))]
    correct, taken = [0] * len(predicted), [0] * len(true)
    for prediction, target, thresholds in pairs.tolist():
        won = thresholds & ~taken[target] & ~correct[prediction]
        correct[prediction] |= won
        taken[target] |= won
    return (np.array(correct, dtype=np.int64)[:, None] >> np.arange(len(_OVERLAPS)) & 1).astype(bool)


@dataclass(frozen=True)
class Matches:
    """Predictions come in order of confidence. A classifier makes one for each picture, in the pictures' order.

    AP is COCO's. A family that defines it, or precision and recall, in another way overrides the three last methods.
    """

    objects: Array
    """Pictures x classes."""
    picture: Array
    category: Array
    """The predicted class."""
    confidence: Array
    correct: Mapping[str, Array]
    """By the task's part: predictions x IoU thresholds; for a classifier, predictions x (top 1, top 5)."""
    classifier: bool = False

    @classmethod
    def of_classifier(cls, targets: Array, ranked: Array, classes: int) -> Self:
        """`ranked` holds each picture's likeliest classes, the best first."""
        hits = ranked[:, :5] == targets[:, None]
        objects = (targets[:, None] == np.arange(classes)).astype(np.int32)
        top = np.stack([hits[:, 0], hits.any(axis=1)], axis=1)
        return cls(objects, np.arange(len(targets)), ranked[:, 0], np.ones(len(targets)), {"": top}, classifier=True)

    @property
    def once(self) -> Array:
        """The counts that draw each picture once."""
        return np.ones((1, len(self.objects)), dtype=np.int64)

    @property
    def shown(self) -> list[int]:
        """The classes that some picture shows."""
        return list(np.flatnonzero(self.objects.any(axis=0)).tolist())

    def measure(self, metric: Metric, counts: Array) -> Array:
        """The metric for each row of `counts`, which says how often each picture is drawn. NaN without its class."""
        correct = self.correct[metric.part]
        with np.errstate(invalid="ignore"):
            if metric.measure in ("top1", "top5"):
                counts = counts if metric.category is None else counts * self.objects[:, metric.category]
                return np.asarray(counts @ correct[:, int(metric.measure == "top5")] / counts.sum(axis=1))
            if self.classifier:
                return self._macro(metric, counts, np.zeros(1))[:, 0]
            if metric.measure in ("precision", "recall"):
                return self._at_best_f1(metric, counts)
            correct = correct[:, :1] if metric.measure in ("mAP50", "AP50") else correct
            categories = self.shown if metric.category is None else [metric.category]
            objects = counts @ self.objects[:, categories]
            total = np.zeros(len(counts))
            for category, drawn in zip(categories, objects.T, strict=True):
                chosen = self.category == category
                total += self._average_precision(self.picture[chosen], correct[chosen], counts, drawn)
            return np.asarray(total / np.count_nonzero(objects, axis=1))

    def tally(self, part: str, category: int, thresholds: Array, counts: Array) -> tuple[Array, Array]:
        """Resamples x thresholds of confidence: the class's predictions that are right (at IoU 0.5), and all."""
        chosen = self.category == category
        kept = np.searchsorted(-self.confidence[chosen], -thresholds, side="right")
        drawn = counts[:, self.picture[chosen]]
        right, every = (
            np.pad(each.cumsum(axis=1), ((0, 0), (1, 0)))[:, kept]
            for each in (drawn * self.correct[part][chosen, 0], drawn)
        )
        return right, every

    def best_threshold(self, part: str) -> float:
        """The confidence with the best F1, averaged over the classes."""
        if not len(self.confidence):
            return 0.25  # what Ultralytics predicts with
        f1 = self._macro(Metric("f1", part), self.once, _CONFIDENCES)[0]
        tied = _CONFIDENCES[f1 == f1.max()]
        return float(tied[len(tied) // 2])

    def _macro(self, metric: Metric, counts: Array, thresholds: Array) -> Array:
        """Resamples x thresholds: the mean over the classes drawn. One that is never predicted has precision 0."""
        objects = counts @ self.objects
        total = np.zeros((len(counts), len(thresholds)))
        for category in self.shown:
            right, kept = self.tally(metric.part, category, thresholds, counts)
            drawn = objects[:, [category]]
            out_of = {"precision": kept, "recall": drawn, "f1": (kept + drawn) / 2}[metric.measure]
            total += right / np.maximum(out_of, 0.5)
        return np.asarray(total / np.maximum(np.count_nonzero(objects, axis=1), 1)[:, None])

    def _average_precision(self, picture: Array, correct: Array, counts: Array, objects: Array) -> Array:
        """Of one class, for many resamples at once, averaged over the thresholds. 0 without objects.

        At each recall the curve holds the best precision from some hit on, so only the ranks of the hits matter.
        """
        rows = np.arange(len(counts))[:, None]
        total = np.maximum(objects, 1)[:, None]
        passed = np.floor(RECALLS * total).astype(np.int64)  # the most hits with a recall up to r, as floats compare
        passed += (passed + 1) / total <= RECALLS
        passed -= passed / total > RECALLS
        passed = self._hits_before(passed, total)
        drawn = counts[:, picture]
        ranks = drawn.cumsum(axis=1)
        row_start = rows * (int(total.max()) + 1)  # sets the rows end to end, for one search
        area = np.zeros(len(counts))
        for hits in correct.T:
            found = drawn[:, hits].cumsum(axis=1)
            precision = np.pad(found / np.maximum(ranks[:, hits], 1), ((0, 0), (0, 1)))
            envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
            first = np.searchsorted((found + row_start).ravel(), passed + row_start, side="right")
            area += self._area(envelope[rows, first - rows * found.shape[1]])
        return np.asarray(area / correct.shape[1])

    def _hits_before(self, passed: Array, total: Array) -> Array:
        """COCO reads the curve at the first hit whose recall reaches r."""
        return np.asarray(passed - ((passed / total == RECALLS) & (passed > 0)))

    def _area(self, curves: Array) -> Array:
        return np.asarray(curves.mean(axis=1))

    def _at_best_f1(self, metric: Metric, counts: Array) -> Array:
        best = self._macro(Metric("f1", metric.part), counts, _CONFIDENCES).argmax(axis=1)
        return np.asarray(self._macro(metric, counts, _CONFIDENCES)[np.arange(len(counts)), best])


def measure_all(matches: Matches, metrics: Mapping[str, Metric]) -> dict[str, float]:
    """On the pictures as they are. A class that none of them shows is left out."""
    values = {name: float(matches.measure(metric, matches.once)[0]) for name, metric in metrics.items()}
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
        terms = np.nan_to_num([matches.measure(metrics[name], counts) for name in objective.weights])
        scores += [objective.score(dict(zip(objective.weights, row, strict=True))) for row in terms.T.tolist()]
    return scores


def evaluate(matches: Matches, objective: Objective, metrics: Mapping[str, Metric], resamples: int) -> Evaluation:
    measured = measure_all(matches, metrics)
    return Evaluation(
        objective=objective.score(dict.fromkeys(objective.weights, 0.0) | measured),
        metrics=measured,
        resamples=resample(matches, objective, metrics, resamples),
    )
