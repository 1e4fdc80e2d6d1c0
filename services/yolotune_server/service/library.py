"""The administrator's read-only folder of datasets, which jobs name as if it were the bucket `library`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from yolotune.store.protocol import Entry, StoreError

BUCKET = "library"


class Library:
    """The part of `S3Store` that copying a dataset needs."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def exists(self, key: str) -> bool:
        try:
            return self._path(key).is_file()
        except OSError as error:
            raise _unreadable(key, error) from None

    def open(self, key: str) -> BinaryIO:
        try:
            return self._path(key).open("rb")
        except OSError as error:
            raise _unreadable(key, error) from None

    def read(self, key: str) -> bytes:
        with self.open(key) as file:
            return file.read()

    def list(self, folder: str) -> Iterator[Entry]:
        return (entry for entry, _ in self.versions(folder))

    def versions(self, start: str) -> Iterator[tuple[Entry, str]]:
        """The file `start`, or every file below that folder, with a tag that changes when it does."""
        try:
            yield from self._walk(start.rstrip("/"), ())
        except OSError as error:
            raise _unreadable(start, error) from None

    def _walk(self, key: str, above: tuple[Path, ...]) -> Iterator[tuple[Entry, str]]:
        path = self._path(key)
        if path.is_file():
            found = path.stat()
            yield Entry(key, found.st_size), str(found.st_mtime_ns)
        elif path.is_dir() and path not in above:  # a link may lead back up
            for child in path.iterdir():
                yield from self._walk(f"{key}/{child.name}".lstrip("/"), (*above, path))

    def _path(self, key: str) -> Path:
        """Whoever can write to the volume could otherwise link to the service's own secrets."""
        path = Path(os.path.realpath(self._root / key))
        if not path.is_relative_to(self._root):
            raise StoreError(f"{key!r:.200} is a link that leaves the library. Put the file itself there.")
        return path


def _unreadable(key: str, error: OSError) -> StoreError:
    return StoreError(f"{key!r:.200} in the library cannot be read ({error.strerror}).")
