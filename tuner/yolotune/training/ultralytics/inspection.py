"""The close look at a finished model: its classes, its mistakes, its speed and its predictions."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ultralytics.utils.metrics import ConfusionMatrix

from yolotune.domain.details import ClassScores, Details, Sample, Shape
from yolotune.domain.metrics import PARTS, Metric
from yolotune.domain.record import Split
from yolotune.training.ultralytics.coco import CocoFiles, Found
from yolotune.training.ultralytics.pictures import PreparedBatches
from yolotune.training.ultralytics.samples import choose_samples, sample, shapes
from yolotune.training.ultralytics.scoring import Array, Matches, run_validator

_OUTPUTS = {"segment": "masks", "pose": "poses", "classify": "classes"}
_RECALLS = np.linspace(0, 1, 101)
_TIMED = 40
_TIMING_SECONDS = 1.0


def inspect(
    validator: Any, model: Any, batches_of: Callable[[Split], PreparedBatches], split: Split, folder: Path
) -> Details:
    """Leaves the COCO files in `folder`."""
    task = validator.args.task
    part, threshold = PARTS[task][-1], None
    if task != "classify":
        run_validator(validator, model, batches_of("val"), half=False, with_loss=False)
        threshold = best_threshold(Matches.of(validator), part)
    batches = batches_of(split)
    names = [str(name) for name in model.names.values()]
    watcher = _Watcher(validator, batches.dataset, names, threshold or 0.0)
    validator.update_metrics = watcher.update
    run_validator(validator, model, batches, half=False, with_loss=False)
    matches = Matches.of(validator)
    shown = np.flatnonzero(matches.objects.any(axis=0)).tolist()
    watcher.coco.write(folder)
    device = validator.device
    return Details(
        names=names,
        output=_OUTPUTS.get(task, "boxes"),
        threshold=threshold,
        classes=[
            _classifier_scores(watcher.confusion, category)
            if threshold is None
            else _detector_scores(matches, part, category, threshold)
            for category in shown
        ],
        confusion=[(true, predicted, count) for (true, predicted), count in sorted(watcher.confusion.items())],
        by_size={} if task == "classify" else watcher.coco.ap_by_size(),
        latency_ms=_latency(validator, model, batches, threshold),
        device=torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU",
        samples=[watcher.samples[file] for file in sorted(watcher.samples)],
    )


def best_threshold(matches: Matches, part: str) -> float:
    """The confidence with the best F1, averaged over the classes."""
    if not len(matches.confidence):
        return 0.25  # what Ultralytics predicts with
    candidates = np.unique(np.concatenate([np.geomspace(0.001, 0.01, 10), np.linspace(0.01, 0.99, 99)]).round(4))
    f1 = np.zeros(len(candidates))
    for category in np.flatnonzero(matches.objects.any(axis=0)).tolist():
        hits, kept = _counts(matches, part, category, candidates)
        f1 += 2 * hits / (kept + matches.objects[:, category].sum())
    tied = candidates[f1 == f1.max()]
    return float(tied[len(tied) // 2])


def _counts(matches: Matches, part: str, category: int, thresholds: Array) -> tuple[Array, Array]:
    """At each threshold, the class's predictions that are right at IoU 0.5, and all of them."""
    chosen = matches.category == category
    kept = np.searchsorted(-matches.confidence[chosen], -thresholds, side="right")
    return np.append(0, matches.correct[part][chosen, 0].cumsum())[kept], kept


def _detector_scores(matches: Matches, part: str, category: int, threshold: float) -> ClassScores:
    objects, once = int(matches.objects[:, category].sum()), np.ones((1, len(matches.objects)), dtype=np.int64)
    (hits,), (kept,) = _counts(matches, part, category, np.array([threshold]))
    found = matches.correct[part][matches.category == category, 0].cumsum()
    envelope = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
    return ClassScores(
        category=category,
        objects=objects,
        ap=float(matches.measure(Metric("AP", part, category), once)[0]),
        ap50=float(matches.measure(Metric("AP50", part, category), once)[0]),
        precision=hits / kept if kept else None,
        recall=hits / objects,
        curve=np.append(envelope, 0)[np.searchsorted(found / objects, _RECALLS)].round(4).tolist(),
    )


def _classifier_scores(confusion: Counter[tuple[int, int]], category: int) -> ClassScores:
    objects, predicted = (sum(n for pair, n in confusion.items() if pair[side] == category) for side in (0, 1))
    hits = confusion[category, category]
    precision = hits / predicted if predicted else None
    return ClassScores(category=category, objects=objects, precision=precision, recall=hits / objects)


class _Watcher:
    """Sees each batch's predictions after the stock validator has."""

    def __init__(self, validator: Any, dataset: Any, names: list[str], threshold: float) -> None:
        self._validator, self._stock_update, self._threshold = validator, validator.update_metrics, threshold
        self._is_classifier = validator.args.task == "classify"
        files = [str(row[0]) for row in dataset.samples] if self._is_classifier else dataset.im_files
        self._files, self._chosen = iter(files), choose_samples(files)
        self._matrix = ConfusionMatrix(names=dict(enumerate(names)))
        self._pairs: Counter[tuple[int, int]] = Counter()
        self.coco = CocoFiles(files, names)
        self.samples: dict[str, Sample] = {}

    @property
    def confusion(self) -> Counter[tuple[int, int]]:
        matrix = self._matrix.matrix.T
        return self._pairs + Counter({(int(t), int(p)): int(matrix[t, p]) for t, p in np.argwhere(matrix)})

    def update(self, predictions: Any, batch: Found) -> None:
        self._stock_update(predictions, batch)
        for index, predicted in enumerate(predictions):
            if self._is_classifier:
                self._see_class(next(self._files), int(batch["cls"][index]), predicted)
            else:
                self._see_objects(self._validator._prepare_batch(index, batch), predicted)

    def _see_class(self, file: str, true: int, chances: torch.Tensor) -> None:
        predicted, chance = int(chances.argsort(descending=True)[0]), float(chances.max())
        self._pairs[true, predicted] += 1
        self.coco.add_class(file, true, predicted, chance)
        if file in self._chosen:
            self.samples[file] = sample(file, [Shape(category=true)], [Shape(category=predicted, confidence=chance)])

    def _see_objects(self, labels: Found, predictions: Found) -> None:
        boxes = {name: predictions[name] for name in ("bboxes", "cls", "conf")}
        self._matrix.process_batch(boxes, labels, conf=self._threshold, iou_thres=0.5)
        if (file := labels["im_file"]) in self._chosen:
            self.samples[file] = sample(file, shapes(labels, labels), shapes(predictions, labels, self._threshold))
        self.coco.add_objects(self._validator, labels, predictions)


@torch.inference_mode()
def _latency(validator: Any, model: Any, batches: PreparedBatches, threshold: float | None) -> float:
    """For one picture, from the network's input to its objects. The fastest pass, since other work only slows one."""
    picture = validator.preprocess(next(iter(batches)))["img"][:1]
    validator.args.conf = threshold
    seconds: list[float] = []
    while len(seconds) < 5 or (len(seconds) < _TIMED and sum(seconds) < _TIMING_SECONDS):
        began = time.perf_counter()
        validator.postprocess(model(picture))
        if picture.is_cuda:
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    return 1000 * min(seconds)
