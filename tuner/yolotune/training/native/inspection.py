"""The close look at a finished model: its classes, its mistakes, its speed and its predictions."""

from collections import Counter
from pathlib import Path

import numpy as np
import torch

from yolotune.domain.details import Details, Shape
from yolotune.domain.record import Split
from yolotune.training.close_look import (
    MOST_SHAPES,
    choose_samples,
    classifier_scores,
    detector_scores,
    fastest_ms,
    sample,
)
from yolotune.training.coco_files import Box, CocoFiles
from yolotune.training.device import device_name
from yolotune.training.matches import Array
from yolotune.training.native.detection import overlaps
from yolotune.training.native.learner import Learner
from yolotune.training.native.networks import read_picture
from yolotune.training.native.pictures import Labelled

_SAMPLE_SIDE = 420


@torch.no_grad()
def inspect(learner: Learner, split: Split, folder: Path) -> Details:
    """Leaves the COCO files in `folder`."""
    names, labels, found = learner.description["names"], learner.pictures.labels(split), learner.predict(split)
    matches, files = found.matches, [each.file for each in labels]
    threshold = None
    if found.boxes is not None:
        threshold = (found if split == "val" else learner.predict("val")).matches.best_threshold("")
    coco, chosen, samples = CocoFiles(files, names), choose_samples(files), {}
    confusion: Counter[tuple[int, int]] = Counter()
    ends = np.bincount(matches.picture, minlength=len(labels)).cumsum()[:-1]
    for picture, rows in zip(labels, np.split(np.argsort(matches.picture, kind="stable"), ends), strict=True):
        classes, scores = matches.category[rows], found.scores[rows]
        if found.boxes is None:
            true, predicted, chance = int(picture.classes[0]), int(classes[0]), float(scores[0])
            coco.add_class(picture.file, true, predicted, chance)
            confusion[true, predicted] += 1
            drawn = [Shape(category=true)], [Shape(category=predicted, confidence=chance)]
        else:
            boxes, sure = found.boxes[rows], scores >= np.float64(threshold)
            coco.add_picture(picture.file, *picture.size, picture.classes.tolist(), _in_pixels(picture.boxes, picture))
            for category, score, box in zip(classes.tolist(), scores.tolist(), _in_pixels(boxes, picture), strict=True):
                coco.add_prediction(picture.file, category, {"bbox": box, "score": round(score, 5)})
            confusion.update(_pairs(picture, classes[sure], boxes[sure], background=len(names)))
            drawn = _shapes(picture.classes, picture.boxes), _shapes(classes[sure], boxes[sure], scores[sure])
        if picture.file in chosen:
            pixels = read_picture(picture.file, _SAMPLE_SIDE, "within")[..., ::-1]
            samples[picture.file] = sample(picture.file, np.ascontiguousarray(pixels), *drawn)
    coco.write(folder)
    one = torch.stack(learner.fitted(split).take([0], learner.device))
    return Details(
        names=names,
        output="classes" if threshold is None else "boxes",
        threshold=threshold,
        classes=[
            classifier_scores(confusion, each) if threshold is None else detector_scores(matches, "", each, threshold)
            for each in matches.shown
        ],
        confusion=[(*pair, count) for pair, count in sorted(confusion.items())],
        by_size={} if threshold is None else coco.ap_by_size(),
        latency_ms=fastest_ms(lambda: learner.network(one), learner.device),
        device=device_name(learner.device),
        samples=[samples[file] for file in sorted(samples)],
    )


def _in_pixels(boxes: Array, picture: Labelled) -> list[Box]:
    corners = boxes * np.array(picture.size * 2, dtype=np.float64)
    return list(np.concatenate([corners[:, :2], corners[:, 2:] - corners[:, :2]], axis=1).round(2).tolist())


def _pairs(picture: Labelled, classes: Array, boxes: Array, background: int) -> list[tuple[int, int]]:
    """True and predicted classes. Objects and predictions pair up whatever their classes, the closest first."""
    iou = overlaps(picture.boxes, boxes)
    missed, spare = dict(enumerate(picture.classes.tolist())), dict(enumerate(classes.tolist()))
    pairs = []
    for true, predicted in sorted(np.argwhere(iou >= 0.5).tolist(), key=lambda pair: -iou[*pair]):
        if true in missed and predicted in spare:
            pairs.append((missed.pop(true), spare.pop(predicted)))
    return pairs + [(each, background) for each in missed.values()] + [(background, each) for each in spare.values()]


def _shapes(classes: Array, boxes: Array, scores: Array | None = None) -> list[Shape]:
    return [
        Shape(
            category=int(classes[index]),
            confidence=None if scores is None else float(scores[index]),
            outline=[(left, top), (right, top), (right, bottom), (left, bottom)],
        )
        for index, (left, top, right, bottom) in enumerate(boxes[:MOST_SHAPES].astype(float).round(4).tolist())
    ]
