"""Refuses a model file that could run code. Nothing is unpickled, evaluated or imported to find out.

This is the first of two guards: drivers and workers also run with ULTRALYTICS_SAFE_LOAD, under which Ultralytics
unpickles only its own classes and builds models without `eval`.
"""

import pickletools
import re
import zipfile
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from yolotune.domain.errors import InputError
from yolotune.domain.yaml_text import MAX_NESTING

MODEL_NAME = r"^[A-Za-z0-9_][A-Za-z0-9_. ()+=,-]{0,120}\.(pt|yaml|yml)$"
_MAX_PICKLE_BYTES = 16_000_000  # tensors lie outside it; the largest official model's is under 1 MB
_MAX_YAML_BYTES = 100_000

_STORAGES = ("Float", "Half", "BFloat16", "Double", "Long", "Int", "Short", "Char", "Byte", "Bool")
_DATA = {
    *(f"torch.{kind}Storage" for kind in _STORAGES),
    *(f"torch.{name}" for name in ("Size", "device", "float16", "bfloat16", "float32", "float64", "int64")),
    *(f"torch._utils._rebuild_{name}" for name in ("tensor_v2", "parameter", "parameter_with_state")),
    *(f"numpy.{core}.multiarray.scalar" for core in ("core", "_core")),
    *(f"{module}.{kind}Path" for module in ("pathlib", "pathlib._local") for kind in ("Posix", "Windows")),
    *(f"torchvision.transforms.transforms.{n}" for n in ("Compose", "Normalize", "Resize", "CenterCrop", "ToTensor")),
    *("torchvision.transforms.functional.InterpolationMode", "torchvision.transforms.v2._geometry.Resize"),
    *("collections.OrderedDict", "builtins.set", "builtins.getattr", "_codecs.encode", "numpy.dtype"),
    *("ultralytics.utils.IterableSimpleNamespace", "ultralytics.yolo.utils.IterableSimpleNamespace"),
    # Old names that official checkpoints carry, and Ultralytics maps to new ones.
    *("ultralytics.nn.modules.block.Silence", "ultralytics.nn.tasks.YOLOv10DetectionModel"),
    "ultralytics.utils.loss.v10DetectLoss",
}
_HIDDEN_GLOBALS = {"STACK_GLOBAL", "INST", "OBJ", "EXT1", "EXT2", "EXT4"}
"""Other ways to name a global. `torch.save` uses none of them."""

_NUMBER = r"-?\d+(\.\d*)?(e-?\d+)?"
_ACTIVATION = re.compile(rf"(torch\.)?nn\.(?P<name>\w+)\((\s*(\w+\s*=\s*)?({_NUMBER}|True|False)\s*(,|(?=\))))*\s*\)")
_PLAIN_WORD = re.compile(r"[A-Za-z0-9][\w.-]{0,60}")


def check_model_file(path: Path, name: str) -> None:
    try:
        (_check_weights if name.endswith(".pt") else _check_yaml)(path)
    except InputError as error:
        raise InputError(f"model: {name} is refused, because {error}") from None


def _check_weights(path: Path) -> None:
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            file.seek(0)
            pickles = [member for member in archive.infolist() if member.filename.lower().endswith(".pkl")]
            # torch reads a file as a bare pickle unless it starts as a zip, and TorchScript has a second pickle.
            if file.read(4) != b"PK\x03\x04" or len(pickles) != 1 or pickles[0].file_size > _MAX_PICKLE_BYTES:
                raise zipfile.BadZipFile
            operations = {
                (opcode.name, argument)
                for opcode, argument, _ in pickletools.genops(archive.read(pickles[0]))
                if isinstance(argument, str) or opcode.name in _HIDDEN_GLOBALS
            }
    except (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError, OSError):
        raise InputError("it is not a checkpoint as Ultralytics saves them, or is damaged.") from None
    advice = "Only weights of Ultralytics' own layers can run on a shared service; `yolotune run` takes any."
    if any(opcode in _HIDDEN_GLOBALS for opcode, _ in operations):
        raise InputError(f"its pickle hides what it names. {advice}")
    names = {
        re.sub(r"^__builtin__\.", "builtins.", str(argument).replace(" ", ".", 1))
        for opcode, argument in operations
        if opcode == "GLOBAL"
    }
    if unknown := sorted(names - _allowed_globals()):
        raise InputError(f"its pickle names {unknown[0]:.100}, which could run code. {advice}")
    # Official checkpoints fetch `Detect.forward` with getattr. From a class, only dunder names lead anywhere else.
    if "builtins.getattr" in names and any(re.fullmatch(r"__\w+__", str(argument)) for _, argument in operations):
        raise InputError(f"its pickle reaches into Python's internals. {advice}")


