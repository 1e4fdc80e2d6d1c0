"""timm's models as backbones: their names, their published weights and their normalisation."""

import logging
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download, hf_hub_url

from yolotune.domain.errors import InputError, suggest
from yolotune.training.native.networks import Description, timm_backbone
from yolotune.training.pretrained import pretrained_file

logging.getLogger("timm").setLevel(logging.ERROR)  # it warns of the weights of each head that we leave out


@dataclass(frozen=True)
class Backbone:
    module: Any
    """Shared between trials if it is pretrained, so it is copied before it is trained."""
    description: Description
    origin: str
    """Changes whenever the weights do."""


def open_backbone(name: str, imgsz: int, *, pretrained: bool, pyramid: bool = False) -> Backbone:
    if not pretrained:
        return _open(name, imgsz, pyramid, None, "")
    weights = _weights(name)
    status = weights.stat()
    return _open_once(name, imgsz, pyramid, weights, f"{weights} {status.st_size} {status.st_mtime_ns}")


def _config(name: str) -> Any:
    architecture, _, tag = name.partition(".")
    if not timm.is_model(architecture):
        raise InputError(f"model: timm has no {architecture}. {suggest(architecture, timm.list_models())}")
    if tag and name not in (known := timm.list_pretrained(f"{architecture}.*")):
        raise InputError(f"model: timm has no weights named {name}. {suggest(name, [architecture, *known])}")
    return timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()


def _weights(name: str) -> Path:
    config = _config(name)
    if not config.hf_hub_id:
        raise InputError(
            f"model: timm publishes no weights for {name} on Hugging Face. Give another model, or pretrained=false."
        )
    file = config.hf_hub_filename or "model.safetensors"
    return pretrained_file(
        f"{config.hf_hub_id.removeprefix('timm/').replace('/', '--')}{Path(file).suffix}",
        hf_hub_url(config.hf_hub_id, file),
        lambda folder: Path(hf_hub_download(config.hf_hub_id, file, cache_dir=folder, token=False)),
    )


def _open(name: str, imgsz: int, pyramid: bool, weights: Path | None, origin: str) -> Backbone:
    config = _config(name)
    description = {"backbone": name, "mean": list(config.mean), "std": list(config.std)}
    try:
        module = timm_backbone(name, imgsz, pyramid=pyramid, weights=weights).eval()
        with torch.no_grad():
            features = module(torch.zeros(1, 3, imgsz, imgsz))
    except Exception as error:  # each of timm's models refuses in its own way
        raise InputError(
            f"model: timm's {name} cannot be used at imgsz={imgsz} ({error!s:.200}). "
            f"It was made for imgsz={config.input_size[-1]}."
        ) from error
    if not pyramid:
        return Backbone(module, description | {"features": features.shape[1]}, origin)
    found = module.feature_info
    if found.reduction() != [8, 16, 32] or [each.shape[1] for each in features] != found.channels():
        raise InputError(
            f"model: timm's {name} gives no feature maps of strides 8, 16 and 32. Give a backbone such as resnet18."
        )
    return Backbone(module, description, origin)


@lru_cache(maxsize=3)
def _open_once(name: str, imgsz: int, pyramid: bool, weights: Path, origin: str) -> Backbone:
    with torch.random.fork_rng(devices=[]):  # or a trial's head would start differently on a cold worker
        return _open(name, imgsz, pyramid, weights, origin)
