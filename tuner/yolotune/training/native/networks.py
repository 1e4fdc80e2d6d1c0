"""Builds a network from the description that is saved with its weights, and runs it on pictures.

This file stands alone, and is copied beside every result. It needs torch, and timm or torchvision for their models.

    python networks.py best.pt PICTURE...
"""

import json
import sys
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import nn

Description = dict[str, Any]

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": partial(nn.LeakyReLU, 0.1),
    "silu": nn.SiLU,
    "mish": nn.Mish,
    "gelu": nn.GELU,
    "elu": nn.ELU,
    "hardswish": nn.Hardswish,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
}
TINY = "tiny"


def load(weights: str | Path) -> tuple[Any, Description]:
    """The network takes RGB from 0 to 1. A classifier returns logits; a detector numbers its classes from 1."""
    saved = torch.load(weights, map_location="cpu", weights_only=True)
    network = build(saved["description"])
    network.load_state_dict(saved["state_dict"])
    return network.eval(), saved["description"]


def read_picture(file: str | Path, imgsz: int, fit: str) -> NDArray[np.uint8]:
    """In RGB. `fit` is stretch, within (the longer side becomes imgsz) or pad (within, on a black square)."""
    with Image.open(file) as opened:
        opened.draft("RGB", (imgsz, imgsz))
        picture = ImageOps.exif_transpose(opened)
    if picture.mode.startswith("I"):  # 16 bits of grey, which convert would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    picture = picture.convert("RGB")
    width, height = (
        imgsz if fit == "stretch" else max(1, round(side * imgsz / max(picture.size))) for side in picture.size
    )
    picture = picture.resize((width, height), Image.Resampling.BILINEAR)
    if fit == "pad":
        left, top = (width - imgsz) // 2, (height - imgsz) // 2
        picture = picture.crop((left, top, left + imgsz, top + imgsz))
    return np.array(picture)


@torch.no_grad()
def predict(network: Any, description: Description, file: str | Path) -> list[dict[str, Any]]:
    """The likeliest first. A box is left, top, right and bottom, as shares of the picture's width and height."""
    picture = torch.from_numpy(read_picture(file, description["imgsz"], description["fit"])).permute(2, 0, 1) / 255
    names, (output,) = description["names"], network(picture[None].contiguous())
    if "detector" not in description:
        chances, classes = output.softmax(0).sort(descending=True)
        return [{"name": names[c], "confidence": float(chance)} for c, chance in zip(classes, chances, strict=True)]
    boxes = output["boxes"] / torch.tensor(picture.shape[:0:-1] * 2)
    found = zip(output["labels"], output["scores"].tolist(), boxes.tolist(), strict=True)
    return [{"name": names[label - 1], "confidence": score, "box": box} for label, score, box in found if label]


def build(description: Description, backbone: nn.Module | None = None) -> Any:
    """With random weights, but for those of a timm `backbone` that is given."""
    return (_detector if "detector" in description else _classifier)(description, backbone)


def timm_backbone(name: str, imgsz: int, *, pyramid: bool = False, weights: Path | None = None) -> Any:
    """Gives pooled features, or with `pyramid` its last three feature maps."""
    import timm

    options: dict[str, Any] = {"features_only": True, "out_indices": (-3, -2, -1)} if pyramid else {"num_classes": 0}
    if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
        options["img_size"] = imgsz
    if weights:
        options |= {"pretrained": True, "pretrained_cfg_overlay": {"file": str(weights), "custom_load": False}}
    backbone = timm.create_model(name, **options)
    if isinstance(backbone, timm.models.VGG):
        backbone.pre_logits = nn.Identity()  # its two fully connected layers, which the head replaces
    return backbone


class Normalise(nn.Module):
    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.mean, self.std = (nn.Buffer(torch.tensor(each).view(-1, 1, 1)) for each in (mean, std))

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return (pictures - self.mean) / self.std


def _classifier(description: Description, backbone: nn.Module | None) -> nn.Module:
    if "backbone" in description:
        backbone = timm_backbone(description["backbone"], description["imgsz"]) if backbone is None else backbone
        width = description["features"]
    else:
        backbone, width = _plain_cnn(description)
    units = description["head_units"]
    hidden = [nn.Linear(width, units), nn.ReLU()] if units else []
    head = [*hidden, nn.Dropout(description["dropout"]), nn.Linear(units or width, len(description["names"]))]
    normalise = Normalise(description["mean"], description["std"])
    return nn.Sequential(OrderedDict(normalise=normalise, backbone=backbone, head=nn.Sequential(*head)))


def _plain_cnn(description: Description) -> tuple[nn.Module, int]:
    """Each layer halves the picture, down to 4 pixels, and doubles the kernels, up to eight times the first's."""
    layers: list[nn.Module] = []
    width, side = 3, description["imgsz"]
    for index in range(description["layers"]):
        kernels = description["kernels"] * 2 ** min(index, 3)
        layers.append(_block(width, kernels, description["kernel_size"], 1, description["activation"]))
        if side >= 8:
            layers.append(nn.MaxPool2d(2))
            side //= 2
        width = kernels
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), width


def _block(inputs: int, outputs: int, size: int = 3, stride: int = 2, activation: str = "relu") -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), ACTIVATIONS[activation]())


