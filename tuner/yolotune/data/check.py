"""What is in a dataset, and whether tuning on it can be trusted."""

from pathlib import Path

from yolotune.data.progress import Progress, silent
from yolotune.data.sheet import draw_sheet
from yolotune.data.source import open_source
from yolotune.data.summary import Check
from yolotune.data.survey import Request, survey
from yolotune.data.unpack import DEFAULT_LIMITS, Limits
from yolotune.domain.record import Task

__all__ = ["Check", "check"]


def check(
    source: str,
    *,
    task: Task | None = None,
    imgsz: int = 640,
    seed: int = 0,
    cache: Path,
    group_by: str | None = None,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
    sheet: Path | None = None,
) -> Check:
    """Reports the problems inside a dataset, and draws the contact sheet if there are pictures to draw.

    Raises InputError only for a source that is missing, an archive that is refused, or a bad argument.
    For an archive, nothing outside it is read.
    """
    cache, progress = cache.resolve(), progress or silent
    tree = open_source(source, cache, limits, progress)
    found = survey(tree, Request(task, imgsz, seed, group_by), cache, progress, lay_out=False)
    if sheet and found.tiles and found.check.task:
        draw_sheet(found.tiles, found.check.classes, found.check.task, found.keypoint_step, sheet)
    return found.check
