"""What a job's driver has written: trials, events, log and result files."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from functools import lru_cache
from itertools import islice
from typing import BinaryIO

from yolotune.domain.history import History
from yolotune.domain.record import Config
from yolotune.domain.views import Artifact, Page
from yolotune.report.trials import trial_rows
from yolotune.store.jobs import StoredJob
from yolotune.store.journal import Batch, Journal
from yolotune.store.protocol import Entry, Store
from yolotune_server.records.tables import JobRecord
from yolotune_server.service.paging import Window
from yolotune_server.service.refusals import ConflictError, NotFoundError

_HISTORIES_KEPT = 4
_MOST_BATCHES = 200
_READ_AHEAD = 16


class _ReadAhead(Journal):
    """A long journal is thousands of small objects, so several are asked for at once. No news costs one read."""

    def __init__(self, stored: StoredJob) -> None:
        super().__init__(stored.store, f"{stored.folder}/journal")

    def batches(self, after: int = 0) -> Iterator[Batch]:
        following, count = super().batches, 1
        with ThreadPoolExecutor(_READ_AHEAD) as pool:
            while True:
                for batch in pool.map(lambda number: next(following(number), None), range(after, after + count)):
                    if batch is None:
                        return
                    yield batch
                after, count = after + count, min(2 * count, _READ_AHEAD)


class _Reader:
    """Follows one journal, so that each batch is read once."""

    def __init__(self, stored: StoredJob) -> None:
        self.lock = threading.Lock()
        self.journal = _ReadAhead(stored)
        self.history: History | None = None


class Outputs:
    """Each method takes the record that `find_job` gave for the caller."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._reader = lru_cache(_HISTORIES_KEPT)(lambda job_id: _Reader(StoredJob(store, job_id)))

    @contextmanager
    def history(self, record: JobRecord) -> Iterator[History | None]:
        """It does not change during the block. None before the job's first driver has read its dataset."""
        reader = self._reader(record.id)
        with reader.lock:
            try:
                reader.history = reader.journal.read(reader.history)
            except Exception:  # the journal has moved past batches that our history may lack
                reader.journal, reader.history = _ReadAhead(StoredJob(self._store, record.id)), None
                raise
            yield reader.history

    def trials(self, record: JobRecord, window: Window) -> Page[Config]:
        with self.history(record) as history:
            if history is None:
                return Page(items=[], next=None)
            numbers = window.cut(history.trials, lambda number: f"{number:09}", int)
            shown = copy(history)  # the same columns, and only this page's rows
            shown.trials = {number: history.trials[number] for number in numbers.items}
            return Page(items=trial_rows(shown), next=numbers.next)

    def batches(self, record: JobRecord, after: int) -> list[Batch]:
        """The next few."""
        return list(islice(_ReadAhead(StoredJob(self._store, record.id)).batches(after), _MOST_BATCHES))

    def log_pieces(self, record: JobRecord, after: str = "") -> list[str]:
        """Their names, in order."""
        return [entry.key for entry in self._entries(StoredJob(self._store, record.id).logs) if entry.key > after]

    def log_text(self, record: JobRecord, pieces: list[str]) -> Iterator[bytes]:
        return (self._store.read(f"{StoredJob(self._store, record.id).logs}/{piece}") for piece in pieces)

    def artifacts(self, record: JobRecord, window: Window) -> Page[Artifact]:
        entries = self._entries(StoredJob(self._store, record.id).artifacts)
        return window.cut(entries, lambda entry: entry.key, lambda entry: Artifact(name=entry.key, size=entry.size))

    def open_artifact(self, record: JobRecord, name: str) -> tuple[BinaryIO, int]:
        """The stream and its size."""
        folder = StoredJob(self._store, record.id).artifacts
        sizes = {entry.key: entry.size for entry in self._entries(folder)}
        if name not in sizes:
            has = f"It has {', '.join(sizes)}." if sizes else f"It has none, and its state is {record.state}."
            raise NotFoundError(f"Job {record.id} has no file {name!r:.80}. {has}")
        return self._store.open(f"{folder}/{name}"), sizes[name]

    def result(self, record: JobRecord) -> bytes:
        if record.state != "succeeded":
            raise ConflictError(f"The state of job {record.id} is {record.state}. It has a result once it succeeds.")
        return self._store.read(f"{StoredJob(self._store, record.id).artifacts}/result.json")

    def _entries(self, folder: str) -> list[Entry]:
        entries = (Entry(entry.key.removeprefix(f"{folder}/"), entry.size) for entry in self._store.list(folder))
        return sorted(entries, key=lambda entry: entry.key)
