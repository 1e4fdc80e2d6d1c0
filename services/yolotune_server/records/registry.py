"""The service's records, as a numbered log of changes that every replica folds into tables in memory.

Each entry is written create-only, so of two replicas that decide on the same tables one wins, and the other decides
again. Being up to date costs one read of the store: the next entry, which is usually not there.
"""

import json
import threading
import uuid
from collections.abc import Callable
from typing import TypeVar

from yolotune.domain.record import Record
from yolotune.store.protocol import MissingObjectError, Store, StoreError
from yolotune_server.records.tables import Change, Tables

R = TypeVar("R", bound=Record)

FORMAT = 1
_SNAPSHOT = "service/snapshot.json"
_SNAPSHOT_EVERY = 200


class _Entry(Record):
    format: int
    nonce: str
    change: Change


class _Snapshot(Record):
    """The tables after so many entries. It only shortens a start, so an older one may overwrite a newer."""

    format: int
    entries: int
    tables: Tables


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._advancing = threading.Lock()
        self._writing = threading.Lock()  # races are safe, but SeaweedFS makes their losers wait for seconds
        self._known = self._read(_SNAPSHOT, _Snapshot) or _Snapshot(format=FORMAT, entries=0, tables=Tables())
        self._saved = self._known.entries

    def tables(self) -> Tables:
        """Holds every change that any replica has acknowledged."""
        return self._catch_up().tables

    def change(self, decide: Callable[[Tables], Change | None]) -> Tables:
        """Commits what `decide` makes of the latest tables. It may be called again, and may raise to refuse."""
        with self._writing:
            while True:
                known = self._catch_up()
                if (change := decide(known.tables)) is None:
                    return known.tables
                data = _Entry(format=FORMAT, nonce=uuid.uuid4().hex, change=change).model_dump_json().encode()
                entry = _Entry.model_validate_json(data)  # an entry that cannot be read would stop every replica
                if self._store.create(_key(known.entries + 1), data):
                    return self._advance(known, entry).tables

    def save_snapshot_if_due(self) -> None:
        known = self._known
        if known.entries - self._saved >= _SNAPSHOT_EVERY:
            self._store.write(_SNAPSHOT, known.model_dump_json().encode())
            self._saved = known.entries

    def _catch_up(self) -> _Snapshot:
        known = self._known
        while entry := self._read(_key(known.entries + 1), _Entry):
            known = self._advance(known, entry)
        return known

    def _advance(self, known: _Snapshot, entry: _Entry) -> _Snapshot:
        tables = known.tables.after(entry.change)
        newer = _Snapshot.model_construct(format=FORMAT, entries=known.entries + 1, tables=tables)
        with self._advancing:
            if newer.entries > self._known.entries:
                self._known = newer
        return newer

    def _read(self, key: str, kind: type[R]) -> R | None:
        try:
            stored = json.loads(self._store.read(key))
        except MissingObjectError:
            return None
        if stored["format"] > FORMAT:
            raise StoreError(
                f"{self._store.address} holds a service in format {stored['format']}, and this yolotune reads up to "
                f"format {FORMAT}. Upgrade yolotune."
            )
        return kind.model_validate(stored)


def _key(number: int) -> str:
    return f"service/log/{number:010}.json"
