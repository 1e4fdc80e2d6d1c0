"""What a job's driver has written: trials, events, log and result files."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from typing import BinaryIO

from yolotune.domain.history import History
from yolotune.domain.record import Config
from yolotune.domain.views import Artifact, Page
from yolotune.report.trials import trial_rows
from yolotune.store.jobs import StoredJob
from yolotune.store.journal import Batch
from yolotune.store.protocol import Entry, Store
from yolotune_server.records.tables import JobRecord
from yolotune_server.service.paging import Window
from yolotune_server.service.refusals import ConflictError, NotFoundError

_HISTORIES_KEPT = 4
_MOST_BATCHES = 200


class _Reader:
    """Follows one journal, so that each batch is read once."""

    def __init__(self, stored: StoredJob) -> None:
        self.lock = threading.Lock()
        self.journal = stored.journal()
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
                reader.journal, reader.history = StoredJob(self._store, record.id).journal(), None
                raise
            yield reader.history

    def trials(self, record: JobRecord, window: Window) -> Page[Config]:
        with self.history(record) as history:
            rows = trial_rows(history) if history else []
        return window.cut(rows, lambda row: f"{row['trial']:09}", dict)

    def batches(self, record: JobRecord, after: int) -> list[Batch]:
        """The next few."""
        return list(islice(StoredJob(self._store, record.id).journal().batches(after), _MOST_BATCHES))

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
