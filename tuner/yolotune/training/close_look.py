"""The parts of the close look at a finished model that every family shares: classes, samples and speed."""

import base64
from collections import Counter
from collections.abc import Callable

import cv2
import numpy as np
import torch

from yolotune.domain.details import ClassScores, Sample, Shape
from yolotune.domain.metrics import Metric
from yolotune.training.coco_files import original_name
from yolotune.training.device import timed
from yolotune.training.matches import RECALLS, Array, Matches

MOST_SHAPES = 60
_PICTURES = 4
_SIDE = 420
_TIMED = 40
_TIMING_SECONDS = 1.0


def detector_scores(matches: Matches, part: str, category: int, threshold: float) -> ClassScores:
    objects, once = int(matches.objects[:, category].sum()), matches.once
    hits, kept = (int(count.item()) for count in matches.tally(part, category, np.array([threshold]), once))
    found = matches.correct[part][matches.category == category, 0].cumsum()
    envelope = np.maximum.accumulate((found / np.arange(1, len(found) + 1))[::-1])[::-1]
    return ClassScores(
        category=category,
        objects=objects,
        ap=float(matches.measure(Metric("AP", part, category), once)[0]),
        ap50=float(matches.measure(Metric("AP50", part, category), once)[0]),
        precision=hits / kept if kept else None,
        recall=hits / objects,
        curve=np.append(envelope, 0)[np.searchsorted(found / objects, RECALLS)].round(4).tolist(),
    )


def classifier_scores(confusion: Counter[tuple[int, int]], category: int) -> ClassScores:
    objects, predicted = (sum(n for pair, n in confusion.items() if pair[side] == category) for side in (0, 1))
    hits = confusion[category, category]
    precision = hits / predicted if predicted else None
    return ClassScores(category=category, objects=objects, precision=precision, recall=hits / objects)


def choose_samples(files: list[str]) -> set[str]:
    """Evenly spaced by name: the same for every model, and not picked to flatter one."""
    ordered = sorted(files)
    return {ordered[round(place)] for place in np.linspace(0, len(ordered) - 1, _PICTURES)}


def sample(file: str, picture: Array, labels: list[Shape], predictions: list[Shape]) -> Sample:
    """`picture` is the file's, in BGR."""
    shrink = min(1.0, _SIDE / max(picture.shape[:2]))
    height, width = (max(1, round(side * shrink)) for side in picture.shape[:2])
    small = cv2.resize(picture[..., :3], (width, height), interpolation=cv2.INTER_AREA)
    jpeg = base64.b64encode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()).decode()
    return Sample(
        name=original_name(file), jpeg=jpeg, width=width, height=height, labels=labels, predictions=predictions
    )


def fastest_ms(predict: Callable[[], object], device: torch.device) -> float:
    """The fastest pass, since other work only slows one."""
    seconds: list[float] = []
    while len(seconds) < 5 or (len(seconds) < _TIMED and sum(seconds) < _TIMING_SECONDS):
        seconds.append(timed(predict, device))
    return 1000 * min(seconds)
