"""`yolotune.tune`: a job from Python."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yolotune.display import Display, result_view
from yolotune.domain.record import Config
from yolotune.domain.request import job_from_keywords
from yolotune.domain.result import Result
from yolotune.local.folder import job_folder, read_history
from yolotune.local.run import run_job
from yolotune.report import files
from yolotune.report.trials import trial_rows, trials_frame

if TYPE_CHECKING:
    import pandas


class Tuned(Result):
    """The fields of `result.json`, and the way to the other result files."""

    out: Path

    @property
    def settings(self) -> Path:
        """For the command in `usage.train`, or for `YOLO(model).train(cfg=...)` if that is `yolo train`."""
        return self.out / files.SETTINGS

    @property
    def weights(self) -> Path:
        return self.out / files.WEIGHTS

    @property
    def report(self) -> Path:
        return self.out / files.REPORT

    def trial_rows(self) -> list[Config]:
        """The rows of `trials.csv`."""
        return trial_rows(read_history(self.out))

    def dataframe(self) -> "pandas.DataFrame":
        """The same rows, indexed by trial."""
        return trials_frame(self.trial_rows())

    def __str__(self) -> str:
        return result_view(self, self.out).plain

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def tune(*, out: str | os.PathLike[str] | None = None, extend: bool = False, quiet: bool = False, **job: Any) -> Tuned:
    """Tunes here, as `yolotune run` does; the same call again continues the job in `out`.

    The keywords are the job's settings, and any other, such as `batch`, is held fixed. With `extend`, a job that
    is already in `out` may be given a larger budget. Raises `InputError` before training, and `JobError` after.
    """
    specification = job_from_keywords(job)
    folder = job_folder(specification, out, extend)
    with Display(quiet) as display:
        result = run_job(specification, folder, display.show, extend)
    return Tuned(**dict(result), out=folder.absolute())
