"""Says, in a trial's stored weights, which model and dataset they come from, where those are not the job's own."""

import shutil
from pathlib import Path

from yolotune.domain.record import Record

_MARK = b"yolotune origin "


class Origin(Record):
    model: str | None = None
    """One of `Setup.members`."""
    data: str | None = None
    """One of `Setup.further`."""


def mark_origin(weights: Path, origin: Origin) -> None:
    """The job's own weights stay as their family wrote them."""
    if origin != Origin():
        marked = weights.with_suffix(".marked")
        with weights.open("rb") as source, marked.open("wb") as target:
            target.write(_MARK + origin.model_dump_json().encode() + b"\n")
            shutil.copyfileobj(source, target)
        marked.replace(weights)


def copy_unmarked(weights: Path, plain: Path) -> Origin:
    """Makes `plain` the file that the family wrote."""
    with weights.open("rb") as source, plain.open("wb") as target:
        is_marked = source.read(len(_MARK)) == _MARK
        origin = Origin.model_validate_json(source.readline()) if is_marked else Origin()
        if not is_marked:
            source.seek(0)
        shutil.copyfileobj(source, target)
    return origin
