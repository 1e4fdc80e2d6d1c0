"""A generated dataset of coloured shapes, which a tiny model learns in a few epochs."""

import math
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from yolotune.domain.record import Task

_SHAPES = {  # name: (colour, corners); in alphabetical order, which is how class folders are numbered
    "disc": ((225, 60, 50), 12),
    "square": ((60, 205, 80), 4),
    "triangle": ((70, 110, 240), 3),
}
_NAMES = list(_SHAPES)
Points = NDArray[np.float64]


def make_dataset(
    folder: Path, task: Task, *, train: int, val: int, test: int = 0, size: int = 64, seed: int = 0
) -> Path:
    """Writes that many pictures for each split, and returns what Ultralytics takes as `data=`."""
    folder = folder.absolute()
    splits = {split: count for split, count in {"train": train, "val": val, "test": test}.items() if count}
    for number, (split, count) in enumerate(splits.items()):
        for index in range(count):
            rng = np.random.default_rng([seed, number, index])
            first = index % len(_NAMES)
            picture, rows = _draw_scene(rng, task, size, first)
            name = f"{split}_{index:06d}"
            place = folder / split / _NAMES[first] if task == "classify" else folder / "images" / split
            place.mkdir(parents=True, exist_ok=True)
            picture.save(place / f"{name}.jpg", quality=92)
            if task != "classify":
                (folder / "labels" / split).mkdir(parents=True, exist_ok=True)
                (folder / "labels" / split / f"{name}.txt").write_text("".join(rows))
    if task == "classify":
        return folder
    description: dict[str, object] = {split: f"images/{split}" for split in splits}
    description["names"] = dict(enumerate(_NAMES))
    if task == "pose":
        description |= {"kpt_shape": [3, 3], "flip_idx": [0, 2, 1]}
    (folder / "data.yaml").write_text(yaml.safe_dump(description, sort_keys=False))
    return folder / "data.yaml"


def _draw_scene(rng: np.random.Generator, task: Task, size: int, first: int) -> tuple[Image.Image, list[str]]:
    # A mottled ground makes every picture unlike every other, however alike their shapes.
    ground = rng.integers(15, 85, (12, 12, 1)) + rng.integers(0, 15, (12, 12, 3))
    picture = Image.fromarray(ground.astype(np.uint8)).resize((size, size), Image.Resampling.BILINEAR)
    pen = ImageDraw.Draw(picture)
    placed: list[tuple[Points, float]] = []
    rows = []
    for attempt in range(1 if task == "classify" else 5):
        label = int(rng.integers(len(_NAMES))) if attempt else first
        radius = rng.uniform(0.15, 0.26)
        centre = rng.uniform(radius + 0.01, 0.99 - radius, 2)
        if any(math.dist(centre, other) < radius + reach for other, reach in placed):
            continue
        placed.append((centre, radius))
        colour, corners = _SHAPES[_NAMES[label]]
        angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners + np.pi / 2
        outline = radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        turn = np.eye(2)
        if task == "obb":  # stretched, so that the shape has a direction to find
            outline *= (1.0, 0.6)
            angle = rng.uniform(0, np.pi)
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        shade = tuple(int(value) for value in np.clip(colour + rng.integers(-20, 21, 3), 0, 255))
        pen.polygon(((outline @ turn + centre) * size - 0.5).ravel().tolist(), fill=shade)
        values = _describe(task, outline, turn, centre)
        rows.append(f"{label} {' '.join(f'{value:.6g}' for value in values)}\n")
    return picture, rows


def _describe(task: Task, outline: Points, turn: Points, centre: Points) -> list[float]:
    (left, top), (right, bottom) = outline.min(axis=0), outline.max(axis=0)
    if task == "obb":
        corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        return list(np.clip(corners @ turn + centre, 0, 1).ravel())
    if task == "segment":
        return list((outline + centre).ravel())
    x, y = centre + np.array([left + right, top + bottom]) / 2
    width, height = right - left, bottom - top
    keypoints = [x, y - height / 4, 2, x - width / 4, y + height / 4, 2, x + width / 4, y + height / 4, 2]
    return [x, y, width, height, *(keypoints if task == "pose" else [])]
