"""The close look at a finished model: its classes, its mistakes, its speed and its predictions."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ultralytics.utils.metrics import ConfusionMatrix
from ultralytics.utils.patches import imread

from yolotune.domain.details import Details, Sample, Shape
from yolotune.domain.metrics import PARTS
from yolotune.domain.record import Split
from yolotune.training.close_look import choose_samples, classifier_scores, detector_scores, fastest_ms, sample
from yolotune.training.coco_files import CocoFiles
from yolotune.training.device import device_name
from yolotune.training.ultralytics.coco import Found, add_objects
from yolotune.training.ultralytics.pictures import PreparedBatches
from yolotune.training.ultralytics.samples import shapes
from yolotune.training.ultralytics.scoring import StockMatches, run_validator

_OUTPUTS = {"segment": "masks", "pose": "poses", "classify": "classes"}


def inspect(
    validator: Any, model: Any, batches_of: Callable[[Split], PreparedBatches], split: Split, folder: Path
) -> Details:
    """Leaves the COCO files in `folder`."""
    task = validator.args.task
    part, threshold = PARTS[task][-1], None
    if task != "classify":
        run_validator(validator, model, batches_of("val"), half=False, with_loss=False)
        threshold = StockMatches.of(validator).best_threshold(part)
    batches = batches_of(split)
    names = [str(name) for name in model.names.values()]
    watcher = _Watcher(validator, batches.dataset, names, threshold or 0.0)
    validator.update_metrics = watcher.update
    run_validator(validator, model, batches, half=False, with_loss=False)
    matches = StockMatches.of(validator)
    watcher.coco.write(folder)
    return Details(
        names=names,
        output=_OUTPUTS.get(task, "boxes"),
        threshold=threshold,
        classes=[
            classifier_scores(watcher.confusion, category)
            if threshold is None
            else detector_scores(matches, part, category, threshold)
            for category in matches.shown
        ],
        confusion=[(true, predicted, count) for (true, predicted), count in sorted(watcher.confusion.items())],
        by_size={} if task == "classify" else watcher.coco.ap_by_size(),
        latency_ms=_latency(validator, model, batches, threshold),
        device=device_name(validator.device),
        samples=[watcher.samples[file] for file in sorted(watcher.samples)],
    )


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
            self.samples[file] = sample(
                file, imread(file), [Shape(category=true)], [Shape(category=predicted, confidence=chance)]
            )

    def _see_objects(self, labels: Found, predictions: Found) -> None:
        boxes = {name: predictions[name] for name in ("bboxes", "cls", "conf")}
        self._matrix.process_batch(boxes, labels, conf=self._threshold, iou_thres=0.5)
        if (file := labels["im_file"]) in self._chosen:
            self.samples[file] = sample(
                file, imread(file), shapes(labels, labels), shapes(predictions, labels, self._threshold)
            )
        add_objects(self.coco, self._validator, labels, predictions)


@torch.inference_mode()
def _latency(validator: Any, model: Any, batches: PreparedBatches, threshold: float | None) -> float:
    """For one picture, from the network's input to its objects."""
    picture = validator.preprocess(next(iter(batches)))["img"][:1]
    validator.args.conf = threshold
    return fastest_ms(lambda: validator.postprocess(model(picture)), picture.device)
