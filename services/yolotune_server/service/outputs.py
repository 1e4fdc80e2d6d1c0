"""What a job's driver has written: trials, events, log and result files."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from copy import copy
from itertools import islice
from typing import BinaryIO

from yolotune.domain.events import Event, JobCreated
from yolotune.domain.history import History
from yolotune.domain.record import Config
from yolotune.domain.views import Artifact, Page
from yolotune.report.trials import trial_rows
from yolotune.store.jobs import StoredJob
from yolotune.store.journal import Batch
from yolotune.store.protocol import Entry, Store
from yolotune_server.records.tables import JobRecord
from yolotune_server.service.histories import Histories, batches_of
from yolotune_server.service.paging import Window
from yolotune_server.service.refusals import ConflictError, NotFoundError
from yolotune_server.service.webhooks import without_secret

_MOST_BATCHES = 200


class Outputs:
    """Each method takes the record that `find_job` gave for the caller."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._histories = Histories(store)

    def history(self, record: JobRecord) -> AbstractContextManager[History | None]:
        return self._histories.latest(record.id)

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
        batches = islice(batches_of(StoredJob(self._store, record.id), after), _MOST_BATCHES)
        return [batch.model_copy(update={"events": list(map(_shown, batch.events))}) for batch in batches]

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


def _shown(event: Event) -> Event:
    """A journal from before webhooks' addresses were kept apart holds the whole of its own."""
    return event.model_copy(update={"job": without_secret(event.job)}) if isinstance(event, JobCreated) else event