class TinyBackbone(nn.Module):
    channels = (32, 48, 64)

    def __init__(self) -> None:
        super().__init__()
        first = nn.Sequential(_block(3, 8), _block(8, 16), _block(16, 32), _block(32, 32, stride=1))
        self.stages = nn.ModuleList([first, _block(32, 48), _block(48, 64)])

    def forward(self, maps: torch.Tensor) -> list[torch.Tensor]:
        return [maps := stage(maps) for stage in self.stages]


class Pyramid(nn.Module):
    """A feature pyramid on maps of strides 8, 16 and 32, pooled further to make `levels`."""

    def __init__(self, body: Any, width: int, levels: int) -> None:
        from torchvision.ops import FeaturePyramidNetwork

        super().__init__()
        channels = body.channels if isinstance(body, TinyBackbone) else body.feature_info.channels()
        self.body, self.fpn, self.levels = body, FeaturePyramidNetwork(list(channels), width), levels
        self.out_channels: Any = width

    def forward(self, pictures: torch.Tensor) -> dict[str, torch.Tensor]:
        maps = dict(self.fpn(OrderedDict((str(level), each) for level, each in enumerate(self.body(pictures)))))
        for level in range(3, self.levels):
            maps[str(level)] = nn.functional.max_pool2d(maps[str(level - 1)], 3, 2, 1)
        return maps


def _detector(description: Description, backbone: nn.Module | None) -> Any:
    from torchvision.models import get_model

    kind, imgsz, classes = description["detector"], description["imgsz"], len(description["names"]) + 1
    prefix = "box_" if kind == "fasterrcnn" else ""
    confidence, boxes = (0.001, 300) if description.get("scoring") == "ultralytics" else (0.01, 100)
    options = {f"{prefix}score_thresh": confidence, f"{prefix}detections_per_img": boxes}
    options |= {} if kind == "ssd" else {"min_size": imgsz, "max_size": imgsz}
    if "stock" not in description:
        network = _small_detector(description, backbone, classes, options)
    else:
        network = get_model(description["stock"], weights=None, weights_backbone=None, num_classes=classes, **options)
        if kind == "ssd" and imgsz != 300:
            network.transform.fixed_size, network.anchor_generator.steps = (imgsz, imgsz), None
            for block in network.backbone.extra[-2:] if imgsz < 300 else ():
                block[2].padding = (1, 1)  # without it, nothing would be left of the map
    if "anchors" in description:
        set_anchors(network, description)
    return network


def set_anchors(network: Any, description: Description) -> None:
    """torchvision's generators take only products of sizes and ratios, so what they have made of those is replaced."""
    shapes = [torch.tensor(level) for level in description["anchors"]]
    if description["detector"] == "ssd":
        network.anchor_generator._wh_pairs = [level / description["imgsz"] for level in shapes]
    else:
        cells = [(torch.cat([-level, level], dim=1) / 2).round() for level in shapes]
        getattr(network, "rpn", network).anchor_generator.cell_anchors = cells


def _small_detector(description: Description, body: nn.Module | None, classes: int, options: dict[str, Any]) -> Any:
    """torchvision's detector and anchors, on a narrower pyramid with only the levels that imgsz has a use for."""
    from torchvision.models import detection
    from torchvision.models.detection import anchor_utils, faster_rcnn, retinanet

    kind, name, imgsz = description["detector"], description["backbone"], description["imgsz"]
    if body is None:
        body = TinyBackbone() if name == TINY else timm_backbone(name, imgsz, pyramid=True)
    width, levels = 32 if name == TINY else 64, 3 + (imgsz > 256) + (imgsz > 512)
    pyramid = Pyramid(body, width, levels)
    options = options | {"image_mean": description.get("mean"), "image_std": description.get("std")}
    if kind == "ssd":
        pyramid.out_channels = [width] * levels
        boxes = anchor_utils.DefaultBoxGenerator([[2]] * levels)
        return detection.ssd.SSD(pyramid, boxes, (imgsz, imgsz), classes, **options)
    steps = range(3 if kind == "retinanet" else 1)
    sizes = [[int(32 * 2 ** (level + step / 3)) for step in steps] for level in range(levels)]
    anchors = anchor_utils.AnchorGenerator(sizes, (0.5, 1.0, 2.0))
    if kind == "retinanet":
        head = retinanet.RetinaNetHead(width, 9, classes, partial(nn.GroupNorm, 8))  # normalised, as in its v2 model
        return detection.RetinaNet(pyramid, classes, anchor_generator=anchors, head=head, **options)
    regions = min(512, imgsz // 2)
    return detection.FasterRCNN(
        pyramid,
        rpn_anchor_generator=anchors,
        rpn_post_nms_top_n_train=2 * regions,
        rpn_post_nms_top_n_test=regions,
        box_batch_size_per_image=regions,
        box_head=faster_rcnn.TwoMLPHead(width * 7 * 7, 4 * width),
        box_predictor=faster_rcnn.FastRCNNPredictor(4 * width, classes),
        **options,
    )


if __name__ == "__main__":
    loaded = load(sys.argv[1])
    for given in sys.argv[2:]:
        print(json.dumps({"picture": given, "predictions": predict(*loaded, given)}))
