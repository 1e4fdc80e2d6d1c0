"""Users' own trainers, which installed packages offer as entry points."""

import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from yolotune.domain.families.profile import Profile

GROUP = "yolotune.trainers"


@cache
def installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=GROUP)}


def own_profile(prefix: str) -> Profile:
    """Its settings stay unknown until a driver or a worker imports it: a job must not make the service do that."""
    entry = installed().get(prefix)
    trainer = entry.load() if entry and entry.module in sys.modules else None
    return Profile(
        name=prefix,
        module=entry.module if entry else "",
        tasks=(trainer.task,) if trainer else (),
        models=r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}",
        example=f"{prefix}:NAME",
        arguments=trainer.arguments() if trainer else None,
    )
