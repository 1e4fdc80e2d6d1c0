"""Builds a job from what users type: a YAML file, `key=value` words, or Python keywords."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from yolotune.domain.arguments import check_arguments
from yolotune.domain.errors import InputError, explain
from yolotune.domain.job import Job
from yolotune.domain.warm_start import read_warm_start

_TEXT = ("data", "model", "name", "group_by", "webhook")
"""Never read as YAML on the command line, where `name=2027` or `data=a#1` would lose their meaning."""
_MAX_FILE_BYTES = 1_000_000
_MAX_VALUES = 10_000


def job_from_words(words: Iterable[str], reads_files: bool = True) -> Job:
    """`[JOB.yaml] [key=value ...]`, in which later settings override earlier ones."""
    settings: dict[str, Any] = {}
    for position, word in enumerate(words):
        key, equals, text = word.partition("=")
        if reads_files and position == 0 and (not equals or os.path.isfile(word)):  # noqa: PTH113 (Path's can raise)
            settings = _read_file(Path(word).expanduser())
        elif not (key and equals and text):
            raise InputError(f"{word!r} is not a setting. Write key=value with no spaces, as in epochs=50.")
        else:
            _assign(settings, key, text if key in _TEXT else _parse(text, key))
    return _validate(settings, reads_files)


def job_from_keywords(keywords: Mapping[str, Any]) -> Job:
    return _validate(_gather({key: _plain(value) for key, value in keywords.items()}))


def file_behind(path: str | Path) -> Path | None:
    """What is read for this path: itself or, as in Ultralytics, yolo11.yaml beside a yolo11s.yaml that is not there."""
    path = Path(path)
    if os.path.exists(path):  # noqa: PTH110 (Path's raises on a long name or a closed folder)
        return path
    other = unscaled(path)
    return other if path.suffix.lower() in (".yaml", ".yml") and os.path.exists(other) else None  # noqa: PTH110


def unscaled(model: Path) -> Path:
    """yolo11n.yaml means yolo11.yaml at scale n."""
    return model.parent / re.sub(r"(?<=\d)[nsmlx]", "", model.name, count=1)


def _read_file(path: Path) -> dict[str, Any]:
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises on a long name)
        raise InputError(f"{path}: there is no such job file. A dataset is given as data={path}.")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{path}: a job file is at most 1 MB of YAML. A dataset is given as data={path}.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: the job file cannot be read. Give this user permission to read it.")
    settings = _parse(path.read_bytes(), str(path))
    if not isinstance(settings, dict) or "names" in settings or ("val" in settings and "data" not in settings):
        raise InputError(
            f"{path}: this is not a job file, which holds settings such as data: and epochs:. "
            f"A dataset is given as data={path}."
        )
    settings = _gather(settings)
    for key in {"data", "model", "warm_start"} & settings.keys():
        settings[key] = _beside(path, settings[key])
    if isinstance(space := settings.get("space"), dict) and "model" in space:
        models = space["model"]
        is_long = isinstance(models, dict)
        space["model"] = {key: _beside(path, models[key]) for key in models} if is_long else _beside(path, models)
    return settings


def _beside(file: Path, value: Any) -> Any:
    """Paths in a job file are read from its folder, if they exist there."""
    if isinstance(value, list):
        return [_beside(file, item) for item in value]
    return str(file.parent / value) if isinstance(value, str) and file_behind(file.parent / value) else value


def _parse(text: str | bytes, source: str) -> Any:
    try:
        parsed = YAML(typ="safe", pure=True).load(text)  # YAML 1.2, in which 1e-4 is a number
    except (YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source}: this is not valid YAML. {error}") from None
    unvisited = [parsed]
    for _ in range(_MAX_VALUES):
        if not unvisited:
            return parsed
        value = unvisited.pop()
        unvisited += value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    raise InputError(f"{source}: with its aliases expanded, this holds over {_MAX_VALUES:,} values. Write fewer.")


def _gather(given: Mapping[Any, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key in sorted(given, key=lambda key: key not in Job.model_fields):  # `train` before what goes into it
        if given[key] is not None or key not in Job.model_fields:
            _assign(settings, str(key), given[key])
    return settings


def _assign(settings: dict[str, Any], key: str, value: Any) -> None:
    *parents, name = path = key.split(".")
    if len(path) == 1 and name not in Job.model_fields:
        parents = ["train"]
    for parent in parents:
        if not isinstance(settings.get(parent), dict):
            settings[parent] = {}
        settings = settings[parent]
    settings[name] = value


def _plain(value: Any) -> Any:
    match value:
        case os.PathLike():
            return os.fspath(value)
        case Mapping():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value  # numpy's numbers and arrays


def _validate(settings: dict[str, Any], reads_files: bool = True) -> Job:
    if reads_files and "warm_start" in settings:
        searched = space if isinstance(space := settings.get("space"), dict) else {}
        settings["warm_start"] = read_warm_start(settings["warm_start"] or [], searched, _parse)
    try:
        return check_arguments(Job.model_validate(settings))
    except ValidationError as error:
        raise explain(error) from None
