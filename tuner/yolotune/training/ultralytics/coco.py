"""A split's labels and a model's predictions as COCO JSON, and COCO's own AP by object size."""

import json
import re
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from faster_coco_eval import COCO, COCOeval_faster
from torch.nn.functional import interpolate
from ultralytics.utils import ops

from yolotune.domain.details import LABELS, PREDICTIONS

Found = dict[str, Any]
"""One picture's objects, as the stock validator holds them."""

_MOST_PREDICTIONS = 100  # for a picture; COCO scores no more
_MASKS_AT_ONCE = 10  # each is as large as the original picture
_SIZES = {"all": 0, "small": 3, "medium": 4, "large": 5}  # their places in COCOeval's summary


def original_name(file: str) -> str:
    """A prepared dataset numbers its links, and puts _ for odd characters. Unless packed, their targets have those."""
    path = Path(file)
    name = re.sub(r"^\d+_", "", path.name)
    target = path.readlink().name if path.is_symlink() else name
    return target if re.fullmatch(re.escape(name).replace("_", "."), target) else name


def full_size_masks(masks: torch.Tensor, size: Any) -> torch.Tensor:
    """The validator keeps masks at a quarter of the input's size."""
    return interpolate(masks[None].float(), tuple(size), mode="bilinear")[0].gt(0.5) if len(masks) else masks


class CocoFiles:
    """Pictures are numbered from 1 in order of name, and classes from 1 in their own order."""

    def __init__(self, files: list[str], names: list[str]) -> None:
        self._ids = {file: number for number, file in enumerate(sorted(files), 1)}
        self._categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
        self._images: list[Found] = []
        self._labels: list[Found] = []
        self._predictions: list[Found] = []

    def add_class(self, file: str, true: int, predicted: int, score: float) -> None:
        self._images.append({"id": self._ids[file], "file_name": original_name(file)})
        self._labels.append({"id": len(self._labels) + 1, "image_id": self._ids[file], "category_id": true + 1})
        self._predictions.append(self._picture(file) | {"category_id": predicted + 1, "score": round(score, 5)})

    def add_objects(self, validator: Any, labels: Found, predictions: Found) -> None:
        file, (height, width) = labels["im_file"], labels["ori_shape"]
        self._images.append({"id": self._ids[file], "file_name": original_name(file), "width": width, "height": height})
        for category, box in zip(labels["cls"].tolist(), _upright(labels["bboxes"], labels), strict=True):
            label = {"id": len(self._labels) + 1, "image_id": self._ids[file], "category_id": int(category) + 1}
            self._labels.append(label | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0})
        best = predictions["conf"].argsort(descending=True)[:_MOST_PREDICTIONS]
        for chosen in best.split(_MASKS_AT_ONCE if "masks" in predictions else _MOST_PREDICTIONS) if len(best) else ():
            some = {name: values[chosen] for name, values in predictions.items()}
            if "masks" in some:
                some["masks"] = full_size_masks(some["masks"], labels["imgsz"])
            validator.jdict = []
            validator.pred_to_json(validator.scale_preds(some, labels), labels)
            for row, category, box in zip(validator.jdict, some["cls"], _upright(some["bboxes"], labels), strict=True):
                self._predictions.append(row | self._picture(file) | {"category_id": int(category) + 1, "bbox": box})

    def write(self, folder: Path) -> None:
        (folder / LABELS).write_text(json.dumps(self._truth))
        (folder / PREDICTIONS).write_text(json.dumps(self._predictions))

    def ap_by_size(self) -> dict[str, float | None]:
        if not self._predictions:
            return {}
        truth = COCO(deepcopy(self._truth))
        boxes = [{key: row[key] for key in ("image_id", "category_id", "bbox", "score")} for row in self._predictions]
        evaluation = COCOeval_faster(truth, truth.loadRes(boxes), "bbox")
        evaluation.run()
        return {size: float(ap) if (ap := evaluation.stats[place]) >= 0 else None for size, place in _SIZES.items()}

    @property
    def _truth(self) -> Found:
        images = sorted(self._images, key=lambda image: image["id"])
        return {"info": {}, "images": images, "categories": self._categories, "annotations": self._labels}

    def _picture(self, file: str) -> Found:
        return {"image_id": self._ids[file], "file_name": original_name(file)}


def _upright(boxes: torch.Tensor, labels: Found) -> list[list[float]]:
    """Left, top, width and height in the original picture. An oriented box gives the upright one around it."""
    if not len(boxes):
        return []
    if boxes.shape[1] == 5:
        corners = ops.xywhr2xyxyxyxy(boxes)
        boxes = torch.cat([corners.amin(1), corners.amax(1)], 1)
    scaled = ops.scale_boxes(labels["imgsz"], boxes.clone(), labels["ori_shape"], labels["ratio_pad"])
    return [[round(value, 2) for value in box] for box in ops.xyxy2ltwh(scaled).tolist()]
