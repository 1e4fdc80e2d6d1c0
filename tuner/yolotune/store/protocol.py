"""The object store that holds all of a job's state."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from yolotune.domain.errors import JobError


class StoreError(JobError):
    """The store cannot be reached, or refuses us."""


class MissingObjectError(LookupError):
    """No object has this key."""


@dataclass(frozen=True)
class Entry:
    key: str
    size: int


class Store(Protocol):
    """Keys are `/`-separated, and no key is the folder of another. A reader sees all of a write or none of it."""

    @property
    def address(self) -> str:
        """What `open_store` takes to reach this store from another process."""

    def read(self, key: str) -> bytes: ...

    def open(self, key: str) -> BinaryIO:
        """A stream, for objects too large to hold in memory."""

    def download(self, key: str, path: Path) -> None: ...

    def write(self, key: str, data: bytes) -> None: ...

    def upload(self, key: str, path: Path) -> None: ...

    def create(self, key: str, data: bytes) -> bool:
        """Writes only if the key is free, and says whether it now holds `data`.

        Of several racing writers with different data exactly one gets True, so callers put a nonce in it.
        """

    def exists(self, key: str) -> bool: ...

    def list(self, folder: str) -> Iterator[Entry]:
        """Every object below `folder`, at any depth, in no particular order."""

    def delete(self, key: str) -> None:
        """A missing key is no error."""

    def sweep(self, folder: str) -> None:
        """Removes what killed writers left below `folder`, which `list` does not show. A write under way may fail."""
