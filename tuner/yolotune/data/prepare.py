"""Makes any dataset ready for training, without writing to it."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from yolotune.data.layout import DESCRIPTION, copy_layout
from yolotune.data.problems import refusal
from yolotune.data.progress import Progress, silent
from yolotune.data.source import open_source
from yolotune.data.survey import Request, layout_folder, survey
from yolotune.data.unpack import DEFAULT_LIMITS, Limits
from yolotune.domain.dataset import Dataset, SplitSize
from yolotune.domain.errors import InputError
from yolotune.domain.record import Task

_MARK = ".yolotune-digest"


@dataclass(frozen=True)
class Prepared:
    root: Path
    """Under the cache: our labels and splits, with links to the pictures."""
    dataset: Dataset
    stock: Path | None
    """The user's own YAML file or folder, if stock Ultralytics trains on the same pictures and labels from it."""

    @property
    def data(self) -> Path:
        """What Ultralytics takes as `data=`."""
        return self._data_in(self.root)

    def export(self, folder: Path) -> Path:
        """Makes `folder` a copy that needs neither the cache nor the source, and returns its `data=`."""
        folder = folder.resolve()
        if (folder / _MARK).is_file() and (folder / _MARK).read_text() == self.dataset.digest:
            return self._data_in(folder)
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} already holds something else. Move it, or export to another folder.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export") as scratch:
            draft = Path(scratch) / "dataset"
            copy_layout(self.root, draft)
            (draft / _MARK).write_text(self.dataset.digest)
            draft.replace(folder)
        return self._data_in(folder)

    def _data_in(self, folder: Path) -> Path:
        return folder if self.dataset.task == "classify" else folder / DESCRIPTION


def prepare(
    source: str,
    *,
    task: Task | None,
    imgsz: int,
    seed: int,
    cache: Path,
    group_by: str | None = None,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Prepared:
    """`task` is the model's, or None for the labels' own. Raises InputError with the dataset's errors."""
    cache, progress = cache.resolve(), progress or silent
    tree = open_source(source, cache, limits, progress)
    found = survey(tree, Request(task, imgsz, seed, group_by), cache, progress, lay_out=True)
    check = found.check
    if not (found.root and check.digest and check.task):
        raise refusal(check.problems)
    dataset = Dataset(
        digest=check.digest,
        task=check.task,
        classes=check.classes,
        splits={split: SplitSize(images=size.images, objects=size.objects) for split, size in check.splits.items()},
        val_objects=check.splits["val"].per_class,
        test_origin=check.test_origin,
        warnings=check.problems,
    )
    # What was unpacked or downloaded lies in the cache, which is no place to point a user at.
    stock = Path(found.stock) if found.stock and not Path(found.stock).is_relative_to(cache) else None
    return Prepared(layout_folder(cache, found.root), dataset, stock)
