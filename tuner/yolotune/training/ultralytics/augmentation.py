"""Stock's transforms, with their random draws and labels, changed to describe a `Scene` in place of painting it."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torchvision.transforms import autoaugment
from ultralytics.data import augment as stock
from ultralytics.utils import instance
from ultralytics.utils.ops import xyxyxyxy2xywhr

from yolotune.training.ultralytics import outlines
from yolotune.training.ultralytics.scene import Painter, Scene, Tile

Labels = dict[str, Any]
_STOCK_APPLY_OP = autoaugment._apply_op
PAINTER = Painter()
"""One for the process, which augments in one thread."""


class Instances(stock.Instances):  # type: ignore[misc]
    """Stock goes column by column, and through outlines and keypoints that are not there."""

    def add_padding(self, padw: int, padh: int) -> None:
        if len(self.segments) or self.keypoints is not None:
            super().add_padding(padw, padh)
        else:
            self._bboxes.bboxes += np.array((padw, padh, padw, padh), np.float32)

    def clip(self, w: int, h: int, preserve_obb: bool = False) -> None:
        if preserve_obb or self._bboxes.format != "xyxy":
            super().clip(w, h, preserve_obb)
            return
        limits = np.array((w, h, w, h), np.float32)
        _clip(self.bboxes, limits)
        if len(self.segments):
            _clip(self.segments, limits[:2])
        if self.keypoints is not None:
            places = self.keypoints[..., :2]
            self.keypoints[..., 2][((places < 0) | (places > limits[:2])).any(-1)] = 0
            _clip(places, limits[:2])


def _clip(values: NDArray[np.float32], limits: NDArray[np.float32]) -> None:
    np.minimum(np.maximum(values, 0, out=values), limits, out=values)


class Mosaic(stock.Mosaic):  # type: ignore[misc]
    def apply_image(self, labels: Labels, params: Labels) -> Labels:
        tiles = [Tile(part["labels_patch"]["img"], part["padw"], part["padh"]) for part in params["layout"]]
        side = 2 * self.imgsz
        labels["img"] = Scene(tiles, (side, side), (side, side, tiles[0].pixels.shape[2]))
        return labels


class RandomPerspective(stock.RandomPerspective):  # type: ignore[misc]
    def apply_image(self, labels: Labels, params: Labels) -> Labels:
        scene = labels["img"] = Scene.of(labels["img"])
        width, height = params["size"]
        scene.warp, scene.perspective = params["M"], bool(self.perspective)
        scene.shape = (height, width, scene.shape[2])
        return labels

    def apply_segments(self, segments: outlines.Points, warp: outlines.Points, size: tuple[int, int]) -> Any:
        return outlines.warped(segments, warp, size, rotated=self.preserve_obb)


class CopyPaste(stock.CopyPaste):  # type: ignore[misc]
    def apply_image(self, labels: Labels, params: Labels) -> Any:
        if not len(params["selected"]):
            return labels
        labels["img"], params["labels2_img"] = PAINTER.so_far(labels["img"]), PAINTER.so_far(params["labels2_img"])
        return super().apply_image(labels, params)


class MixUp(stock.MixUp):  # type: ignore[misc]
    def apply_image(self, labels: Labels, params: Labels) -> Labels:
        """A strip at a time, since stock blends in doubles, and a whole picture of those overflows the CPU's cache."""
        first, second = PAINTER.so_far(labels["img"]), PAINTER.so_far(labels["mix_labels"][0]["img"])
        rows = max(2**15 // first[0].size, 1)
        for top in range(0, len(first), rows):
            strips = {"img": first[top : top + rows], "mix_labels": [{"img": second[top : top + rows]}]}
            first[top : top + rows] = super().apply_image(strips, params)["img"]
        labels["img"] = first
        return labels


class CutMix(stock.CutMix):  # type: ignore[misc]
    def apply_image(self, labels: Labels, params: Labels) -> Any:
        for each in () if params.get("skip") else (labels, *labels["mix_labels"]):
            each["img"] = PAINTER.so_far(each["img"])
        return super().apply_image(labels, params)


class Albumentations(stock.Albumentations):  # type: ignore[misc]
    def __call__(self, labels: Labels) -> Any:
        if self.transform is not None:  # the package is installed
            labels["img"] = PAINTER.so_far(labels["img"])
        return super().__call__(labels)


class RandomHSV(stock.RandomHSV):  # type: ignore[misc]
    def __call__(self, labels: Labels) -> Labels:
        scene = labels["img"] = Scene.of(labels["img"])
        gains = (self.hgain, self.sgain, self.vgain)
        if scene.shape[2] == 3 and any(gains):
            scene.shift = np.random.uniform(-1, 1, 3) * gains
        return labels


class RandomFlip(stock.RandomFlip):  # type: ignore[misc]
    def apply_image(self, labels: Labels, params: Labels) -> Labels:
        setattr(labels["img"], "upside_down" if self.direction == "vertical" else "mirrored", params["flip"])
        return labels


class Format(stock.Format):  # type: ignore[misc]
    """Gives arrays where stock gives tensors, and only what training reads."""

    def __call__(self, labels: Labels) -> Labels:
        scene, classes, instances = labels["img"], labels["cls"], labels["instances"]
        height, width, channels = scene.shape
        scene.rgb = random.uniform(0, 1) > self.bgr and channels == 3
        instances.denormalize(width, height)
        sample = {"img": scene}
        if self.return_mask:
            order, sample["masks"], sample["sem_masks"] = self._masks(instances.segments, classes[:, 0], height, width)
            classes, instances = classes[order], stock.Instances(instances.bboxes[order])
        boxes = xyxyxyxy2xywhr(instances.segments).astype(np.float32) if self.return_obb else instances.bboxes
        boxes[:, :4] /= np.array((width, height, width, height), np.float32)
        if self.return_keypoint:
            sample["keypoints"] = instances.keypoints / np.array((width, height, 1), np.float32)
        return sample | {"cls": classes, "bboxes": boxes}

    def _masks(self, segments: outlines.Points, classes: NDArray[Any], height: int, width: int) -> tuple[Any, Any, Any]:
        """The objects' order, their masks, and each cell's class, which is the smallest object's there."""
        if self.mask_ratio > min(height, width):
            raise ValueError(f"mask_ratio is {self.mask_ratio}, but can be at most {min(height, width)} at this size")
        masks = outlines.masks(segments, (height, width), self.mask_ratio)
        areas = np.array([np.count_nonzero(mask) for mask in masks], np.uint64)
        # Stock negates unsigned areas, which leaves an empty mask first; and it settles ties in two ways.
        order = np.argsort(-areas) if self.mask_overlap else np.argsort(areas, kind="stable")[::-1]
        kind = np.int32 if len(masks) > 255 else np.uint8
        numbers = np.zeros(masks.shape[1:], kind)
        for number, index in enumerate(order, 1):
            np.maximum(numbers, masks[index] * kind(number), out=numbers)
        background = classes[order[-1]] if self.mask_overlap and len(order) else 0
        by_cell = np.array([background, *classes[order]], np.float32).take(numbers)[None]
        return (order, numbers[None], by_cell) if self.mask_overlap else (slice(None), masks, by_cell)


def describing() -> AbstractContextManager[Any]:
    """In this block, stock builds its chain of transforms from ours."""
    ours = (Mosaic, RandomPerspective, CopyPaste, MixUp, CutMix, Albumentations, RandomHSV, RandomFlip)
    return _replaced(*((stock, transform.__name__, transform) for transform in ours))


def shortcuts() -> AbstractContextManager[Any]:
    """In this block, stock's transforms call quicker functions that give the same results."""
    return _replaced(
        (stock, "Instances", Instances),
        (instance, "resample_segments", outlines.resampled),
        (autoaugment, "_apply_op", _apply_op),
    )


def _apply_op(picture: Any, name: str, magnitude: float, *options: Any, **named: Any) -> Any:
    """torchvision moves a picture by whole pixels through Pillow's general, and slow, interpolation."""
    if name not in ("TranslateX", "TranslateY") or not isinstance(picture, Image.Image):
        return _STOCK_APPLY_OP(picture, name, magnitude, *options, **named)
    left, top = (-int(magnitude), 0) if name == "TranslateX" else (0, -int(magnitude))
    return picture.crop((left, top, left + picture.width, top + picture.height))


@contextmanager
def _replaced(*names: tuple[Any, str, Any]) -> Iterator[None]:
    """As mock's patch does, but cheap enough to enter for every batch."""
    before = [(module, name, getattr(module, name)) for module, name, _ in names]
    try:
        for replacement in names:
            setattr(*replacement)
        yield
    finally:
        for original in before:
            setattr(*original)
