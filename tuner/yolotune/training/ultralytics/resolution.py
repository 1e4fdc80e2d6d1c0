"""Turns a job into its Setup, and a trial's fidelity into settings."""

import math
from pathlib import Path
from typing import Any

import torch
import ultralytics
from ultralytics.data.utils import check_cls_dataset, check_det_dataset
from ultralytics.utils import DEFAULT_CFG_DICT

from yolotune.domain.arguments import check_arguments
from yolotune.domain.dataset import Dataset
from yolotune.domain.errors import InputError
from yolotune.domain.families.ultralytics import ARGUMENTS, SET_BY_AUTO, for_training
from yolotune.domain.fidelity import Fidelity
from yolotune.domain.job import Job
from yolotune.domain.record import Config, Task
from yolotune.domain.setup import Setup
from yolotune.domain.space import Range
from yolotune.domain.variant import round_imgsz
from yolotune.training.objective import label_rows, resolve_objective
from yolotune.training.ultralytics.containment import contained
from yolotune.training.ultralytics.factors import check_factors, own_factors
from yolotune.training.ultralytics.models import ModelSource, default_model, read_model
from yolotune.training.ultralytics.spaces import WARPS, Situation, default_space, users_space
from yolotune.training.ultralytics.variants import list_variants, model_file

_STOCK: Config = {name: DEFAULT_CFG_DICT[name] for name in ARGUMENTS} | {"freeze": 0}


def read_data(data: Path, task: Task) -> dict[str, Any]:
    """The dataset as Ultralytics' trainers take it."""
    with contained():
        return dict(check_cls_dataset(data) if task == "classify" else check_det_dataset(data, autodownload=False))


def scored_classes(dataset: Dataset, fixed: Config) -> dict[int, str]:
    """The classes that have figures of their own."""
    if fixed.get("single_cls"):
        return {}
    given = fixed.get("classes")
    kept = given if isinstance(given, list) else [given]
    return {index: name for index, name in enumerate(dataset.classes) if given is None or index in kept}


def resolve(job: Job, model: Path, data: Path, dataset: Dataset) -> Setup:
    job = check_arguments(job)
    source, task = read_model(model), dataset.task
    chosen = for_training(job.train)
    _check_fit(job, source, dataset, chosen)
    own: Config = {"model": job.model or default_model(task), "imgsz": (imgsz := round_imgsz(job.imgsz))}
    others = [read_model(model_file(name, own["model"], model)) for name in job.searched_models]
    for other in others:
        _check_fit(job, other, dataset, chosen)
    check_factors(job, {str(own["model"]): source} | dict(zip(job.searched_models, others, strict=True)))
    stock = _STOCK | own_factors(source)
    chosen.pop("task", None)
    if chosen.get("optimizer") == "auto":
        del chosen["optimizer"]
    if getattr(source.weights, "args", {}).get("single_cls"):  # stock takes this over from the weights
        chosen.setdefault("single_cls", True)

    classes = 1 if chosen.get("single_cls") else len(dataset.classes)
    if "optimizer" in chosen:
        baseline = {name: (_STOCK | chosen)[name] for name in ("optimizer", *SET_BY_AUTO)}
    else:
        baseline = _resolve_auto(_STOCK | chosen, job.epochs, dataset.splits["train"].images, classes)
    fixed = {"batch": _STOCK["batch"]} | baseline | chosen
    baseline |= {name: value for name, value in own.items() if name in (job.space or {})}

    described = read_data(data, task)
    situation = Situation(
        task=task,
        epochs=job.epochs,
        settings=stock | fixed,
        heads={each.head for each in others or [source]},
        backbone_layers=source.backbone_layers,
        pretrained=all(each.weights is not None for each in others or [source])
        and chosen.get("pretrained") is not False,
        classes=classes,
        channels=described["channels"],
        has_outlines=task in ("segment", "obb") or (task == "detect" and _has_outlines(data)),
        has_flip_idx=bool(described.get("flip_idx")),
        has_visibility=described.get("kpt_shape", [0, 0])[1] == 3,
    )
    if job.space is None:
        space = default_space(situation, chosen, _STOCK)
    else:
        space = users_space(job.space, situation, stock | fixed | baseline)
    return Setup(
        dataset=dataset,
        epochs=job.epochs,
        imgsz=imgsz,
        pretrained=situation.pretrained,
        objective=resolve_objective(job, data, dataset, scored_classes(dataset, fixed)),
        space=space,
        fixed=fixed,
        baseline=baseline,
        defaults={name: stock[name] for name in space.dimensions if name in stock},
        notes=_notes(job, task, chosen, baseline, imgsz),
        versions={"ultralytics": ultralytics.__version__, "torch": str(torch.__version__)},
        variants=list_variants(job, baseline),
    )


