"""A job's append-only journal: numbered batches of events, each written create-only."""

import json
import uuid
from collections.abc import Iterator, Sequence

from pydantic import ValidationError

from yolotune.domain.errors import InputError
from yolotune.domain.events import Event, JobCreated
from yolotune.domain.history import History
from yolotune.domain.record import Record
from yolotune.store.protocol import MissingObjectError, Store

FORMAT = 1


class SupersededError(RuntimeError):
    """Another driver has taken the job over."""


class Batch(Record):
    format: int = FORMAT
    number: int
    nonce: str
    """Tells our own write from a rival's with the same events."""
    seconds: float
    """On the job's clock, which stops while it is queued or paused."""
    events: list[Event]

    def folded_into(self, history: History | None) -> History:
        """Only the first batch takes None."""
        for event in self.events:
            if isinstance(event, JobCreated):
                history = History(event)
            assert history is not None
            history.apply(event, self.seconds)
        assert history is not None
        return history


class Journal:
    def __init__(self, store: Store, folder: str) -> None:
        self._store = store
        self._folder = folder
        self._length = 0

    def batches(self, after: int = 0) -> Iterator[Batch]:
        """Those numbered above `after`; the first is number 1."""
        while True:
            after += 1
            try:
                stored = self._store.read(self._key(after))
            except MissingObjectError:
                return
            try:
                batch = Batch.model_validate_json(stored)
            except ValidationError:
                _check_format(json.loads(stored)["format"])
                raise
            _check_format(batch.format)
            yield batch

    def read(self, history: History | None = None) -> History | None:
        """Folds the batches that this object has not yet seen into the history. None if there are none at all."""
        for batch in self.batches(self._length):
            history, self._length = batch.folded_into(history), batch.number
        return history

    def append(self, events: Sequence[Event], seconds: float) -> None:
        batch = Batch(number=self._length + 1, nonce=uuid.uuid4().hex, seconds=seconds, events=list(events))
        if not self._store.create(self._key(batch.number), batch.model_dump_json().encode()):
            raise SupersededError
        self._length = batch.number

    def exists(self) -> bool:
        return self._store.exists(self._key(1))

    def check_not_superseded(self) -> None:
        if self._store.exists(self._key(self._length + 1)):
            raise SupersededError

    def _key(self, number: int) -> str:
        return f"{self._folder}/{number:08}.json"


def _check_format(number: int) -> None:
    if number > FORMAT:
        raise InputError(
            f"This job is stored in format {number}, and this yolotune reads up to format {FORMAT}. Upgrade yolotune."
        )
