"""Counts and sizes, and the warnings that follow from them."""

from collections import Counter
from typing import Literal

import numpy as np

from yolotune.data.labels import box_of
from yolotune.data.listing import SPLITS
from yolotune.data.problems import Problems, some
from yolotune.data.scan import Item
from yolotune.domain.dataset import Problem, SplitSize
from yolotune.domain.record import Record, Split, Task

MIN_VAL_PICTURES = 50
MIN_OBJECT_PIXELS = 8  # the stride of a YOLO model's finest grid
_MANY = 0.25


class SplitCounts(SplitSize):
    per_class: list[int]
    """Objects of each class."""


class ObjectSize(Record):
    """The side of a square of the box's area, in pixels at `imgsz`."""

    low: float
    """A tenth of the objects are smaller."""
    median: float
    high: float
    """A tenth are larger."""


class Check(Record):
    """What is in a dataset and what is wrong with it. Counts are of what would be trained on."""

    format: str
    task: Task | None = None
    """None if the dataset could not be read."""
    classes: list[str] = []
    splits: dict[Split, SplitCounts] = {}
    test_origin: Literal["given", "held out of val", "made"] | None = None
    imgsz: int
    object_sizes: list[ObjectSize | None] = []
    """For each class, unless it has no boxes."""
    digest: str | None = None
    """The `Dataset.digest` that a job would have. None if there is an error."""
    problems: list[Problem] = []
    """Errors first."""

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]


def count_splits(items: list[Item], classes: list[str], problems: Problems) -> dict[Split, SplitCounts]:
    splits = {}
    for split in SPLITS:
        if members := [item for item in items if item.split == split]:
            counts = Counter([row[0] for item in members for row in item.rows])
            per_class = [counts[label] for label in range(len(classes))]
            splits[split] = SplitCounts(images=len(members), objects=counts.total(), per_class=per_class)

    unused = {label for label in range(len(classes)) if not any(size.per_class[label] for size in splits.values())}
    if unused and len(unused) < len(classes):
        problems.warn("missing-class", None, f"No picture shows {some([classes[label] for label in sorted(unused)])}.")
    for split, size in splits.items():
        missing = [name for label, name in enumerate(classes) if not size.per_class[label] and label not in unused]
        if missing and size.objects:
            effect = "the model cannot learn that" if split == "train" else "its scores leave that out"
            problems.warn("missing-class", None, f"The {split} split has no {some(missing)}, so {effect}.", topic=split)
    if "val" in splits and splits["val"].images < MIN_VAL_PICTURES:
        message = (
            f"With {splits['val'].images} validation pictures, luck can outweigh the difference between two trials. "
            f"Use at least {MIN_VAL_PICTURES}."
        )
        problems.warn("small-val", None, message)
    return splits


def measure_objects(
    items: list[Item], classes: list[str], task: Task, imgsz: int, problems: Problems
) -> list[ObjectSize | None]:
    if task == "classify":
        return []
    areas: list[list[float]] = [[] for _ in classes]
    for item in items:
        width, height, *_ = item.header
        scale = imgsz**2 * min(width, height) / max(width, height)
        for row in item.rows:
            box = box_of(row, task)
            areas[int(row[0])].append(box[2] * box[3] * scale)

    sizes: list[ObjectSize | None] = []
    small, needed = [], 0.0
    for name, values in zip(classes, areas, strict=True):
        if not values:
            sizes.append(None)
            continue
        sides = np.sqrt(values)
        low, median, high = np.quantile(sides, [0.1, 0.5, 0.9]).round(1).tolist()
        sizes.append(ObjectSize(low=low, median=median, high=high))
        if (share := float(np.mean(sides < MIN_OBJECT_PIXELS))) > _MANY:
            small.append(f"{share:.0%} of {name}")
            needed = max(needed, imgsz * MIN_OBJECT_PIXELS / max(float(np.quantile(sides, _MANY)), 0.01))
    if small:
        message = (
            f"At imgsz={imgsz}, objects under {MIN_OBJECT_PIXELS} pixels across are hard to find: {some(small)}. "
            f"Consider imgsz={int(-(-needed // 32) * 32)}, or cutting the pictures into tiles."
        )
        problems.warn("small-objects", None, message)
    return sizes
