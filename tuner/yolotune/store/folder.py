"""A store in a folder."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from yolotune.store.protocol import Entry, MissingObjectError

_UNFINISHED = ".unfinished"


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

    def create(self, key: str, data: bytes) -> bool:
        try:
            with self._staged(key, BytesIO(data)) as staged:
                self._path(key).hardlink_to(staged)
        except FileExistsError:
            return self.read(key) == data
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

    def _path(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/"):
            raise ValueError(f"{key!r} is not a key inside the store")
        return self._root / key

    @contextmanager
    def _staged(self, key: str, source: BinaryIO) -> Iterator[Path]:
        """The content, whole and on disk, beside the place where it belongs."""
        folder = self._path(key).parent
        folder.mkdir(parents=True, exist_ok=True)
        staged = folder / f"{uuid.uuid4().hex}{_UNFINISHED}"
        try:
            with staged.open("wb") as target:
                shutil.copyfileobj(source, target)
                target.flush()
                os.fsync(target.fileno())
            yield staged
        finally:
            staged.unlink(missing_ok=True)
