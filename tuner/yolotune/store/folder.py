"""A store in a folder."""

import errno
import fcntl
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from yolotune.store.protocol import Entry, MissingObjectError, StoreError

_UNFINISHED = ".unfinished"
_FULL = (errno.ENOSPC, errno.EDQUOT)
_UNLOCKED_SECONDS = 60
"""An empty file this young may have a writer that has yet to lock it."""


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root.absolute()

    @property
    def address(self) -> str:
        return str(self._root)

    def read(self, key: str) -> bytes:
        with self.open(key) as stream:
            return stream.read()

    def open(self, key: str) -> BinaryIO:
        try:
            return self._path(key).open("rb")
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            raise MissingObjectError(key) from None

    def download(self, key: str, path: Path) -> None:
        with self.open(key) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)

    def write(self, key: str, data: bytes) -> None:
        with self._staged(key, BytesIO(data)) as staged:
            staged.replace(self._path(key))

    def upload(self, key: str, path: Path) -> None:
        with path.open("rb") as source, self._staged(key, source) as staged:
            staged.replace(self._path(key))
            _sync(staged.parent)

    def create(self, key: str, data: bytes) -> bool:
        with self._staged(key, BytesIO(data)) as staged:
            try:
                self._path(key).hardlink_to(staged)
            except FileExistsError:
                return self.read(key) == data
            _sync(staged.parent)
        return True

    def exists(self, key: str) -> bool:
        return self._path(key).is_file()

    def list(self, folder: str) -> Iterator[Entry]:
        for parent, _, names in os.walk(self._path(folder)):
            for path in (Path(parent, name) for name in names if not name.endswith(_UNFINISHED)):
                with suppress(FileNotFoundError):  # deleted since the walk saw it
                    yield Entry(path.relative_to(self._root).as_posix(), path.stat().st_size)

    def delete(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def sweep(self, folder: str) -> None:
        for path in self._path(folder).rglob(f"*{_UNFINISHED}"):
            with suppress(OSError), path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # a living writer holds it
                if (stat := path.stat()).st_size or time.time() - stat.st_mtime > _UNLOCKED_SECONDS:
                    path.unlink()

    def _path(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/"):
            raise ValueError(f"{key!r} is not a key inside the store")
        return self._root / key

    @contextmanager
    def _staged(self, key: str, source: BinaryIO) -> Iterator[Path]:
        """The content, whole and on disk, beside the place where it belongs."""
        folder = self._path(key).parent
        staged = folder / f"{uuid.uuid4().hex}{_UNFINISHED}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with staged.open("wb") as target:
                with suppress(OSError):  # some network file systems have no locks, and then nothing is swept
                    fcntl.flock(target, fcntl.LOCK_EX)
                shutil.copyfileobj(source, target)
                target.flush()
                os.fsync(target.fileno())
                yield staged
        except OSError as error:
            advice = "Free some space there." if error.errno in _FULL else "Check the folder and its permissions."
            raise StoreError(f"{self.address}: {key} cannot be written: {error.strerror}. {advice}") from None
        finally:
            with suppress(OSError):
                staged.unlink()


def _sync(folder: Path) -> None:
    """A file's name outlasts a power cut only once its folder is on disk too."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # not every file system can
            os.fsync(handle)
    finally:
        os.close(handle)
