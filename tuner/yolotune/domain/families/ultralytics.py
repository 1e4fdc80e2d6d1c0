"""The Ultralytics arguments that a job may fix or search. Anything not listed here is refused."""

import math
from typing import get_args

from pydantic import JsonValue

from yolotune.domain.errors import InputError
from yolotune.domain.families.profile import MANY, Argument, Profile, choice
from yolotune.domain.families.shared import PLATEAU, SHARED
from yolotune.domain.record import Config, Task

_FIXED_SWITCH = choice(True, False, searchable=False)

ARGUMENTS: dict[str, Argument] = {
    **SHARED,
    "optimizer": choice("SGD", "MuSGD", "Adam", "Adamax", "AdamW", "NAdam", "RAdam", "RMSProp", "auto"),
    **dict.fromkeys(["warmup_momentum", "warmup_bias_lr"], Argument("float")),
    "cos_lr": choice(True, False),
    "nbs": Argument("int", low=1, high=MANY),
    **dict.fromkeys(["box", "cls", "dfl", "pose", "kobj", "rle", "angle"], Argument("float", high=MANY)),
    **dict.fromkeys(["cls_pw", "hsv_h", "hsv_s", "hsv_v", "bgr", "flipud", "erasing"], Argument("float")),
    **dict.fromkeys(["perspective", "multi_scale", "mosaic", "mixup", "cutmix", "copy_paste"], Argument("float")),
    "close_mosaic": Argument("int", high=MANY),
    "copy_paste_mode": choice("flip", "mixup"),
    "auto_augment": choice("randaugment", "autoaugment", "augmix", None),
    # These decide what is trained or how it is scored, so trials that differed in them could not be compared.
    **dict.fromkeys(["cls_remap", "single_cls", "rect", "overlap_mask"], _FIXED_SWITCH),
    **dict.fromkeys(["agnostic_nms", "deterministic"], _FIXED_SWITCH),
    **dict.fromkeys(["nms", "channels_last"], choice(True, False, None, searchable=False)),
    **dict.fromkeys(["conf", "iou"], Argument("float", searchable=False)),
    **dict.fromkeys(["max_det", "mask_ratio"], Argument("int", low=1, high=MANY, searchable=False)),
    **dict.fromkeys(["classes", "workers"], Argument("int", high=MANY, searchable=False)),
    "amp": choice(True, False, "fp16", "bf16", "fp32", searchable=False),
    "compile": choice(
        False, True, "default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs", searchable=False
    ),
    "task": choice(*get_args(Task), searchable=False),
}
"""What reaches Ultralytics' trainer."""

FACTORS: dict[str, Argument] = {
    "activation": choice("silu", "relu", "leaky_relu", "mish", "gelu", "elu", "hardswish"),
    "box_loss": choice("iou", "giou", "diou", "ciou"),
    "neck": choice("fpn", "spp"),
    "pad": choice(False, True),
    **PLATEAU,
}
"""What we add to Ultralytics, so that stock `yolo train` does not take it."""
OPT_INS: dict[str, Argument] = {"gpu_augment": _FIXED_SWITCH}
"""Our own ways to a faster trial, which play no part in repeating it."""
_SETTINGS = ARGUMENTS | FACTORS | OPT_INS

IGNORED = frozenset(
    {"cache", "exist_ok", "plots", "profile", "save", "save_period", "verbose", "visualize"}
    | {"save_conf", "save_crop", "save_frames", "save_json", "save_txt"}
    | {"show", "show_boxes", "show_conf", "show_labels", "line_width"}
    | {"augment", "dnn", "embed", "retina_masks", "stream_buffer", "vid_stride"}
    | {"dynamic", "format", "opset", "optimize", "simplify", "workspace"}
    | {"dis", "dgrad", "dlam", "dlog"}
)
"""Accepted, so that a `yolo train` command can be pasted, but never passed on to a trial."""

