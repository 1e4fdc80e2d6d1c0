"""The models and image sizes that a job may search, and how fast and how large each is."""

import io
from copy import deepcopy
from itertools import product
from pathlib import Path

import torch

from yolotune.domain.job import Job
from yolotune.domain.record import Config
from yolotune.domain.space import Choice
from yolotune.domain.variant import VARYING, Measure, Variant
from yolotune.settings import Settings
from yolotune.training.device import median_ms
from yolotune.training.ultralytics.models import fetch_model


def searched_values(job: Job, name: str) -> list[str | int]:
    dimension = (job.space or {}).get(name)
    return [c for c in dimension.choices if isinstance(c, str | int)] if isinstance(dimension, Choice) else []


def list_variants(job: Job, baseline: Config) -> list[Variant]:
    """The baseline's is among them, if any has to be measured."""
    names = [name for name in VARYING if name in baseline]
    if not (names or job.limits):
        return []
    values = [dict.fromkeys([baseline[name], *searched_values(job, name)]) for name in names]
    return [Variant(settings=dict(zip(names, each, strict=True))) for each in product(*values)]


def model_file(name: object, own_name: object, own: Path) -> Path:
    """The job's own model may have come from the store, under another name."""
    return own if name == own_name else fetch_model(str(name), Settings().cache)


@torch.inference_mode()
def measure(model: torch.nn.Module, imgsz: int, channels: int, device: torch.device) -> dict[Measure, float]:
    """The weights as they are saved, and the median forward pass of one picture through the fused network.

    Non-maximum suppression is left out: its time depends on what the trained weights find.
    """
    saved = io.BytesIO()
    torch.save(deepcopy(model).cpu().half(), saved)
    fused = deepcopy(model).eval().fuse(verbose=False)  # type: ignore[operator]
    picture = torch.zeros(1, channels, imgsz, imgsz, device=device)
    return {"latency_ms": median_ms(lambda: fused(picture), device), "size_mb": saved.tell() / 1e6}
