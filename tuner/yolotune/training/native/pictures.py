"""A prepared dataset's pictures and labels, decoded once on a node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
import torch
from PIL import ExifTags, Image

from yolotune.domain.dataset import Dataset
from yolotune.domain.record import Split
from yolotune.training.decoded import Decoded
from yolotune.training.matches import Array
from yolotune.training.native.networks import read_picture

_SCORING_PIXELS = 8 * 640 * 640
_MOST_OPEN = 16
_TURNED = (5, 6, 7, 8)  # the EXIF orientations that swap width and height


@dataclass(frozen=True)
class Labelled:
    file: str
    classes: Array
    boxes: Array
    """Left, top, right and bottom, as shares of the picture. A classifier's picture has one class and no box."""
    size: tuple[int, int] = (0, 0)
    """The original width and height, of a picture with boxes."""


def read_split(data: Path, dataset: Dataset, split: Split) -> list[Labelled]:
    """In the order in which Ultralytics scores them, so that resamples are paired across families too."""
    if dataset.task == "classify":
        return [
            Labelled(str(file), np.array([dataset.classes.index(name)]), np.zeros((0, 4)))
            for name in sorted(dataset.classes)
            for file in sorted((data / split / name).glob("*"))
        ]
    files = sorted((data.parent / "images" / split).iterdir())
    found = [_with_boxes(file, data.parent / "labels" / split / f"{file.stem}.txt") for file in files]
    return [found[index] for index in np.argsort([each.size[1] / each.size[0] for each in found])]


def _with_boxes(file: Path, labels: Path) -> Labelled:
    rows = [np.array(line.split(), dtype=np.float32) for line in labels.read_text().splitlines()]
    boxes = np.zeros((len(rows), 4), dtype=np.float32)
    for box, row in zip(boxes, rows, strict=True):
        points = row[1:].reshape(-1, 2)  # a centre and a size, or an outline
        corners = points if len(points) > 2 else points[0] + np.array([[-0.5], [0.5]]) * points[1]
        box[:] = *corners.min(axis=0), *corners.max(axis=0)
    with Image.open(file) as picture:
        width, height = picture.size
        # Asking a PNG that has shown no EXIF would decode it.
        turned = "exif" in picture.info and picture.getexif().get(ExifTags.Base.Orientation) in _TURNED
    classes = np.array([row[0] for row in rows], dtype=np.int64)
    return Labelled(str(file), classes, boxes.clip(0, 1), (height, width) if turned else (width, height))


class Fitted:
    """One split, at one size."""

    def __init__(self, labels: list[Labelled], imgsz: int, fit: str, threads: int) -> None:
        self.labels, self._imgsz, self._threads = labels, imgsz, threads
        self._decoded = Decoded(
            [each.file for each in labels],
            lambda index: (read_picture(labels[index].file, imgsz, fit), labels[index].size[::-1]),
            f"RGB {fit} {imgsz}",
            threads,
        )

    def take(self, indices: Sequence[int], device: torch.device) -> list[torch.Tensor]:
        """Channels first, from 0 to 1."""
        if self._decoded.kept == len(self.labels) or self._threads == 1:
            pictures = [self._decoded[index] for index in indices]
        else:
            with ThreadPool(self._threads) as pool:
                pictures = pool.map(self._decoded.__getitem__, indices)
        return [torch.tensor(pixels, device=device).permute(2, 0, 1).contiguous() / 255 for pixels, _ in pictures]

    def in_order(self) -> Iterator[range]:
        """Batches that depend on the size alone, so that a score does not depend on a trial's batch."""
        every, step = range(len(self.labels)), min(max(_SCORING_PIXELS // self._imgsz**2, 1), 32)
        return (every[start : start + step] for start in every[::step])


class Pictures:
    def __init__(self, data: Path, dataset: Dataset, threads: int) -> None:
        self.dataset = dataset
        self.labels = labels = cache(lambda split: read_split(data, dataset, split))
        self.fitted = lru_cache(_MOST_OPEN)(lambda split, imgsz, fit: Fitted(labels(split), imgsz, fit, threads))
