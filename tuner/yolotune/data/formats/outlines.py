"""Turns turned boxes, polygons in several parts and run-length masks into the one outline that YOLO has."""

import cmath
import math
from collections.abc import Sequence

import numpy as np

from yolotune.data.listing import Box
from yolotune.data.pictures import MAX_PIXELS
from yolotune.data.problems import UnusableError

_MAX_PARTS = 10_000
"""Linking them takes time in the square of their number."""


def bounds(outline: Sequence[float]) -> Box:
    return min(outline[::2]), min(outline[1::2]), max(outline[::2]), max(outline[1::2])


def turned(box: Box, degrees: float) -> list[float]:
    """The corners of a box that is turned clockwise about its centre."""
    left, top, right, bottom = box
    centre = complex(left + right, top + bottom) / 2
    turn = cmath.rect(1, math.radians(degrees) if math.isfinite(degrees) else math.nan)  # reported with the corners
    corners = [complex(left, top), complex(right, top), complex(right, bottom), complex(left, bottom)]
    return [value for c in corners for point in [centre + (c - centre) * turn] for value in (point.real, point.imag)]


def joined(polygons: list[list[float]]) -> list[float]:
    """The parts are linked there and back at their nearest corners. A part inside another becomes a hole."""
    if len(polygons) < 2:
        return polygons[0] if polygons else []
    if len(polygons) > _MAX_PARTS:
        message = f"An object has {len(polygons):,} parts and holes, and the limit is {_MAX_PARTS:,}. Smooth its mask."
        raise UnusableError("malformed", None, message)
    from scipy.spatial import KDTree  # slow to import, and rarely needed

    whole, *others = (np.reshape(polygon, (-1, 2)) for polygon in polygons)
    for part in others:
        distances, nearest = KDTree(whole).query(part)
        start = int(distances.argmin())
        at = nearest[start]
        whole = np.concatenate([whole[: at + 1], part[start:], part[: start + 1], whole[at:]])
    return list(whole.ravel().tolist())


def traced(
    runs: Sequence[int], lines: int, length: int, *, by_column: bool, corner: Sequence[float] = (0, 0)
) -> list[float]:
    """The outline of a mask of `lines` lines, from its runs of background and object in turn."""
    import cv2  # slow to import, and rarely needed

    if not 0 < sum(runs) == lines * length <= MAX_PIXELS:
        raise ValueError("the runs do not fill the mask")
    mask = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(lines, length)
    parts = []
    for contour in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        points = contour[:, 0, ::-1] if by_column else contour[:, 0]
        parts.append((points + np.add(corner, 0.5)).ravel().tolist())  # through the centres of the edge pixels
    outline = joined(sorted(parts, key=len, reverse=True))
    while 0 < len(outline) < 10:  # four corners would be taken for an oriented box
        outline += outline[-2:]
    return outline


def expanded(counts: str) -> list[int]:
    """COCO's compressed runs: five bits to a letter, and from the fourth on, less the run before last."""
    runs: list[int] = []
    value = shift = 0
    for letter in counts.encode():
        value |= ((letter - 48) & 31) << shift
        shift += 5
        if shift > 60:
            raise ValueError("a run is too long")
        if not (letter - 48) & 32:
            value -= (1 << shift) if (letter - 48) & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
