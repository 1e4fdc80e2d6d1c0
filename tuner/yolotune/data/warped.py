"""Finds copies that were cropped, turned or sheared, by way of their labels.

An augmenter writes the objects in their old order, moved by one affine map. Where two pictures' labels are related so,
the map is tried on the pictures themselves.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from yolotune.data.labels import box_of
from yolotune.data.pictures import THUMBNAIL
from yolotune.data.scan import Item
from yolotune.domain.record import Task

_MIN_OBJECTS = 5  # three points fit any map, and four often do by chance
_NEIGHBOURS = 4
_MAX_MISFIT = 0.02  # of the picture's side
_MIN_LIKENESS = 0.9
_ROUGH_LIKENESS = 0.55


def find_warped(items: list[Item], thumbnails: NDArray[Any], task: Task) -> Iterator[tuple[int, int]]:
    by_classes = defaultdict(list)
    for index, item in enumerate(items):
        if len(item.rows) >= _MIN_OBJECTS:
            by_classes[tuple(row[0] for row in item.rows)].append(index)
    for members in by_classes.values():
        if len(members) < 2:
            continue
        points = np.array([[(*box_of(row, task)[:2], 1) for row in items[index].rows] for index in members])
        inverses = np.linalg.pinv(points)
        leverages = np.einsum("nij,nji->ni", points, inverses)  # which no affine map changes
        for first, second in _near_pairs(leverages[:, :8]):
            maps = inverses[first] @ points[second]
            misfits = np.abs(points[first] @ maps - points[second]).max(axis=(1, 2))
            for at in np.flatnonzero(misfits < _MAX_MISFIT):
                one, other = members[first[at]], members[second[at]]
                if _likeness(thumbnails[one], thumbnails[other], maps[at]) > _MIN_LIKENESS:
                    yield one, other


def _near_pairs(features: NDArray[Any]) -> list[NDArray[Any]]:
    """Batches of two rows of positions, the smaller first."""
    if len(features) <= 16:
        return [np.array(np.triu_indices(len(features), 1))]
    from scipy.spatial import KDTree  # slow to import

    # A fixed camera gives thousands of equal points, among which a tree is slow.
    spread = features + np.linspace(0, 1e-6, len(features))[:, None]
    nearest = KDTree(spread).query(spread, k=_NEIGHBOURS + 1, eps=1)[1]
    pairs = np.unique(np.sort([np.arange(len(features)).repeat(_NEIGHBOURS + 1), nearest.ravel()], axis=0), axis=1)
    pairs = pairs[:, pairs[0] != pairs[1]]
    return [pairs[:, start : start + 1024] for start in range(0, pairs.shape[1], 1024)]


def _likeness(ours: NDArray[Any], theirs: NDArray[Any], affine: NDArray[Any]) -> float:
    """The correlation of the two where they overlap, once the second is moved onto the first."""
    if not 0.3 < abs(np.linalg.det(affine[:2, :2])) < 3:
        return 0
    coefficients = (affine[:, :2].T * (1, 1, THUMBNAIL)).ravel().tolist()
    moved = Image.fromarray(theirs.astype(np.float32)).transform(
        (THUMBNAIL, THUMBNAIL), Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR
    )
    shared = (np.asarray(moved) > 2) & (ours > 2)  # augmenters fill the corners with black
    if shared.mean() < 0.4:
        return 0
    one, other = (values - values.mean() for values in (ours[shared].astype(float), np.asarray(moved)[shared]))
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))


def roughly_alike(ours: NDArray[Any], theirs: NDArray[Any]) -> bool:
    """Whether some turn, flip, zoom and shift makes two thumbnails agree in the middle. Too loose to stand alone."""
    half = THUMBNAIL // 2
    one, other = (square.reshape(half, 2, half, 2).mean(axis=(1, 3)).ravel() for square in (ours, theirs))
    upright = one[_views()[0]] - one[_views()[0]].mean()
    for tried in (_views()[:1], _views()):  # most frames of a video agree as they are
        views = other[tried]
        views = views - views.mean(axis=1, keepdims=True)
        if (views @ upright > _ROUGH_LIKENESS * np.linalg.norm(upright) * np.linalg.norm(views, axis=1)).any():
            return True
    return False


@cache
def _views() -> NDArray[Any]:
    """For each view of a half-size thumbnail, the upright one first, where the points of its middle lie."""
    half = THUMBNAIL // 2
    steps = np.arange(half) - (half - 1) / 2
    disc = (points := (steps + 1j * steps[:, None]).ravel())[np.abs(points) < 0.45 * half]
    turns = np.outer([1, 0.85, 1.15], np.exp(2j * np.pi * np.arange(24) / 24)).reshape(-1, 1)
    moved = np.concatenate([turns * disc, turns * disc.conj()])
    moved = np.concatenate([moved + shift for shift in (0, 1, -1, 1j, -1j, 1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j)])
    x, y = (np.clip(np.rint(part + (half - 1) / 2), 0, half - 1).astype(int) for part in (moved.real, moved.imag))
    return np.asarray(y * half + x)
