"""A split's labels and a model's predictions as COCO JSON, and COCO's own AP by object size."""

import json
import re
from copy import deepcopy
from pathlib import Path
from typing import Any

from faster_coco_eval import COCO, COCOeval_faster

from yolotune.domain.details import LABELS, PREDICTIONS

Row = dict[str, Any]
Box = list[float]
"""Left, top, width and height in the original picture."""

MOST_PREDICTIONS = 100  # for a picture; COCO scores no more
_SIZES = {"all": 0, "small": 3, "medium": 4, "large": 5}  # their places in COCOeval's summary


def original_name(file: str) -> str:
    """A prepared dataset numbers its links, and puts _ for odd characters. Unless packed, their targets have those."""
    path = Path(file)
    name = re.sub(r"^\d+_", "", path.name)
    target = path.readlink().name if path.is_symlink() else name
    return target if re.fullmatch(re.escape(name).replace("_", "."), target) else name


class CocoFiles:
    """Pictures are numbered from 1 in order of name, and classes from 1 in their own order."""

    def __init__(self, files: list[str], names: list[str]) -> None:
        self._ids = {file: number for number, file in enumerate(sorted(files), 1)}
        self._categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
        self._images: list[Row] = []
        self._labels: list[Row] = []
        self._predictions: list[Row] = []

    def add_class(self, file: str, true: int, predicted: int, score: float) -> None:
        self._images.append({"id": self._ids[file], "file_name": original_name(file)})
        self._labels.append({"id": len(self._labels) + 1, "image_id": self._ids[file], "category_id": true + 1})
        self.add_prediction(file, predicted, {"score": round(score, 5)})

    def add_picture(self, file: str, width: int, height: int, classes: list[int], boxes: list[Box]) -> None:
        self._images.append({"id": self._ids[file], "file_name": original_name(file), "width": width, "height": height})
        for category, box in zip(classes, boxes, strict=True):
            label = {"id": len(self._labels) + 1, "image_id": self._ids[file], "category_id": int(category) + 1}
            self._labels.append(label | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0})

    def add_prediction(self, file: str, category: int, row: Row) -> None:
        picture = {"image_id": self._ids[file], "file_name": original_name(file)}
        self._predictions.append(row | picture | {"category_id": category + 1})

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
    def _truth(self) -> Row:
        images = sorted(self._images, key=lambda image: image["id"])
        return {"info": {}, "images": images, "categories": self._categories, "annotations": self._labels}
