"""One driver's hold on a job: it writes the journal, and keeps the status and the log up to date."""

import logging
import time
from typing import Any, get_args

from yolotune.domain.events import Event, JobCreated
from yolotune.domain.history import History
from yolotune.domain.launch import Control
from yolotune.domain.result import Side
from yolotune.domain.status import RunningTrial, Status
from yolotune.report.narration import narrate
from yolotune.report.progress import progress_of
from yolotune.report.verdict import best_repeat
from yolotune.search.confirmation import completed
from yolotune.store.jobs import StoredJob

log = logging.getLogger("yolotune")

_LOG_SECONDS = 5.0


class _Lines(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(self.format(record) + "\n")


class Session:
    def __init__(self, stored: StoredJob, attempt: int, started: float) -> None:
        """`started` is when the user's wait began, by `time.monotonic`."""
        self.stored = stored
        self.status = Status(attempt=attempt)
        self.history: History | None = None
        self.has_taken_over = False
        self._journal = stored.journal()
        self._unwritten: list[Event] = []
        self.seconds, self._ticked = 0.0, started
        self._log, self._logged = _Lines(), 0.0
        log.addHandler(self._log)
        log.setLevel(logging.INFO)

    def read_journal(self) -> None:
        self.history = self._journal.read()
        self.seconds += self.history.seconds if self.history else 0.0

    def control(self) -> Control:
        return self.stored.read(Control) or Control()

    def tick(self, counts: bool = True) -> None:
        """Moves the job's clock on; time spent waiting for workers does not count."""
        now = time.monotonic()
        self.seconds += (now - self._ticked) * counts
        self._ticked = now
        if self.history:
            self.history.seconds = self.seconds

    def record(self, event: Event) -> None:
        """Takes effect here at once, and must be committed before anything outside depends on it."""
        if isinstance(event, JobCreated):
            self.history = History(event)
        assert self.history
        self.history.apply(event, self.seconds)
        self._unwritten.append(event)
        if line := narrate(event, self.history):
            log.info("%s", line)

    def commit(self) -> None:
        if self._unwritten:
            self._journal.append(self._unwritten, self.seconds)
            self._unwritten, self.has_taken_over = [], True

    def publish(self, running: list[RunningTrial] | None = None, workers: int | None = None, **changes: Any) -> None:
        self._journal.check_not_superseded()
        if self.history and self.history.plan:
            changes["progress"] = progress_of(self.history, running or [], workers)
        self.status = self.status.model_copy(update=changes)
        if self._log.lines and (self.status.state != "running" or time.monotonic() - self._logged > _LOG_SECONDS):
            self.stored.store.write(f"{self.stored.logs}/{time.time_ns():020}.log", "".join(self._log.lines).encode())
            self._log.lines, self._logged = [], time.monotonic()
        self.stored.write(self.status)

    def delete_unused_checkpoints(self) -> None:
        """Only while none of our workers is running."""
        assert self.history
        keys = self._checkpoints()
        self._journal.check_not_superseded()  # after the listing, so that none of them can be a successor's
        self._delete_unused(keys, self.history)

    def delete_checkpoints_left_behind(self) -> None:
        """Of a driver that has been superseded, whose workers may have written after its successor's last sweep."""
        keys = self._checkpoints()
        if (latest := self.stored.journal().read()) and latest.succeeded:
            self._delete_unused(keys, latest)

    def _checkpoints(self) -> set[str]:
        return {entry.key for entry in self.stored.store.list(self.stored.checkpoints)}

    def _delete_unused(self, keys: set[str], history: History) -> None:
        trials = list(history.trials.values())
        if history.succeeded:  # with more budget, the best repeat of either side could still be exported
            trials = [best_repeat(history, side) for side in get_args(Side) if completed(history, side)]
        for key in keys.difference(trial.key for trial in trials):
            self.stored.store.delete(key)
        self.stored.store.sweep(self.stored.folder)