_NOT_FOR_TRAINING = "it names a file, and plays no part in training. Leave it out."
_OUTPUT = "trials keep no folders of their own. Choose where the results go with --out."
REFUSED: dict[str, tuple[JsonValue, str]] = {
    "split": ("val", "trials must be ranked on val, so that test stays unseen until the gain is confirmed."),
    "time": (None, "it rewrites epochs, so trials could not be compared. Limit the whole job, as in budget=8h."),
    "resume": (False, "trials are paused and continued for you. To continue a job, run the same command again."),
    "val": (True, "trials are ranked by their validation scores. Leave it out."),
    "mode": ("train", "a job only trains. Leave it out."),
    "fraction": (1.0, "Ultralytics takes the first files by name, which can be one class. Give a smaller dataset."),
    "quantize": (None, "quantisation-aware training cannot be paused exactly. Use it when you train with the result."),
    "distill_model": (None, "distillation cannot be paused exactly. Use it when you train with the result."),
    "augmentations": (None, "Albumentations transforms are code, and a job is data. Use the built-in augmentations."),
    "cfg": (None, "it would hide settings from the job. Put the file's settings under train."),
    "project": (None, _OUTPUT),
    "save_dir": (None, _OUTPUT),
    "source": (None, _NOT_FOR_TRAINING),
    "tracker": ("tracktrack.yaml", _NOT_FOR_TRAINING),
}
"""The one harmless value of each, which is accepted and ignored, and why any other is refused."""

PATH_ARGUMENTS = frozenset(
    {"augmentations", "cfg", "data", "distill_model", "model", "pretrained", "project", "resume", "save_dir"}
    | {"source", "tracker"}
)
"""In Ultralytics these can name a file or run code. `check_arguments` lets no such value through, but for `model`."""

SET_BY_AUTO = ("lr0", "momentum", "warmup_bias_lr")
"""What `optimizer=auto` decides for itself."""

_LOCATING: tuple[Task, ...] = ("detect", "segment", "pose", "obb")
TASKS_OF: dict[str, tuple[Task, ...]] = {
    **dict.fromkeys(["box", "cls", "dfl", "cls_pw", "neck", "perspective", "bgr", "multi_scale"], _LOCATING),
    **dict.fromkeys(["mosaic", "mixup", "cutmix", "copy_paste", "close_mosaic", "copy_paste_mode"], _LOCATING),
    **dict.fromkeys(["erasing", "dropout", "auto_augment", "pad"], ("classify",)),
    **dict.fromkeys(["pose", "kobj", "rle"], ("pose",)),
    "angle": ("obb",),
    "box_loss": ("detect", "segment", "pose"),
}
"""The settings that only some tasks use."""
_IDLE_IN_CLASSIFIERS = ("translate", "hsv_h", "hsv_s", "hsv_v")
"""Without `pad`, and under the default `auto_augment`. So no recipe should offer them."""


def for_training(train: Config) -> Config:
    """The part of a checked `train` that a trial is given."""
    return {name: value for name, value in train.items() if name in _SETTINGS}


def lacked_by_task(task: Task) -> dict[str, str]:
    """Why a model for the task has no such factor, to follow "because"."""
    if task == "classify":
        return {"box_loss": "a classifier predicts no boxes", "neck": "a classifier has only a backbone and a head"}
    rotated = {"box_loss": "rotated boxes have only one loss, ProbIoU"} if task == "obb" else {}
    return rotated | {"pad": "only classifiers crop their pictures"}


def _lacks(model: str) -> dict[str, str]:
    return {"anchors": "Ultralytics' heads predict boxes without anchors. The torchvision detectors have them"}


def _other_forms(place: str, name: str, value: JsonValue) -> JsonValue:
    argument = _SETTINGS[name]
    match name, value:
        case "freeze" | "classes" | "conf", None:
            return None
        case "batch", int() | float() if value == -1 or 0 < value < 1:
            return -1 if value == -1 else value
        case "classes", [_, *_]:
            return [argument.check(place, item) for item in value]
        case "freeze", list():  # layers by number, or by a name such as 23.cv2
            return [item if isinstance(item, str) else argument.check(place, item) for item in value]
        case "scale", [int() | float() as low, int() | float() as high] if 0 < low <= high < math.inf:
            return [low, high]
        case "pretrained", str():
            raise InputError(f"{place}: {value!r:.80} is refused. Give weights as the job's model, as model=FILE.pt.")
    return argument.check(place, value)


ULTRALYTICS = Profile(
    name="ultralytics",
    module="yolotune.training.ultralytics.family",
    tasks=get_args(Task),
    models=r"(yolo|rtdetr)[A-Za-z0-9_-]{1,60}(\.(pt|yaml))?",
    example="yolo11n.pt",
    arguments=_SETTINGS,
    lacks=_lacks,
    only_for=TASKS_OF | dict.fromkeys(_IDLE_IN_CLASSIFIERS, _LOCATING),
    other_forms=_other_forms,
    ignored=IGNORED,
    refused=REFUSED,
    several_gpus=True,
)
