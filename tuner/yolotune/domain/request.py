"""Builds a job from what users type: a YAML file, `key=value` words, or Python keywords."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from yolotune.domain.arguments import check_arguments
from yolotune.domain.errors import InputError, explain
from yolotune.domain.from_model_tune import python_value, read_dimensions, take_tuner_arguments
from yolotune.domain.job import Job
from yolotune.domain.plain import MAX_VALUES, plain_settings
from yolotune.domain.warm_start import read_warm_start
from yolotune.domain.yaml_text import YamlError, read_yaml

_TEXT = re.compile(r"data|model|name|group_by|webhook|further_data\..*")
"""Never read as YAML on the command line, where `name=2027` or `data=a#1` would lose their meaning."""
_MAX_FILE_BYTES = 1_000_000


def job_from_words(words: Iterable[str], reads_files: bool = True) -> Job:
    """`[JOB.yaml] [key=value ...]`, in which later settings override earlier ones."""
    settings: dict[str, Any] = {}
    for position, word in enumerate(words):
        key, equals, text = word.partition("=")
        if reads_files and position == 0 and (not equals or os.path.isfile(word)):  # noqa: PTH113 (Path's can raise)
            settings = _read_file(Path(os.path.expanduser(word)))  # noqa: PTH111 (Path's raises on an unknown user)
        elif not (key and equals and text):
            raise InputError(f"{word!r} is not a setting. Write key=value with no spaces, as in epochs=50.")
        elif _TEXT.fullmatch(key):
            _assign(settings, key, text)
        else:
            _assign(settings, key, (key.startswith("space") and python_value(text)) or _parse(text, key))
    return _validate(settings, reads_files)


def job_from_keywords(keywords: Mapping[str, Any]) -> Job:
    return _validate(_gather(keywords))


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
    settings = _plain(_gather(settings))
    for key in {"data", "further_data", "model", "warm_start"} & settings.keys():
        settings[key] = _beside(path, settings[key], inside=key == "further_data")
    if isinstance(space := settings.get("space"), dict):
        if "model" in space:
            space["model"] = _beside(path, space["model"], inside=True)
        for dimension in space.values():
            match dimension:
                case {"when": {"model": models} as when}:
                    when["model"] = _beside(path, models)
    return settings


def _beside(file: Path, value: Any, inside: bool = False) -> Any:
    """Paths in a job file are read from its folder, if they exist there."""
    if isinstance(value, dict) and inside:
        return {key: _beside(file, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_beside(file, item) for item in value]
    return str(file.parent / value) if isinstance(value, str) and file_behind(file.parent / value) else value


def _parse(text: str | bytes, source: str) -> Any:
    try:
        return read_yaml(text, "safe", MAX_VALUES)
    except YamlError as error:
        line = f" See line {error.line}." if error.line and (error.line > 1 or isinstance(text, bytes)) else ""
        raise InputError(f"{source:.200}: {error}{line}") from None


def _gather(given: Mapping[Any, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key in sorted(given, key=lambda key: key not in Job.model_fields):  # `train` before what goes into it
        if not isinstance(key, str):
            raise InputError("job: each setting is named by a word, as in epochs: 50.")
        if given[key] is not None or key not in Job.model_fields:
            _assign(settings, key, given[key])
    return settings


def _assign(settings: dict[str, Any], key: str, value: Any) -> None:
    *parents, name = path = key.split(".")
    if len(path) == 1 and name not in Job.model_fields:
        parents = ["train"]
    for parent in parents:  # each is copied, since it may be the caller's, or an alias of another
        inner = settings.get(parent)
        settings[parent] = settings = dict(inner) if isinstance(inner, Mapping) else {}
    settings[name] = value


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    return plain_settings(settings | ({"space": read_dimensions(settings["space"])} if "space" in settings else {}))


def _validate(settings: dict[str, Any], reads_files: bool = True) -> Job:
    settings = _plain(settings)
    if reads_files and "warm_start" in settings:
        settings |= plain_settings({"warm_start": read_warm_start(settings, _parse)})
    fixes = take_tuner_arguments(settings)
    try:
        job = check_arguments(Job.model_validate(settings))
    except (ValidationError, InputError) as error:
        fixes.append(str(explain(error) if isinstance(error, ValidationError) else error))
    if fixes:
        raise InputError("\n".join(fixes))
    return job