def _resolve_auto(settings: dict[str, Any], epochs: int, images: int, classes: int) -> Config:
    """The named optimizer that trains exactly as `optimizer=auto` does over the full schedule."""
    if math.ceil(images / max(settings["batch"], settings["nbs"])) * epochs <= 10_000:
        return {"optimizer": "AdamW", "lr0": round(0.01 / (4 + classes), 6), "momentum": 0.9, "warmup_bias_lr": 0.0}
    # auto builds MuSGD with momentum 0.9, but a warm-up of even one batch then leads to the `momentum` argument.
    batches = math.ceil(images / (settings["batch"] if settings["batch"] >= 1 else DEFAULT_CFG_DICT["batch"]))
    warms_up = round(min(settings["warmup_epochs"], epochs - 1) * batches) > 0
    momentum = settings["momentum"] if warms_up else 0.9
    return {"optimizer": "MuSGD", "lr0": 0.01, "momentum": momentum, "warmup_bias_lr": 0.0}


def _check_fit(job: Job, source: ModelSource, dataset: Dataset, chosen: Config) -> None:
    """Refuses what is wrong only for this model or this data."""
    task = dataset.task
    if source.task != task:
        raise InputError(f"model: it is for {source.task}, but the labels are for {task}. Give a {task} model.")
    if chosen.get("task", task) != task:
        raise InputError(f"train.task: {chosen['task']} is not what the model and labels are for, {task}. Remove it.")
    if task == "classify" and (chosen.get("single_cls") or chosen.get("classes") is not None):
        raise InputError("train: classes and single_cls do not apply to classify. Leave folders out instead.")
    last_class = len(dataset.classes) - 1
    if _largest(chosen.get("classes")) > last_class:
        raise InputError(f"train.classes: {chosen['classes']} is not valid. The data has classes 0 to {last_class}.")
    kept = scored_classes(dataset, {"classes": chosen.get("classes")})
    if not any(dataset.val_objects[index] for index in kept):
        raise InputError(
            "data: no validation picture shows any of the classes to be trained, so nothing can be scored."
        )
    searched = (job.space or {}).get("freeze")
    counts = [] if searched is None else [searched.high] if isinstance(searched, Range) else searched.choices
    for field, count in [("train", chosen.get("freeze")), *(("space", count) for count in counts)]:
        if isinstance(count, int | float) and count >= source.layers:
            raise InputError(
                f"{field}.freeze: {count:g} would freeze all of the model's {source.layers} layers. "
                f"Its backbone is the first {source.backbone_layers}."
            )


def _largest(classes: Any) -> int:
    return int(max(classes) if isinstance(classes, list) else classes or 0)


def _has_outlines(data: Path) -> bool:
    """Stock keeps a detection dataset's outlines only if every object has one, so the first object tells."""
    return len(next(label_rows(data, "train"), [])) > 6


def _notes(job: Job, task: Task, chosen: Config, baseline: Config, imgsz: int) -> list[str]:
    notes = [
        f"The baseline trains with {name}={baseline[name]}, because optimizer=auto ignores {name}={chosen[name]}. "
        f"The other trials use {chosen[name]}. Name an optimizer to fix it for all."
        for name in SET_BY_AUTO
        if name in chosen and chosen[name] != baseline[name]
    ]
    if job.space and "optimizer" in job.space and "lr0" not in job.space and "lr0" not in chosen:
        notes.append(f"Every optimizer is tried at the baseline's lr0={baseline['lr0']}. Search lr0 too, to be fair.")
    if task == "classify" and not chosen.get("pad") and "pad" not in (job.space or {}):
        warps = [name for name in WARPS if chosen.get(name, _STOCK[name]) != _STOCK[name]]
        notes += [f"{name} does nothing: Ultralytics' classifiers only use it with pad=true." for name in warps]
    if job.train.get("cache"):
        notes.append("cache is left out: pictures are kept in memory anyway, and trials train as with cache=False.")
    if imgsz != job.imgsz:
        notes.append(f"imgsz={job.imgsz} is rounded up to {imgsz}, a multiple of 32, as Ultralytics does.")
    return notes


def at_fidelity(arguments: Config, fidelity: Fidelity, epochs: int) -> Config:
    """With `epochs`. In another schedule, the warm-up and the epochs without mosaic keep their share of it."""
    changes: Config = {"epochs": fidelity.schedule or epochs}
    if fidelity.imgsz:
        changes["imgsz"] = round_imgsz(fidelity.imgsz)
    if fidelity.schedule and fidelity.schedule != epochs:
        given: dict[str, Any] = _STOCK | arguments
        share = fidelity.schedule / epochs
        changes["warmup_epochs"] = min(given["warmup_epochs"], epochs - 1) * share  # stock's own cap
        changes["close_mosaic"] = math.floor(min(given["close_mosaic"], epochs) * share + 0.5)
    return arguments | changes
