"""Stock's results for polygon labels, with the work that does not change them left out."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from ultralytics.data.utils import polygon2mask

Points = NDArray[np.float32]


def resampled(outlines: Sequence[Points], n: int) -> Points:
    """Each with `n` points. All of an outline's x lie together in memory, since stock works on one axis at a time."""
    out = np.empty((len(outlines), 2, n), np.float32)
    for row, outline in zip(out, outlines, strict=True):
        if len(outline) == n:
            row[:] = outline.T
            continue
        closed = np.empty((len(outline) + 1, 2))
        closed[:-1], closed[-1] = outline, outline[0]
        points = np.interp(*_places(len(closed), n), closed.view(np.complex128)[:, 0])
        row[0], row[1] = points.real, points.imag
    return out.transpose(0, 2, 1)


@lru_cache(512)
def _places(corners: int, n: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Where along an outline its new points lie, and where its corners do. The corners stay, if there is room."""
    own = np.arange(float(corners))
    if corners >= n:
        return np.linspace(0, corners - 1, n), own
    return np.sort(np.concatenate([np.linspace(0, corners - 1, n - corners), own])), own


def warped(outlines: Points, warp: Points, size: tuple[int, int], *, rotated: bool) -> tuple[Points, Points]:
    """The boxes of what is in view, and the outlines. Stock cuts `rotated` boxes to the view afterwards."""
    count, n, _ = outlines.shape
    points = np.empty((count, n, 3), np.float32)
    points[..., 0], points[..., 1], points[..., 2] = outlines[..., 0], outlines[..., 1], 1
    points = (points.reshape(-1, 3) @ warp.T).reshape(count, n, 3)
    moved = np.empty((count, 2, n), np.float32)
    for axis in (0, 1):
        np.divide(points[..., axis], points[..., 2], out=moved[:, axis])
    boxes = np.concatenate([moved.min(2), moved.max(2)], axis=1)
    width, height = size
    for index, (left, top, right, bottom) in enumerate(boxes.tolist()):
        if right < 0 or bottom < 0 or left > width or top > height:
            boxes[index] = moved[index] = 0
        elif not rotated and (left < 0 or top < 0 or right > width or bottom > height):
            box = boxes[index] = _box_in_view(moved[index], (left, top), (right, bottom), size)
            moved[index].clip(box[:2, None], box[2:, None], out=moved[index])
    return boxes, moved.transpose(0, 2, 1)


def _box_in_view(outline: Points, low: tuple[float, float], high: tuple[float, float], size: tuple[int, int]) -> Points:
    """Around the points in view, the places where edges leave the view, and the view's corners that are enclosed."""
    x, y = outline
    points = [outline.compress((x >= 0) & (y >= 0) & (x <= size[0]) & (y <= size[1]), axis=1)]
    edges = np.concatenate([outline[:, 1:], outline[:, :1]], axis=1) - outline
    sides = [[side for side in (0, size[axis]) if low[axis] - 0.01 < side < high[axis] + 0.01] for axis in (0, 1)]
    for axis in (0, 1):
        for side in sides[axis]:
            with np.errstate(divide="ignore", invalid="ignore"):
                along = (side - outline[axis]) / edges[axis]
            crossing = ((along >= 0) & (along <= 1)).nonzero()[0]
            places = outline.take(crossing, 1) + along[crossing] * edges.take(crossing, 1)
            points.append(places.compress((places[1 - axis] >= 0) & (places[1 - axis] <= size[1 - axis]), axis=1))
    for corner in product(*sides):
        if cv2.pointPolygonTest(outline.T, corner, False) >= 0:
            points.append(np.array(corner, np.float32)[:, None])
    seen = np.concatenate(points, axis=1)
    return np.concatenate([seen.min(1), seen.max(1)]) if seen.size else np.zeros(4, np.float32)


def masks(outlines: Points, size: tuple[int, int], ratio: int) -> NDArray[np.uint8]:
    """One for each outline, `ratio` times smaller than `size`, which is a height and a width."""
    height, width = size
    out = np.zeros((len(outlines), height // ratio, width // ratio), np.uint8)
    if height % ratio or width % ratio:  # only whole cells shrink the same on their own as in the full picture
        for mask, outline in zip(out, outlines, strict=True):
            mask[:] = polygon2mask(size, [outline.reshape(-1)], downsample_ratio=ratio)
        return out
    full = np.zeros(size, np.uint8)
    for mask, outline in zip(out, outlines, strict=True):
        corners: Any = outline.astype(np.int32, order="C")
        x, y, across, down = cv2.boundingRect(corners)
        cells = mask[max(y, 0) // ratio : (y + down) // ratio + 1, max(x, 0) // ratio : (x + across) // ratio + 1]
        if cells.size:
            cv2.fillPoly(full, [corners], 1)
            part = full[max(y, 0) // ratio * ratio :, max(x, 0) // ratio * ratio :]
            part = part[: cells.shape[0] * ratio, : cells.shape[1] * ratio]
            cells[:] = cv2.resize(part, cells.shape[::-1])
            part[:] = 0
    return out
