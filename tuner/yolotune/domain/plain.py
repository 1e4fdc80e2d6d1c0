"""Makes a job's settings plain JSON of a bounded size, before anything looks into them."""

import math
import os
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from yolotune.domain.errors import InputError
from yolotune.domain.job import read_duration
from yolotune.domain.yaml_text import MAX_NESTING

MAX_VALUES = 10_000
MAX_CHOICES = 1000
MAX_DIMENSIONS = 200
MAX_DAYS = 10_000


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Paths become text, tuples lists, and numpy's numbers Python's."""
    left = MAX_VALUES

    def plain(value: Any, path: tuple[str, ...]) -> Any:
        nonlocal left
        left -= 1
        if left < 0:
            raise _refusal(path[:1], f"the job holds over the limit of {MAX_VALUES:,} values. Write fewer.")
        if len(path) > MAX_NESTING:
            raise _refusal(path[:2], f"this is nested deeper than the limit of {MAX_NESTING}. Give plain values.")
        match value.tolist() if hasattr(value, "tolist") else value:
            case BaseModel() as record:
                return plain(record.model_dump(), path)
            case Mapping() as items:
                return {(name := _text(str(plain(key, path)), path)): plain(items[key], (*path, name)) for key in items}
            case list() | tuple() as items:
                if path[:1] == ("space",) and len(items) > MAX_CHOICES:
                    raise _refusal(path[:2], f"it has {len(items):,} choices, and the limit is {MAX_CHOICES:,}.")
                return [plain(item, (*path, "")) for item in items]
            case str() | os.PathLike() as text:
                return _text(os.fspath(text), path)
            case int() as number if number.bit_length() > 63:
                raise _refusal(path, "this number is too large. Give one of at most 18 digits.")
            case float() as number if not math.isfinite(number) and path != ("budget",):
                raise _refusal(path, f"{number} is not valid. Give a finite number.")
            case set() | frozenset():
                raise _refusal(path, "a set has no order, so the search could not be repeated. Give a list.")
            case other:
                return other

    checked: dict[str, Any] = plain(settings, ())
    if isinstance(space := checked.get("space"), dict) and len(space) > MAX_DIMENSIONS:
        raise InputError(f"space: it has {len(space):,} settings, and the limit is {MAX_DIMENSIONS}. Search fewer.")
    if isinstance(budget := checked.get("budget"), str) and read_duration(budget) > read_duration(f"{MAX_DAYS}d"):
        raise InputError(f"budget: {budget:.80} is longer than the limit of {MAX_DAYS:,} days. Give less.")
    return checked


def _text(text: str, path: tuple[str, ...]) -> str:
    """No file can be named with a NUL, and JSON cannot carry the stray bytes of a name that is not UTF-8."""
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise _refusal(path, f"{text!a:.80} holds a character that is not text. Type it again, or rename the file.")
    return text


def _refusal(path: tuple[str, ...], message: str) -> InputError:
    return InputError(f"{'.'.join(filter(None, path)) or 'job':.80}: {message}")
