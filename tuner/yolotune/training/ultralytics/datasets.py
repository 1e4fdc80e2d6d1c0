"""Stock's datasets over pictures that are already decoded. For training they make whole batches, as arrays."""

import math
import random
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torchvision import transforms
from ultralytics.data.augment import classify_augmentations
from ultralytics.data.dataset import ClassificationDataset, YOLODataset
from ultralytics.utils.ops import xywh2xyxy

from yolotune.training.decoded import Decoded
from yolotune.training.ultralytics import augmentation, device_painting, outlines
from yolotune.training.ultralytics.scene import Pixels

Arrays = dict[str, NDArray[Any]]
Room = Callable[[int], Pixels]
"""Gives that many bytes, for a batch's pixels."""


class LabelledPictures(YOLODataset):  # type: ignore[misc]
    """Draws the same samples as a stock dataset with cache=False.

    Stock's cache=ram is no substitute: it makes mosaics of any pictures, where this takes the latest loaded.
    """

    def __init__(self, scanned: YOLODataset, decoded: Decoded, **options: Any):
        self._scanned, self._decoded = scanned, decoded
        self._position = {file: index for index, file in enumerate(scanned.im_files)}  # rect reorders the files
        super().__init__(img_path=scanned.img_path, data=scanned.data, **options)

    def get_img_files(self, img_path: str) -> list[str]:
        files = len(self._scanned.label_files)
        random.sample(range(files), min(5, files))  # stock draws five files here, to time the disk
        return list(self._scanned.im_files)

    def get_labels(self) -> list[dict[str, Any]]:
        return [dict(label) for label in self._scanned.labels]

    def load_image(self, i: int) -> Any:
        pixels, original = self._decoded[self._position[self.im_files[i]]]
        return pixels, original, pixels.shape[:2]


class AugmentedPictures(LabelledPictures):
    format_class = augmentation.Format

    def __init__(self, scanned: YOLODataset, decoded: Decoded, **options: Any):
        self._held: dict[int, Any] = {}
        super().__init__(scanned, decoded, **options)

    def build_transforms(self, hyp: Any) -> Any:
        with augmentation.describing():
            return super().build_transforms(hyp)

    def set_buffer(self, indices: Sequence[int]) -> None:
        """Sets the pictures that mosaics are made from."""
        self.buffer, self._held = list(indices), {index: self._held.get(index) for index in indices}

    def get_image_and_label(self, index: int) -> dict[str, Any]:
        """A picture is read once while it is in the buffer, which is as stock fills and empties it."""
        is_new = index not in self._held
        sample, boxes, segments, keypoints = self._held[index] = self._held.get(index) or self._read(index)
        if is_new:
            self.buffer.append(index)
            if len(self.buffer) >= max(self.max_buffer_length, 2):
                del self._held[self.buffer.pop(0)]
        copies = boxes.copy(), segments.copy("K"), None if keypoints is None else keypoints.copy()
        return {**sample, "instances": augmentation.Instances(*copies, "xyxy", normalized=False)}

    def _read(self, index: int) -> tuple[Any, ...]:
        """Labels as corners in pixels, which is what the first transform would turn stock's into."""
        label = self.labels[index]
        pixels, original, (height, width) = self.load_image(index)
        sample = {"im_file": label["im_file"], "ori_shape": original, "img": pixels, "cls": label["cls"]}
        if self.rect:
            sample["rect_shape"] = self.batch_shapes[self.batch[index]]
        scale = np.array((width, height, width, height), np.float32)
        points, longest = 100 if self.use_obb else 1000, max(map(len, label["segments"]), default=0)
        segments = outlines.resampled(label["segments"], longest + 1 if longest > points else points)
        segments *= scale[:2]
        keypoints = label["keypoints"]
        if keypoints is not None:
            keypoints = keypoints * np.array((width, height, 1), np.float32)
        return sample, xywh2xyxy(label["bboxes"]) * scale, segments, keypoints

    def most_bytes(self, *, on_device: bool) -> int:
        """That one picture of a batch can take."""
        side = math.ceil(self.imgsz / self.stride) * self.stride
        return int(side**2 * self.channels * (4 if on_device else 1))

    def arrays(self, indices: Sequence[int], room: Room, *, on_device: bool) -> Arrays:
        """With `on_device`, the pictures are left for `device_painting` to finish."""
        with augmentation.shortcuts():
            samples = [self[index] for index in indices]
        scenes = [sample.pop("img") for sample in samples]
        batch = {name: np.concatenate([sample[name] for sample in samples]) for name in samples[0]}
        batch["batch_idx"] = np.arange(len(samples), dtype=np.float32).repeat([len(each["cls"]) for each in samples])
        if on_device:
            return batch | device_painting.describe(scenes, room)
        height, width, channels = scenes[0].shape
        batch["img"] = room(len(scenes) * channels * height * width).reshape(-1, channels, height, width)
        for scene, out in zip(scenes, batch["img"], strict=True):
            augmentation.PAINTER.paint(scene, out)
        return batch


class ClassPictures(ClassificationDataset):  # type: ignore[misc]
    def __init__(self, scanned: ClassificationDataset, decoded: Decoded, torch_transforms: Any):
        self.samples, self.base, self._decoded = scanned.samples, scanned.base, decoded
        self.torch_transforms = torch_transforms

    def __getitem__(self, i: int) -> dict[str, Any]:
        return {"img": self.torch_transforms(self._picture(i)), "cls": self.samples[i][1]}

    def _picture(self, index: int) -> Image.Image:
        pixels, _ = self._decoded[index]
        return Image.frombuffer("RGB", pixels.shape[1::-1], np.ascontiguousarray(pixels), "raw", "BGR", 0, 1)


class AugmentedClassPictures(ClassPictures):
    """Leaves pixels as bytes. Stock only divides them by 255 before it erases, and that is done for the whole batch."""

    def __init__(self, scanned: ClassificationDataset, decoded: Decoded, args: Any):
        stock = classify_augmentations(
            size=args.imgsz,
            scale=(1.0 - args.scale, 1.0),
            hflip=args.fliplr,
            vflip=args.flipud,
            **{name: getattr(args, name) for name in ("erasing", "auto_augment", "hsv_h", "hsv_s", "hsv_v")},
        )
        *on_pictures, _to_tensor, _normalise, erase = stock.transforms
        for step in on_pictures:
            if hasattr(step, "_augmentation_space"):  # torchvision makes this table again for every picture
                step._augmentation_space = cache(step._augmentation_space)
        super().__init__(scanned, decoded, transforms.Compose([*on_pictures, _planes, erase]))

    def most_bytes(self, *, on_device: bool) -> int:
        return int(3 * self.imgsz**2)

    def arrays(self, indices: Sequence[int], room: Room, *, on_device: bool) -> Arrays:
        pixels = room(len(indices) * self.most_bytes(on_device=False)).reshape(-1, 3, self.imgsz, self.imgsz)
        with augmentation.shortcuts():
            for index, out in zip(indices, pixels, strict=True):
                picture = self[index]["img"]  # in floats, if stock's own transforms were put in place of ours
                out[:] = (picture.mul(255).round() if picture.is_floating_point() else picture).numpy()
        return {"img": pixels, "cls": np.array([self.samples[index][1] for index in indices])}


def _planes(picture: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.stack([np.asarray(plane) for plane in picture.split()]))
