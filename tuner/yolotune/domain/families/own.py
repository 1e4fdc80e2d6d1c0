"""Users' own trainers, which installed packages offer as entry points."""

import sys
from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from pydantic import JsonValue

from yolotune.domain.families.profile import Argument, Profile, choice
from yolotune.domain.families.shared import PLATEAU, SHARED
from yolotune.domain.record import Config, Task
from yolotune.domain.space import Choice, Range, Space

GROUP = "yolotune.trainers"
"""Each entry names a `Family` that also has `profile(prefix)`, as every subclass of `OwnTrainer` does."""


@cache
def installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=GROUP)}


def own_profile(prefix: str) -> Profile:
    """Its settings stay unknown until a driver or a worker imports it: a job must not make the service do that."""
    entry = installed().get(prefix)
    profile: Profile = entry.load().profile(prefix) if entry and entry.module in sys.modules else _unknown(prefix)
    return profile


def own_profile_of(prefix: str, task: Task, defaults: Config, space: Space) -> Profile:
    arguments = {name: _argument(name, value, space.dimensions.get(name)) for name, value in defaults.items()}
    return replace(_unknown(prefix), tasks=(task,), arguments=PLATEAU | {"patience": SHARED["patience"]} | arguments)


def _unknown(prefix: str) -> Profile:
    plain_word = r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}"
    return Profile(name=prefix, module="", tasks=(), models=plain_word, example=f"{prefix}:NAME", arguments=None)


def _argument(name: str, default: JsonValue, searched: Range | Choice | None) -> Argument:
    """Text can only be what the trainer itself lists, so no job can slip a path in."""
    if isinstance(default, bool):
        return choice(True, False)
    if not isinstance(default, int | float):
        listed = searched.choices if isinstance(searched, Choice) else []
        return choice(default, *(value for value in listed if value != default))
    return SHARED.get(name) or Argument("int" if isinstance(default, int) else "float", low=-1e9, high=1e9)
