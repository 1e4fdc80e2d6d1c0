"""A picture's labels and predictions, as shapes that the report draws."""

import cv2
import numpy as np
import torch
from ultralytics.utils import ops

from yolotune.domain.details import Point, Shape
from yolotune.training.close_look import MOST_SHAPES
from yolotune.training.ultralytics.coco import Found, full_size_masks


def shapes(found: Found, labels: Found, threshold: float = 0.0) -> list[Shape]:
    """`found` is the labels themselves, or predictions in order of confidence."""
    gain, padding = labels["ratio_pad"]
    extent = np.array(labels["ori_shape"])[::-1] * np.array(gain)[::-1]

    def in_picture(points: object) -> list[Point]:
        return [(x, y) for x, y in ((np.asarray(points) - padding) / extent).round(4).tolist()]

    drawn = []
    for index, category in enumerate(found["cls"].tolist()[:MOST_SHAPES]):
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
