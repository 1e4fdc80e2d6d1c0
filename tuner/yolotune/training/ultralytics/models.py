"""Finding a model, and reading what it is."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock
from torchvision.transforms import v2
from ultralytics.nn.tasks import load_checkpoint, yaml_model_load
from ultralytics.utils import ROOT, downloads
from ultralytics.utils.checks import check_model_file_from_stem, check_yolov5u_filename

from yolotune.domain.errors import InputError, suggest
from yolotune.domain.record import Task
from yolotune.domain.request import unscaled
from yolotune.training.ultralytics.containment import contained

torch.serialization.add_safe_globals([v2.Resize])  # padded weights carry it, and stock's restricted loading lacks it

_SUFFIXES: dict[Task, str] = {"detect": "", "segment": "-seg", "pose": "-pose", "obb": "-obb", "classify": "-cls"}
_TASK_OF_HEAD: dict[str, Task] = {
    "Detect": "detect",
    "v10Detect": "detect",
    "RTDETRDecoder": "detect",
    "Segment": "segment",
    "Segment26": "segment",
    "Pose": "pose",
    "Pose26": "pose",
    "OBB": "obb",
    "OBB26": "obb",
    "Classify": "classify",
}


@dataclass(frozen=True)
class ModelSource:
    """What every trial's model is built from."""

    architecture: dict[str, Any]
    weights: torch.nn.Module | None

    @property
    def head(self) -> str:
        return str(self.architecture["head"][-1][2])

    @property
    def task(self) -> Task:
        return _TASK_OF_HEAD[self.head]

    @property
    def is_detr(self) -> bool:
        return self.head == "RTDETRDecoder"

    @property
    def backbone_layers(self) -> int:
        return len(self.architecture["backbone"])

    @property
    def layers(self) -> int:
        return self.backbone_layers + len(self.architecture["head"])


def default_model(task: Task) -> str:
    return f"yolo11n{_SUFFIXES[task]}.pt"


def fetch_model(name: str, cache: Path) -> Path:
    """A file that stands alone under its base name, from which Ultralytics reads a YAML's scale."""
    path = Path(check_model_file_from_stem(name)).expanduser().absolute()
    if path.suffix.lower() not in (".pt", ".yaml", ".yml") or "://" in name:
        raise InputError(
            f"model: {name!r:.200} is not valid. Give a .pt or .yaml file, or a name such as yolo11n.pt, "
            "timm:resnet18, cnn:plain or torchvision:retinanet. List several as space.model=[A, B]. "
            "Download weights that are at an address first."
        )
    if path.is_file():
        return path
    is_bare = Path(name).name == name
    weights = check_yolov5u_filename(path.name, verbose=False)
    if is_bare and weights in downloads.GITHUB_ASSETS_NAMES:
        return _download(weights, cache / "models")
    if path.suffix.lower() != ".pt" and (described := _find_architecture(path, built_in=is_bare)):
        return _keep(path.name, described.read_bytes(), cache / "models")
    known = [*downloads.GITHUB_ASSETS_NAMES, *(file.name for file in _built_in_architectures())]
    hint = suggest(path.name, sorted(known)) if is_bare else "Check the path."
    raise InputError(f"model: {name!r:.200} is neither a file nor a model that Ultralytics publishes. {hint}")


def _built_in_architectures() -> list[Path]:
    return sorted((ROOT / "cfg" / "models").rglob("*.yaml"))


def _find_architecture(path: Path, *, built_in: bool) -> Path | None:
    family = unscaled(path)
    by_name = {file.name: file for file in _built_in_architectures()} if built_in else {}
    return family if family.is_file() else by_name.get(path.name) or by_name.get(family.name)


def _keep(name: str, content: bytes, folder: Path) -> Path:
    path = folder / hashlib.sha256(content).hexdigest()[:16] / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.is_file() or path.read_bytes() != content:
            path.write_bytes(content)
    return path


def _download(name: str, folder: Path) -> Path:
    path = folder.absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        if not path.is_file():
            try:
                downloads.attempt_download_asset(path)
            except OSError as error:
                raise InputError(
                    f"model: {name} could not be downloaded from Ultralytics' releases on GitHub. Check the "
                    f"connection, or download it elsewhere and give its path, or train from scratch with a .yaml model."
                ) from error
    return path


def read_model(model: Path) -> ModelSource:
    try:
        with contained():
            weights = load_checkpoint(model)[0] if model.suffix.lower() == ".pt" else None
        source = ModelSource(yaml_model_load(model) if weights is None else weights.yaml, weights)
        head, _ = source.head, source.layers
    except Exception as error:  # unpickling can raise anything
        reason = f"it has no {error} entry" if isinstance(error, KeyError) else f"{error!s:.300}"
        raise InputError(
            f"model: {model.name} is not an Ultralytics model ({reason}). Give weights or a model YAML."
        ) from error
    if head not in _TASK_OF_HEAD:
        raise InputError(
            f"model: {model.name} ends in {head:.80}, which is not supported. Give a YOLO or RT-DETR model for one of: "
            f"{', '.join(_SUFFIXES)}."
        )
    return source


def model_task(model: Path) -> Task:
    return read_model(model).task
