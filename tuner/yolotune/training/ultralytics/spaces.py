"""The default search space of each task, its priors, and the settings that would do nothing."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from yolotune.domain.errors import DeadSettingError, InputError
from yolotune.domain.families.ranges import usual_ranges
from yolotune.domain.families.ultralytics import TASKS_OF
from yolotune.domain.record import Config, Task
from yolotune.domain.space import Choice, Range, Space

Dimensions = dict[str, Range | Choice]

WARPS = ("degrees", "translate", "shear")
DETR_LACKS = dict.fromkeys(["box", "cls", "dfl", "cls_pw"], "RT-DETR's loss has fixed gains")
_MOMENTUM_OPTIMIZERS = ("SGD", "MuSGD", "RMSProp", "auto")  # the warm-up never touches Adam's beta
_MIXING = ("mosaic", "mixup", "cutmix", "copy_paste")
_COLOUR = ("hsv_h", "hsv_s", "hsv_v")


@dataclass(frozen=True)
class Situation:
    """What decides whether a setting does anything."""

    task: Task
    epochs: int
    settings: Config
    """The value of every argument that is not searched."""
    heads: set[str]
    """Of each model that trials may train."""
    backbone_layers: int
    pretrained: bool
    classes: int
    channels: int
    has_outlines: bool
    has_flip_idx: bool
    has_visibility: bool


def why_dead(name: str, dimensions: Dimensions, situation: Situation) -> str | None:
    """Why no value of this dimension would change a trial, or None if one can."""
    task, epochs = situation.task, situation.epochs

    def values(setting: str) -> list[JsonValue]:
        """What a setting can be while this dimension is searched. A range is given by its ends."""
        match dimensions.get(setting):
            case _ if setting in dimensions[name].when:
                return dimensions[name].when[setting]
            case Choice() as choice:
                return choice.choices
            case Range() as span:
                return [span.low, span.high]
        return [situation.settings[setting]]

    def is_off(setting: str) -> bool:
        return not any(values(setting)) or (setting in _MIXING[:3] and bool(situation.settings["rect"]))

    never_mixed = all(isinstance(closed, int | float) and closed >= epochs for closed in values("close_mosaic"))
    warmup = ("warmup_momentum", "warmup_bias_lr")
    rules = [
        ([name], task not in TASKS_OF.get(name, (task,)), f"{task} models do not use it"),
        (["lrf", "cos_lr", "warmup_epochs", *warmup], epochs == 1, "a schedule of one epoch has no warm-up or decay"),
        (warmup, is_off("warmup_epochs"), "warmup_epochs is 0"),
        (
            ["warmup_momentum"],
            not any(optimizer in _MOMENTUM_OPTIMIZERS for optimizer in values("optimizer")),
            f"{values('optimizer')[0]} has no momentum to warm up",
        ),
        (_MIXING[:3], situation.settings["rect"], "rect=True switches it off"),
        (_MIXING, never_mixed, f"close_mosaic switches it off for all {epochs} epochs"),
        (["close_mosaic"], all(map(is_off, _MIXING)), "mosaic, mixup, cutmix and copy_paste are all off"),
        (["copy_paste", "copy_paste_mode"], not situation.has_outlines, "it needs outlines, and the labels have none"),
        (["copy_paste_mode"], is_off("copy_paste") or never_mixed, "copy_paste is off"),
        (["fliplr", "flipud"], task == "pose" and not situation.has_flip_idx, "the dataset gives no flip_idx"),
        (["kobj"], not situation.has_visibility, "the keypoints have no visibility"),
        (["rle"], "Pose26" not in situation.heads, "only YOLO26 pose models use it"),
        (_COLOUR, task == "classify" and all(values("auto_augment")), "auto_augment takes its place"),
        ([*_COLOUR, "bgr"], situation.channels != 3, "the pictures do not have three channels"),
        (["cls_pw"], situation.classes == 1, "there is one class"),
        (list(DETR_LACKS), situation.heads == {"RTDETRDecoder"}, DETR_LACKS["box"]),
        (WARPS, task == "classify" and is_off("pad"), "classify models do not use it without pad"),
        (["lr_factor"], is_off("lr_patience"), "lr_patience is 0"),
    ]
    return next((reason for names, holds, reason in rules if name in names and holds), None)


def users_space(dimensions: Dimensions, situation: Situation, baseline: Config) -> Space:
    """`baseline` holds the value of every argument in the baseline."""
    prior: Config = {}
    for name, dimension in dimensions.items():
        if reason := why_dead(name, dimensions, situation):
            raise DeadSettingError(name, reason)
        value = baseline[name] if dimension.prior is None else dimension.prior
        if dimension.is_active(prior) and dimension.contains(value):
            prior[name] = _within(dimension, value)
    return Space(dimensions=dimensions, priors=[prior] if prior else [])


def default_space(situation: Situation, chosen: Config, stock: Config) -> Space:
    """Less what the user has `chosen`, and what is dead given that. `stock` holds Ultralytics' defaults."""
    offered = {name: dimension for name, dimension in _dimensions(situation).items() if name not in chosen}
    if "optimizer" in chosen:
        offered = {name: dimension.model_copy(update={"when": {}}) for name, dimension in offered.items()}
    dimensions = {name: dimension for name, dimension in offered.items() if not why_dead(name, offered, situation)}
    if not dimensions:
        raise InputError("train: it fixes every setting of the default space. Leave some out, or give a space.")
    priors: list[Config] = []
    for variant in _variants(situation, chosen.get("optimizer")):
        prior: Config = {}
        for name, dimension in dimensions.items():
            if dimension.is_active(prior):
                prior[name] = _within(dimension, variant.get(name, stock[name]))
        if prior not in priors:
            priors.append(prior)
    return Space(dimensions=dimensions, priors=priors)


