"""Objects from the store, fetched once per node and evicted when the cache outgrows its bound."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from filelock import FileLock

from yolotune.store.protocol import Store


@contextmanager
def fetched(store: Store, key: str, root: Path, limit_bytes: float) -> Iterator[Path]:
    """The object, under its own file name, in a folder that is not evicted during the block.

    Whatever the caller derives from it belongs in that folder, to be counted and evicted with it.
    The key must name the content: an object is never fetched again while it is cached.
    """
    root.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder = root / hashlib.sha256(key.encode()).hexdigest()[:24]
    path = folder / PurePosixPath(key).name
    with folder.with_suffix(".use").open("w") as use:
        fcntl.flock(use, fcntl.LOCK_SH)  # the kernel lets go of it if we are killed
        with FileLock(folder.with_suffix(".fetch")):
            if not path.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                store.download(key, folder / ".partial")
                (folder / ".partial").rename(path)
                _evict(root, limit_bytes)
        yield path


def _evict(root: Path, limit_bytes: float) -> None:
    """Least recently opened first. What is in use stays, even above the bound."""
    uses = sorted(root.glob("*.use"), key=lambda use: use.stat().st_mtime)
    sizes = {use: _size(use.with_suffix("")) for use in uses}
    total = sum(sizes.values())
    for use in uses:
        if total <= limit_bytes:
            return
        with use.open() as handle, suppress(BlockingIOError):
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(use.with_suffix(""))
            total -= sizes[use]


def _remove(folder: Path) -> None:
    """The fetched file goes first, so that a half-removed folder is never taken for a whole one."""
    for path in folder.glob("*"):
        if path.is_file():
            path.unlink()
    shutil.rmtree(folder, ignore_errors=True)


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # another process is working in it
                total += Path(parent, name).lstat().st_size
    return total
