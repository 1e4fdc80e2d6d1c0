"""torchvision's SSD, Faster R-CNN and RetinaNet: its own pretrained models, or each on a smaller backbone."""

from copy import deepcopy
from functools import lru_cache, partial
from pathlib import Path

import torch
import torchvision
from torch import nn
from torchvision.models import detection, get_model, get_model_weights, list_models

from yolotune.domain.dataset import Dataset
from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.domain.record import Config
from yolotune.domain.setup import Setup
from yolotune.domain.space import Choice, Range
from yolotune.training.native.anchors import anchor_shapes, cluster_anchors
from yolotune.training.native.backbones import open_backbone
from yolotune.training.native.detection import Detector
from yolotune.training.native.learner import Learner, Settings
from yolotune.training.native.networks import TINY, Description, build, set_anchors
from yolotune.training.native.pictures import Pictures
from yolotune.training.native.resolution import LOOP, WARPS, export, resolve_native, schedule_space, sizes_of
from yolotune.training.native.trainer import NativeTrainer
from yolotune.training.pretrained import pretrained_file
from yolotune.training.state import State, load

__all__ = ["export", "open_trainer", "resolve"]

_USUAL = {"ssd": "ssd300_vgg16", "fasterrcnn": "fasterrcnn_resnet50_fpn", "retinanet": "retinanet_resnet50_fpn"}
_WITHOUT_EPSILON = ("fasterrcnn_resnet50_fpn", "retinanet_resnet50_fpn")


def _describe(model: str) -> Description:
    """After the detector comes the rest of one of torchvision's own names, or a backbone: tiny, or one of timm's."""
    name = model.partition(":")[2]
    name = _USUAL.get(name, name)
    kind, _, backbone = name.partition("_")
    kind = kind.removesuffix("300")
    description = {"detector": kind, "fit": "stretch" if kind == "ssd" else "within"}
    return description | ({"stock": name} if name in list_models(detection) else {"backbone": backbone})


def resolve(job: Job, model: str, data: Path, dataset: Dataset) -> Setup:
    description = _describe(model)
    stock, backbone = description.get("stock"), description.get("backbone")
    pretrained = bool(job.train.get("pretrained", backbone != TINY))
    if backbone == TINY and pretrained:
        raise InputError(f"train.pretrained: {model} has no published weights. Leave it out.")
    if stock and pretrained:
        _coco_file(stock)
    for imgsz in sizes_of(job) if backbone not in (None, TINY) else ():
        open_backbone(str(backbone), imgsz, pretrained=pretrained, pyramid=True)

    defaults: Config = LOOP | {"batch": 8, "lrf": 0.05, "warmup_epochs": 1.0, "weight_decay": 0.0005}
    defaults |= {"pretrained": pretrained, "frozen": False, "anchors": "stock", "scoring": "coco"}
    rate = 0.001 if backbone != TINY else 0.004
    if stock and pretrained:  # the rates of torchvision's reference training, scaled to the batch
        rate = {"ssd": 0.0005, "fasterrcnn": 0.01, "retinanet": 0.005}[description["detector"]]
    defaults |= {"optimizer": "SGD" if stock and pretrained else "AdamW", "lr0": rate}
    space = schedule_space(job, Range(low=rate / 10, high=rate * 5, log=True))
    space |= {name: dimension for name, dimension in WARPS.items() if name != "degrees"}
    space |= {"hsv_s": Range(low=0, high=0.7), "hsv_v": Range(low=0, high=0.5)}
    space["anchors"] = Choice(choices=["stock", "clustered"])
    if description["detector"] == "retinanet":
        defaults["box_loss"] = "giou" if stock == "retinanet_resnet50_fpn_v2" else "l1"
        space["box_loss"] = Choice(choices=["l1", "giou", "ciou"])
    setup = resolve_native(job, data, dataset, defaults, space, {"torchvision": str(torchvision.__version__)})
    if job.space or "anchors" not in setup.space.dimensions:
        return setup
    priors = [prior | {"anchors": "clustered"} for prior in setup.space.priors] + setup.space.priors
    return setup.model_copy(update={"space": setup.space.model_copy(update={"priors": priors})})


def open_trainer(setup: Setup, model: str, data: Path, *, gpu: bool, threads: int) -> NativeTrainer:
    return NativeTrainer(partial(_start, _describe(model)), setup, data, gpu=gpu, threads=threads)


def _start(description: Description, settings: Settings, pictures: Pictures, device: torch.device) -> Learner:
    imgsz, pretrained, body = settings["imgsz"], settings["pretrained"], None
    description = description | {"imgsz": imgsz, "names": pictures.dataset.classes, "scoring": settings["scoring"]}
    if description.get("backbone", TINY) != TINY:
        backbone = open_backbone(description["backbone"], imgsz, pretrained=pretrained, pyramid=True)
        description, body = description | backbone.description, deepcopy(backbone.module)
    network = build(description, body)
    if settings["anchors"] == "clustered":
        description["anchors"] = cluster_anchors(anchor_shapes(network, imgsz), pictures.labels("train"), description)
        set_anchors(network, description)
    if "box_loss" in settings:
        network.head.regression_head._loss_type = settings["box_loss"]
    learner = Detector(network, description, pictures, device)
    if "stock" in description and pretrained:
        coco, own = _coco_weights(description["stock"], _coco_file(description["stock"])), network.state_dict()
        network.load_state_dict(own | {name: coco[name] for name in own if coco[name].shape == own[name].shape})
        learner.hold(*(module for module in network.backbone.modules() if isinstance(module, nn.BatchNorm2d)))
    if settings["frozen"]:
        learner.hold(getattr(network.backbone, "body", network.backbone))
    return learner


def _coco_file(name: str) -> Path:
    url = get_model_weights(name).DEFAULT.url
    file = Path(url).name

    def download(folder: Path) -> Path:
        digest = Path(url).stem.rpartition("-")[2]
        torch.hub.download_url_to_file(url, str(folder / file), hash_prefix=digest, progress=False)
        return folder / file

    return pretrained_file(file, url, download)


@lru_cache(maxsize=2)
def _coco_weights(name: str, file: Path) -> State:
    """For the network that torchvision builds without weights, whose normalisation is of the ordinary kind."""
    with torch.random.fork_rng(devices=[]):  # or a trial would depend on whether its worker was cold
        network = get_model(name, weights=None, weights_backbone=None)
    network.load_state_dict(load(file))  # which brings older names up to date
    for module in network.modules() if name in _WITHOUT_EPSILON else ():
        if isinstance(module, nn.BatchNorm2d) and module.running_var is not None:
            module.weight.data *= (1 + module.eps / module.running_var.double()).sqrt().float()
    return dict(network.state_dict())
