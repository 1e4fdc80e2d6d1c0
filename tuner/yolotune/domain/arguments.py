"""The Ultralytics arguments that a job may fix or search. Anything not listed here is refused."""

import math
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Literal, get_args

from pydantic import JsonValue, ValidationError

from yolotune.domain.errors import InputError, explain, suggest
from yolotune.domain.job import Job
from yolotune.domain.metrics import check_objective
from yolotune.domain.record import Config, Task
from yolotune.domain.space import Choice, Range
from yolotune.domain.variant import STRIDE, VARYING, round_imgsz


@dataclass(frozen=True)
class Argument:
    kind: Literal["float", "int", "choice"]
    low: float = 0
    high: float = 1
    choices: tuple[JsonValue, ...] = ()
    searchable: bool = True

    @property
    def rule(self) -> str:
        if self.kind == "choice":
            return f"one of {', '.join('null' if choice is None else str(choice) for choice in self.choices)}"
        return f"a {'whole ' if self.kind == 'int' else ''}number from {self.low:.10g} to {self.high:.10g}"


def _choice(*choices: JsonValue, searchable: bool = True) -> Argument:
    return Argument("choice", choices=choices, searchable=searchable)


_MANY = 100_000
_MOST_VARIANTS = 200
_FIXED_SWITCH = _choice(True, False, searchable=False)

ARGUMENTS: dict[str, Argument] = {
    "optimizer": _choice("SGD", "MuSGD", "Adam", "Adamax", "AdamW", "NAdam", "RAdam", "RMSProp", "auto"),
    "lr0": Argument("float", low=1e-12),
    "momentum": Argument("float", low=1e-12, high=1 - 1e-9),  # Nesterov SGD refuses 0, and Adam refuses 1
    **dict.fromkeys(["lrf", "weight_decay", "warmup_momentum", "warmup_bias_lr"], Argument("float")),
    "warmup_epochs": Argument("float", high=_MANY),
    "cos_lr": _choice(True, False),
    "batch": Argument("int", low=1, high=_MANY),
    "nbs": Argument("int", low=1, high=_MANY),
    "freeze": Argument("int", high=_MANY),
    **dict.fromkeys(["box", "cls", "dfl", "pose", "kobj", "rle", "angle"], Argument("float", high=_MANY)),
    **dict.fromkeys(["cls_pw", "dropout"], Argument("float")),
    **dict.fromkeys(["hsv_h", "hsv_s", "hsv_v", "bgr", "flipud", "fliplr", "erasing"], Argument("float")),
    **dict.fromkeys(["translate", "scale", "perspective", "multi_scale"], Argument("float")),
    **dict.fromkeys(["degrees", "shear"], Argument("float", low=-360, high=360)),
    **dict.fromkeys(["mosaic", "mixup", "cutmix", "copy_paste"], Argument("float")),
    "close_mosaic": Argument("int", high=_MANY),
    "copy_paste_mode": _choice("flip", "mixup"),
    "auto_augment": _choice("randaugment", "autoaugment", "augmix", None),
    # These decide what is trained or how it is scored, so trials that differed in them could not be compared.
    **dict.fromkeys(["pretrained", "cls_remap", "single_cls", "rect", "overlap_mask"], _FIXED_SWITCH),
    **dict.fromkeys(["agnostic_nms", "deterministic"], _FIXED_SWITCH),
    **dict.fromkeys(["nms", "channels_last"], _choice(True, False, None, searchable=False)),
    **dict.fromkeys(["conf", "iou"], Argument("float", searchable=False)),
    **dict.fromkeys(["max_det", "mask_ratio"], Argument("int", low=1, high=_MANY, searchable=False)),
    **dict.fromkeys(["classes", "workers"], Argument("int", high=_MANY, searchable=False)),
    "patience": Argument("int", high=1e9, searchable=False),
    "amp": _choice(True, False, "fp16", "bf16", "fp32", searchable=False),
    "task": _choice(*get_args(Task), searchable=False),
}
"""What reaches Ultralytics' trainer."""