def _check_yaml(path: Path) -> None:
    if path.stat().st_size > _MAX_YAML_BYTES:
        raise InputError("a model YAML is at most 100 kB.")
    text = path.read_bytes()
    try:
        depth = 0
        for event in yaml.parse(text):  # its time grows with the square of the nesting, so it must end early
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent):
                raise yaml.YAMLError("Aliases are not supported; write the values out.")
            if depth > MAX_NESTING:
                raise yaml.YAMLError(f"It is nested deeper than the limit of {MAX_NESTING}.")
        model = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"it is not plain YAML. {error}") from None
    if not isinstance(model, dict) or not all(isinstance(model.get(part), list) for part in ("backbone", "head")):
        raise InputError("it lacks the lists backbone and head, which a model YAML has.")
    if activation := model.get("activation"):
        found = _ACTIVATION.fullmatch(str(activation).strip())
        if not found or f"nn.{found['name']}" not in _allowed_layers():
            raise InputError(f"its activation {activation!r:.80} is code. Name a torch layer, as in nn.LeakyReLU(0.1).")
    for number, layer in enumerate(model["backbone"] + model["head"]):
        match layer:
            case [_, int(), str(module), list(arguments)]:
                if module not in _allowed_layers():
                    raise InputError(f"layer {number} is {module!r:.80}, which neither Ultralytics nor torch.nn has.")
                if not _is_literal(arguments):
                    raise InputError(f"layer {number} has arguments other than numbers, lists and plain words.")
            case _:
                raise InputError(f"layer {number} is not of the form [from, repeats, module, [arguments]].")


def _is_literal(value: Any, depth: int = 0) -> bool:
    if isinstance(value, list):
        return depth < 5 and all(_is_literal(item, depth + 1) for item in value)
    if isinstance(value, str):
        return bool(_PLAIN_WORD.fullmatch(value) or _ACTIVATION.fullmatch(value))
    return value is None or isinstance(value, int | float)


@cache
def _allowed_layers() -> set[str]:
    torch = {f"nn.{name}" for _, name in _classes("torch", "nn/modules/*.py")}
    return torch | {name for _, name in _classes("ultralytics", "nn/modules/*.py")}


@cache
def _allowed_globals() -> set[str]:
    layers = _classes("ultralytics", "nn/modules/*.py")
    others = _classes("ultralytics", "nn/tasks.py", "utils/loss.py", "utils/tal.py")
    named = {f"{module}.{name}" for module, name in layers + others + _classes("torch", "nn/modules/*.py")}
    return _DATA | named | {f"ultralytics.nn.modules.{name}" for _, name in layers}


def _classes(package: str, *patterns: str) -> list[tuple[str, str]]:
    """The public classes that these files of an installed package define, as (module, name)."""
    spec = find_spec(package)
    assert spec is not None and spec.origin is not None
    root = Path(spec.origin).parent
    return [
        (".".join((package, *path.relative_to(root).with_suffix("").parts)), name)
        for pattern in patterns
        for path in root.glob(pattern)
        for name in re.findall(r"^class ([A-Za-z]\w*)", path.read_text("utf-8"), re.MULTILINE)
    ]
