"""Which factors a model has, and what they are when it is left as it is."""

from collections.abc import Mapping
from dataclasses import asdict

from yolotune.domain.errors import DeadSettingError, InputError, ReshapingError
from yolotune.domain.families.ultralytics import lacked_by_task
from yolotune.domain.job import Job
from yolotune.domain.plateau import Plateau
from yolotune.domain.record import Config
from yolotune.training.ultralytics.architecture import changed, own_activation, own_neck
from yolotune.training.ultralytics.models import ModelSource
from yolotune.training.ultralytics.spaces import DETR_LACKS


def own_factors(source: ModelSource) -> Config:
    return asdict(Plateau()) | {
        "activation": own_activation(source.architecture),
        "neck": own_neck(source.architecture),
        "box_loss": "giou" if source.is_detr else "ciou",
        "pad": False,
    }


def check_factors(job: Job, sources: Mapping[str, ModelSource]) -> None:
    """`sources` holds the job's models by name."""
    space = job.space or {}
    if (job.limits or job.pareto) and (reshaping := [name for name in ("activation", "neck") if name in space]):
        raise ReshapingError(reshaping[0])
    for model, source in sources.items():
        for name, reason in _lacking(source, job).items():
            if name in job.train and job.train[name] is not False:
                raise InputError(f"train.{name}: {model:.200} has no {name}, because {reason}. Leave it out.")
            if name in space and model in space[name].when.get("model", [model]):
                raise DeadSettingError(name, reason, model if len(sources) > 1 else None)


def _lacking(source: ModelSource, job: Job) -> dict[str, str]:
    lacking = lacked_by_task(source.task) | (DETR_LACKS if source.is_detr else {})
    is_pretrained = source.weights is not None and job.train.get("pretrained") is not False
    if is_pretrained and _grows(source):
        lacking.setdefault("neck", "pooling would be a new layer, and the weights after it would no longer load")
    return lacking


def _grows(source: ModelSource) -> bool:
    return len(changed(source.architecture, {"neck": "spp"})["head"]) > len(source.architecture["head"])