IGNORED = frozenset(
    {"device"}  # read by the engine
    | {"cache", "exist_ok", "plots", "profile", "save", "save_period", "verbose", "visualize"}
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
    "compile": (False, "every segment of every trial would compile again. Use it when you train with the result."),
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


def check_arguments(job: Job) -> Job:
    """The job with `train` and `space` in their one spelling. Raises InputError for what no trial could use."""
    check_objective(job.objective)
    train = {name: _check_fixed(name, value) for name, value in job.train.items()}
    job = job.model_copy(update={"warm_start": [_check_start(start) for start in job.warm_start]})
    if job.pareto and not set(VARYING) & set(job.space or {}):
        raise InputError(f"pareto: every trial has the same {job.pareto}. Put model or imgsz in the space.")
    if job.space is None:
        return job.model_copy(update={"train": train})
    space = {name: _check_dimension(name, dimension, train) for name, dimension in job.space.items()}
    variants = math.prod(len(d.choices) for name, d in space.items() if name in VARYING and isinstance(d, Choice))
    if variants > _MOST_VARIANTS:
        raise InputError(f"space: model and imgsz combine in {variants} ways. Give at most {_MOST_VARIANTS}.")
    optimizer = space.get("optimizer")
    if isinstance(optimizer, Choice) and "auto" in optimizer.choices:
        for name in SET_BY_AUTO:
            if name in space and "auto" in space[name].when.get("optimizer", ["auto"]):
                raise InputError(
                    f"space.optimizer: auto is among the choices, but it discards {name}, which is searched. "
                    "Name the optimizers, such as [SGD, AdamW]. The baseline tries auto anyway."
                )
    return job.model_copy(update={"train": train, "space": _order_by_condition(space)})


def for_training(train: Config) -> Config:
    """The part of a checked `train` that a trial is given."""
    return {name: value for name, value in train.items() if name in ARGUMENTS}


def _check_start(start: Config) -> Config:
    checked: Config = {}
    for name, value in start.items():
        field = f"warm_start.{name}"
        if name not in VARYING:
            _check_name(field, name)
            if name not in ARGUMENTS or not ARGUMENTS[name].searchable:
                raise InputError(f"{field}: {name} is the same in every trial. Give it in train, or leave it out.")
        value = _check_value(field, name, value)
        # Both of these are resolved once per job.
        if value != "auto" and not (name == "batch" and isinstance(value, int | float) and value < 1):
            checked[name] = value
    return checked


def _check_name(field: str, name: str) -> None:
    if name in Job.model_fields:
        raise InputError(f"{field}: {name} is one value for the whole job. Give it at the top level, as {name}=...")
    if name in REFUSED:
        raise InputError(f"{field}: {name} is refused, because {REFUSED[name][1]}")
    if name not in ARGUMENTS and name not in IGNORED:
        known = [*Job.model_fields, *ARGUMENTS, *sorted(IGNORED), *REFUSED]
        raise InputError(f"{field:.80}: {name:.80} is not a setting. {suggest(name[:80], known)}")


def _check_fixed(name: str, value: JsonValue) -> JsonValue:
    if name in REFUSED and value == REFUSED[name][0]:
        return value
    field = f"train.{name}"
    _check_name(field, name)
    return value if name in IGNORED else _check_value(field, name, value)


def _check_value(field: str, name: str, value: JsonValue) -> JsonValue:
    """Takes the forms that a few arguments have beside their plain one."""
    match name, value:
        case "model", str() if 0 < len(value) < 4096:
            return value
        case "imgsz", int() | float() if STRIDE <= value <= 16_384:
            return round_imgsz(value)
        case "model", _:
            raise InputError(f"{field}: {value!r:.80} is not valid. Give a .pt or .yaml model, such as yolo11n.pt.")
        case "imgsz", _:
            raise InputError(f"{field}: {value!r:.80} is not valid. Give a number from {STRIDE} to 16384.")
        case "freeze" | "classes" | "conf", None:
            return None
        case "batch", int() | float() if value == -1 or 0 < value < 1:
            return -1 if value == -1 else value
        case "classes", [_, *_]:
            return [_check_plain(field, name, item) for item in value]
        case "freeze", list():  # layers by number, or by a name such as 23.cv2
            return [item if isinstance(item, str) else _check_plain(field, name, item) for item in value]
        case "scale", [int() | float() as low, int() | float() as high] if 0 < low <= high < math.inf:
            return [low, high]
        case "pretrained", str():
            raise InputError(f"{field}: {value!r:.80} is refused. Give weights as the job's model, as model=FILE.pt.")
    return _check_plain(field, name, value)


def _check_plain(field: str, name: str, value: JsonValue) -> JsonValue:
    argument = ARGUMENTS[name]
    if argument.kind == "choice":
        for choice in argument.choices:
            if str(choice).lower() == str(value).lower():
                return choice
    elif isinstance(value, int | float) and not isinstance(value, bool) and argument.low <= value <= argument.high:
        if argument.kind == "float":
            return float(value)
        if value == int(value):
            return int(value)
    fix = f" To search it, write it under space, as space.{name}." if field.startswith("train") else ""
    fix = fix if argument.searchable and isinstance(value, list | dict) else ""
    raise InputError(f"{field}: {value!r:.80} is not valid. Give {argument.rule}.{fix}")


def _check_dimension(name: str, dimension: Range | Choice, train: Config) -> Range | Choice:
    field = f"space.{name}"
    if name in VARYING:
        return _check_variants(field, name, dimension)
    _check_name(field, name)
    if name in IGNORED:
        raise InputError(f"{field}: {name} does not change what a trial learns. Leave it out.")
    if not ARGUMENTS[name].searchable:
        raise InputError(
            f"{field}: {name} cannot be searched, because trials that differ in it cannot be compared. "
            "Give it one value in train."
        )
    if name in train and train[name] != "auto":
        raise InputError(f"{field}: {name} is also fixed at {train[name]!r} in train. Remove one of the two.")
    check = _check_plain if name == "batch" else _check_value  # a share of GPU memory is resolved once per job
    changes: Config
    if isinstance(dimension, Choice):
        changes = {"choices": [check(field, name, choice) for choice in dimension.choices]}
    elif ARGUMENTS[name].kind == "choice":
        raise InputError(f"{field}: a range is not valid. Give choices, each {ARGUMENTS[name].rule}.")
    else:
        for bound in (dimension.low, dimension.high):
            _check_plain(field, name, bound)
        changes = {"integer": dimension.integer or ARGUMENTS[name].kind == "int"}
    if dimension.prior is not None:
        changes["prior"] = check(f"{field}.prior", name, dimension.prior)
    try:
        return type(dimension).model_validate(dimension.model_dump() | changes)
    except ValidationError as error:
        raise explain(error, field) from None


def _check_variants(field: str, name: str, dimension: Range | Choice) -> Choice:
    """A range of image sizes becomes its multiples of the stride."""
    given: list[JsonValue] = dimension.choices if isinstance(dimension, Choice) else [dimension.low, dimension.high]
    choices = list(dict.fromkeys(_check_value(field, name, value) for value in given))
    if isinstance(dimension, Range):
        choices = list(range(round_imgsz(dimension.low), int(dimension.high) + 1, STRIDE)) or choices
    prior = None if dimension.prior is None else _check_value(f"{field}.prior", name, dimension.prior)
    return Choice(choices=choices, prior=prior if prior in choices else None, when=dimension.when)


def _order_by_condition(space: dict[str, Range | Choice]) -> dict[str, Range | Choice]:
    """Keeps the user's order, except that a dimension follows those that its condition names."""
    checked = {name: _check_condition(name, space) for name in space}
    try:
        TopologicalSorter({name: dimension.when for name, dimension in checked.items()}).prepare()
    except CycleError as error:
        circle = error.args[1]
        raise InputError(
            f"space.{circle[0]}.when: the conditions form a circle ({', '.join(circle)}). Remove one."
        ) from None
    ordered: dict[str, Range | Choice] = {}

    def place(name: str) -> None:
        if name not in ordered:
            for parent in checked[name].when:
                place(parent)
            ordered[name] = checked[name]

    for name in checked:
        place(name)
    return ordered


def _check_condition(name: str, space: dict[str, Range | Choice]) -> Range | Choice:
    field = f"space.{name}.when"
    when = {}
    for parent, values in space[name].when.items():
        if parent not in space:
            raise InputError(f"{field}: {parent:.80} is not searched, so it cannot decide. {suggest(parent, space)}")
        dimension = space[parent]
        if isinstance(dimension, Range) and not dimension.integer:
            raise InputError(f"{field}: {parent} is a range, so it would never equal a value. Give it choices.")
        when[parent] = [_check_value(f"{field}.{parent}", parent, value) for value in values]
        if not values or not all(dimension.contains(value) for value in when[parent]):
            raise InputError(f"{field}: {values!r:.80} is not valid. List values that space.{parent} takes.")
    return space[name].model_copy(update={"when": when})
