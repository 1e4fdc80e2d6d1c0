"""What the families of this package do alike to turn a job into its Setup, and a trial into an export."""

from collections.abc import Mapping
from pathlib import Path

import torch
import yaml
from pydantic import JsonValue

from yolotune.domain.dataset import Dataset
from yolotune.domain.errors import DeadSettingError, InputError
from yolotune.domain.job import Job
from yolotune.domain.record import Config
from yolotune.domain.setup import Setup
from yolotune.domain.space import Choice, Range
from yolotune.training.defaults import export_from_defaults, setup_from_defaults
from yolotune.training.native import networks
from yolotune.training.objective import resolve_objective
from yolotune.training.protocol import Export

Dimensions = dict[str, Range | Choice]

LOOP: Config = {
    "lrf": 1.0,
    "cos_lr": False,
    "momentum": 0.9,
    "weight_decay": 0.0,
    "warmup_epochs": 0.0,
    "amp": True,
    "patience": 0,
    "lr_patience": 0,
    "lr_factor": 0.1,
    "loss_patience": 0,
    **dict.fromkeys(["degrees", "translate", "scale", "shear", "flipud", "hsv_h", "hsv_s", "hsv_v"], 0.0),
    "fliplr": 0.5,
}

CLASSIFIER: Config = {
    **LOOP,
    "optimizer": "Adam",
    "lr0": 0.001,
    "batch": 32,
    "lr_patience": 10,
    "pad": True,
    "head_units": 128,
    "dropout": 0.0,
    "degrees": 20.0,
    "translate": 0.1,
    "scale": 0.2,
    "shear": 11.3,
}
"""As in "Evaluating Transfer Learning in Deep Learning Models for Classification on a Custom Wildlife Dataset".

Its shear of 20% is 11.3 degrees. It gives no learning rate and no patience, so these are Keras' defaults.
"""

WARPS: Dimensions = {
    "degrees": Range(low=0, high=30),
    "translate": Range(low=0, high=0.25),
    "scale": Range(low=0, high=0.5),
    "fliplr": Range(low=0, high=0.5),
}

_ARCHITECTURE = ("layers", "kernels", "kernel_size", "activation", "head_units")


def schedule_space(job: Job, lr0: Range) -> Dimensions:
    space: Dimensions = {"lr0": lr0, "weight_decay": Range(low=0, high=0.001)}
    if job.epochs > 1:
        space["lrf"] = Range(low=0.01, high=1, log=True)
        space["warmup_epochs"] = Range(low=0, high=min(5, round(job.epochs / 3, 1)))
    return space


def values_of(name: str, job: Job, default: JsonValue) -> list[JsonValue]:
    """What the setting can be in the job's own space. A range is given by its ends."""
    match (job.space or {}).get(name):
        case Choice() as choice:
            return [*choice.choices, *([default] if choice.when else [])]
        case Range() as span:
            return [span.low, span.high]
    return [job.train.get(name, default)]


def sizes_of(job: Job) -> list[int]:
    return list(dict.fromkeys(size for size in [job.imgsz, *values_of("imgsz", job, None)] if isinstance(size, int)))


def resolve_native(
    job: Job, data: Path, dataset: Dataset, defaults: Config, space: Dimensions, versions: Mapping[str, str]
) -> Setup:
    pretrained = bool(job.train.get("pretrained", defaults["pretrained"]))
    if not pretrained and True in values_of("frozen", job, False):
        if "frozen" in (job.space or {}):
            raise DeadSettingError("frozen", "a backbone without pretrained weights is never frozen")
        raise InputError("frozen: without pretrained weights, the backbone would stay random. Leave it out.")
    if dataset.task == "detect" and (channels := yaml.safe_load(data.read_text()).get("channels", 3)) not in (1, 3):
        raise InputError(f"data: its pictures have {channels} channels, but this model takes 3. Give a YOLO model.")
    _refuse_dead(job, defaults)
    return setup_from_defaults(
        job,
        dataset,
        defaults=defaults,
        space=space,
        objective=resolve_objective(job, data, dataset, dict(enumerate(dataset.classes))),
        pretrained=pretrained,
        versions={"torch": str(torch.__version__), **versions},
        shape_of=lambda settings: [settings.get(name) for name in _ARCHITECTURE],
    )


def _refuse_dead(job: Job, defaults: Config) -> None:
    def is_off(name: str) -> bool:
        return not any(values_of(name, job, defaults.get(name)))

    rules = [
        (["lrf", "cos_lr", "warmup_epochs", "lr_patience"], job.epochs == 1, "a schedule of one epoch has no phases"),
        (["cos_lr"], values_of("lrf", job, defaults["lrf"]) == [1.0], "lrf is 1, so the learning rate does not fall"),
        (["lr_factor"], is_off("lr_patience"), "lr_patience is 0"),
        (["views"], is_off("frozen"), "only a frozen backbone has fixed views"),
    ]
    for name in job.space or {}:
        for names, holds, reason in rules:
            if holds and name in names and len(values_of(name, job, None)) > 1:
                raise DeadSettingError(name, reason)
    if "views" in job.train and is_off("frozen"):
        raise InputError("train.views: only a frozen backbone has fixed views. Leave it out, or give frozen=true.")


def export(setup: Setup, config: Config, *, model: str, data: str) -> Export:
    files = {"repeat/networks.py": Path(networks.__file__).read_bytes()}
    use = "python repeat/networks.py weights/best.pt PICTURE"
    made = export_from_defaults(setup, config, model=model, data=data, use=use, files=files)
    if not made.settings.get("frozen"):
        made.settings.pop("views", None)  # a job that searched frozen has it, and one that repeats this would refuse it
    return made