def _within(dimension: Range | Choice, value: JsonValue) -> JsonValue:
    if isinstance(dimension, Choice):
        return value
    assert isinstance(value, int | float)
    value = min(max(value, dimension.low), dimension.high)
    return int(value) if dimension.integer else float(value)


def _dimensions(situation: Situation) -> Dimensions:
    usual = usual_ranges(situation.epochs)
    under_sgd: dict[str, list[JsonValue]] = {"optimizer": ["SGD"]}
    dimensions: Dimensions = {
        "optimizer": Choice(choices=["SGD", "AdamW"]),
        "lr0": Range(low=1e-4, high=2e-2, log=True) if situation.pretrained else Range(low=5e-4, high=5e-2, log=True),
        "lrf": usual["lrf"],
        "momentum": usual["momentum"],
        "weight_decay": usual["weight_decay"],
        "warmup_epochs": usual["warmup_epochs"],
        "warmup_bias_lr": Range(low=0, high=0.2, when=under_sgd),
        "warmup_momentum": Range(low=0.5, high=0.95, when=under_sgd),
        "box": usual["box"],
        "cls": usual["cls"],
        "dfl": usual["dfl"],
        "pose": Range(low=5, high=30, log=True),
        "angle": Range(low=0.3, high=3, log=True),
        "hsv_s": usual["hsv_s"],
        "hsv_v": usual["hsv_v"],
        "translate": usual["translate"],
        "scale": usual["scale"],
        "fliplr": usual["fliplr"],
        "flipud": Range(low=0, high=0.5),
        "mosaic": usual["mosaic"],
        "erasing": Range(low=0, high=0.7),
        "dropout": Range(low=0, high=0.5),
        "auto_augment": Choice(choices=["randaugment", None]),
    }
    if situation.task == "classify":  # colour jitter applies only without auto_augment, so it stays at its default
        del dimensions["hsv_s"], dimensions["hsv_v"]
    if situation.task == "segment":
        dimensions["copy_paste"] = Range(low=0, high=0.5)
    if situation.task == "obb":
        dimensions["degrees"] = Range(low=0, high=180)
    if 1 < situation.epochs <= 20:  # the usual ten epochs without mosaic would be half the schedule or more
        dimensions["close_mosaic"] = Range(low=0, high=situation.epochs - 1, integer=True)
    if situation.pretrained:
        backbone = situation.backbone_layers
        dimensions["freeze"] = Choice(choices=list(dict.fromkeys([0, backbone // 2, backbone])))
    return dimensions


def _variants(situation: Situation, fixed_optimizer: JsonValue) -> list[Mapping[str, JsonValue]]:
    """Common practice, best bet first, as changes to Ultralytics' defaults."""
    sgd: Config = {"optimizer": "SGD", "lr0": 0.01}
    adam: Config = {"optimizer": "AdamW", "lr0": 0.004, "momentum": 0.9, "warmup_bias_lr": 0.0}
    gentle_sgd, gentle_adam = sgd | {"lr0": 0.005}, adam | {"lr0": 0.0005}
    if fixed_optimizer in ("SGD", "MuSGD"):
        adam, gentle_adam = sgd, gentle_sgd
    elif fixed_optimizer is not None:
        sgd, gentle_sgd = adam, gentle_adam
    light: Config = {"mosaic": 0.3, "scale": 0.25, "translate": 0.05, "hsv_s": 0.35, "hsv_v": 0.2}
    light |= {"erasing": 0.1, "auto_augment": None}
    if situation.pretrained:  # the second is for weights that know little of these pictures
        return [gentle_adam, adam | light, gentle_sgd, gentle_adam | {"freeze": situation.backbone_layers}]
    return [sgd, adam, sgd | light, adam | light]
