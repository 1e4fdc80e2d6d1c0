"""Regions in which nothing is scored, as VisDrone marks crowds that were too dense to label.

Its toolkit (dropObjectsInIgr.m) drops each object and each detection that lies half or more in such regions.
Ultralytics would count those detections as false, so the regions are painted over, which leaves nothing to detect.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from yolotune.data.listing import Box

_GREY = (114, 114, 114)  # what Ultralytics pads pictures with
_STEPS = (np.arange(64) + 0.5) / 64


def is_covered(box: Box, regions: Sequence[Box]) -> bool:
    left, top, right, bottom = box
    if not (near := [r for r in regions if r[0] < right and left < r[2] and r[1] < bottom and top < r[3]]):
        return False
    x, y = left + _STEPS * (right - left), top + _STEPS[:, None] * (bottom - top)
    covered = np.zeros((len(_STEPS), len(_STEPS)), bool)
    for region in near:
        covered |= (region[0] <= x) & (x < region[2]) & (region[1] <= y) & (y < region[3])
    return bool(covered.mean() >= 0.5)


def painted_over(picture: Image.Image, regions: Sequence[Box], rows: Sequence[Sequence[float]]) -> Image.Image:
    """The boxes of `rows` keep their pixels."""
    if not regions:
        return picture
    width, height = picture.size
    objects = [
        ((x - w / 2) * width, (y - h / 2) * height, (x + w / 2) * width, (y + h / 2) * height)
        for _, x, y, w, h, *_ in rows
    ]
    mask = Image.new("L", picture.size)
    for boxes, value in ((regions, 255), (objects, 0)):
        for box in boxes:
            left, top, right, bottom = np.clip(box, 0, (width, height) * 2).round().astype(int).tolist()
            if left < right and top < bottom:
                ImageDraw.Draw(mask).rectangle((left, top, right - 1, bottom - 1), value)
    return Image.composite(Image.new("RGB", picture.size, _GREY), picture.convert("RGB"), mask)
