"""Sample pictures with their labels and predictions, as shapes that the report draws."""

import base64

import cv2
import numpy as np
import torch
from ultralytics.utils import ops
from ultralytics.utils.patches import imread

from yolotune.domain.details import Point, Sample, Shape
from yolotune.training.ultralytics.coco import Found, full_size_masks, original_name

_PICTURES = 4
_SIDE = 420
_MOST_SHAPES = 60


def choose_samples(files: list[str]) -> set[str]:
    """Evenly spaced by name: the same for every model, and not picked to flatter one."""
    ordered = sorted(files)
    return {ordered[round(place)] for place in np.linspace(0, len(ordered) - 1, _PICTURES)}


def sample(file: str, labels: list[Shape], predictions: list[Shape]) -> Sample:
    picture = imread(file)[..., :3]
    shrink = min(1.0, _SIDE / max(picture.shape[:2]))
    height, width = (max(1, round(side * shrink)) for side in picture.shape[:2])
    small = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
    jpeg = base64.b64encode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()).decode()
    return Sample(
        name=original_name(file), jpeg=jpeg, width=width, height=height, labels=labels, predictions=predictions
    )


def shapes(found: Found, labels: Found, threshold: float = 0.0) -> list[Shape]:
    """`found` is the labels themselves, or predictions in order of confidence."""
    gain, padding = labels["ratio_pad"]
    extent = np.array(labels["ori_shape"])[::-1] * np.array(gain)[::-1]

    def in_picture(points: object) -> list[Point]:
        return [(x, y) for x, y in ((np.asarray(points) - padding) / extent).round(4).tolist()]

    drawn = []
    for index, category in enumerate(found["cls"].tolist()[:_MOST_SHAPES]):
        confidence = float(found["conf"][index]) if "conf" in found else None
        if confidence is None or confidence >= threshold:
            keypoints = found["keypoints"][index].tolist() if "keypoints" in found else []
            seen = [point[:2] for point in keypoints if len(point) == 2 or point[2] >= 0.5]
            drawn.append(
                Shape(
                    category=int(category),
                    confidence=confidence,
                    outline=in_picture(_outline(found, index, labels["imgsz"])),
                    keypoints=in_picture(seen) if seen else [],
                )
            )
    return drawn


def _outline(found: Found, index: int, size: torch.Size) -> object:
    if "masks" in found:
        mask = full_size_masks(found["masks"][index : index + 1], size)[0].byte().cpu().numpy()
        if contours := cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            return cv2.approxPolyDP(max(contours, key=cv2.contourArea), max(size) / 300, closed=True)[:, 0] + 0.5
    box = found["bboxes"][index].cpu()
    if len(box) == 5:
        return ops.xywhr2xyxyxyxy(box).numpy()
    return box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2).numpy()
