"""What the stock validator holds of a picture, as COCO JSON."""

from typing import Any

import torch
from torch.nn.functional import interpolate
from ultralytics.utils import ops

from yolotune.training.coco_files import MOST_PREDICTIONS, Box, CocoFiles

Found = dict[str, Any]
"""One picture's objects, as the stock validator holds them."""

_MASKS_AT_ONCE = 10  # each is as large as the original picture


def full_size_masks(masks: torch.Tensor, size: Any) -> torch.Tensor:
    """The validator keeps masks at a quarter of the input's size."""
    return interpolate(masks[None].float(), tuple(size), mode="bilinear")[0].gt(0.5) if len(masks) else masks


def add_objects(coco: CocoFiles, validator: Any, labels: Found, predictions: Found) -> None:
    file, (height, width) = labels["im_file"], labels["ori_shape"]
    coco.add_picture(file, width, height, labels["cls"].tolist(), _upright(labels["bboxes"], labels))
    best = predictions["conf"].argsort(descending=True)[:MOST_PREDICTIONS]
    for chosen in best.split(_MASKS_AT_ONCE if "masks" in predictions else MOST_PREDICTIONS) if len(best) else ():
        some = {name: values[chosen] for name, values in predictions.items()}
        if "masks" in some:
            some["masks"] = full_size_masks(some["masks"], labels["imgsz"])
        validator.jdict = []
        validator.pred_to_json(validator.scale_preds(some, labels), labels)
        for row, category, box in zip(validator.jdict, some["cls"], _upright(some["bboxes"], labels), strict=True):
            coco.add_prediction(file, int(category), row | {"bbox": box})


def _upright(boxes: torch.Tensor, labels: Found) -> list[Box]:
    """An oriented box gives the upright one around it."""
    if not len(boxes):
        return []
    if boxes.shape[1] == 5:
        corners = ops.xywhr2xyxyxyxy(boxes)
        boxes = torch.cat([corners.amin(1), corners.amax(1)], 1)
    scaled = ops.scale_boxes(labels["imgsz"], boxes.clone(), labels["ori_shape"], labels["ratio_pad"])
    return [[round(value, 2) for value in box] for box in ops.xyxy2ltwh(scaled).tolist()]
