"""What a format reader returns: pictures and their labels as the user wrote them, not yet judged."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from yolotune.domain.dataset import Problem
from yolotune.domain.record import Split

PICTURE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".dng", ".heic", ".heif", ".jp2", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"}
)
"""Those that Ultralytics trains on."""
SPLITS: tuple[Split, ...] = ("train", "val", "test")
SPLIT_WORDS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
MAX_CLASSES = 100_000
MAX_KEYPOINTS = 10_000
Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""


class Shape(NamedTuple):
    """One object, in pixels."""

    label: int
    box: Box
    line: int | None = None
    outline: Sequence[float] = ()
    """x and y of each corner."""
    keypoints: Sequence[float] = ()
    """x, y and visibility of each."""


def are_numbers(values: Iterable[float]) -> bool:
    """Also as float32, in which Ultralytics reads them."""
    return all(-1e38 < value < 1e38 for value in values)


@dataclass(slots=True)
class Sample:
    name: str
    """The picture, as messages name it."""
    path: str
    split: Split | None
    label_file: str | None = None
    labels: str | list[Shape] | int | None = None
    """The text of a YOLO label file, shapes in pixels, or the picture's class. None where nothing was found."""
    drawn_on: tuple[float, float] | None = None
    """The width and height that the label file gives for the picture."""
    ignored: tuple[Box, ...] = ()
    """Regions in which nothing is to be scored."""


@dataclass
class Listing:
    format: str
    classes: list[str]
    samples: list[Sample]
    """Within a split, in the order in which stock Ultralytics would load them."""
    kpt_shape: tuple[int, int] | None = None
    flip_idx: list[int] | None = None
    kpt_oks_sigmas: list[float] | None = None
    channels: int = 3
    stock: str | None = None
    """The user's own file or folder, if stock Ultralytics finds the same pictures and labels from it."""
    problems: list[Problem] = field(default_factory=list)


@lru_cache(maxsize=4096)
def split_named(name: str) -> Split | None:
    """The split that a path speaks of, as `instances_val2017.json` and `obj_Train_data` do. The last word counts."""
    words = re.findall(r"[^\W\d_]+", name.lower())
    return next((SPLIT_WORDS[word] for word in reversed(words) if word in SPLIT_WORDS), None)
