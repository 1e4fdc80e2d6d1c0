"""Decoded pictures in one memory-mapped file, which all the workers on a node share.

The kernel keeps as much of the file in memory as it has room for. A file lasts only while some process holds it, so a
stale or half-written one is never read.
"""

import fcntl
import hashlib
import mmap
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from yolotune.settings import Settings
from yolotune.training.kept import memory_share

Picture = tuple[NDArray[Any], tuple[int, int]]
"""Height by width by channels, and the height and width before resizing."""

_ENTRY = 6  # offset, height, width, channels, original height and width
_WORTH_A_DISK_READ = 4  # decoded bytes for each byte of the original file; past that, decoding again is quicker


class Decoded:
    """`read(i)` for each file. Pictures are kept from the first on while there is room; the rest are read anew."""

    def __init__(self, files: Sequence[str], read: Callable[[int], Picture], how: str, threads: int):
        """`how` names whatever, beside the files, decides what `read` gives."""
        self._read, self._count = read, len(files)
        stats = [Path(file).stat() for file in files]
        content = [how, *((file, stat.st_size, stat.st_mtime_ns) for file, stat in zip(files, stats, strict=True))]
        folder = _folder()
        path = folder / f"{hashlib.sha256(repr(content).encode()).hexdigest()[:24]}.pictures"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(folder / "lock"):
            _remove_unheld(folder)
            if not path.exists():
                with path.open("wb") as new:
                    self._write(new, [stat.st_size for stat in stats], _disk_room(folder), threads)
            with path.open("rb") as file:
                fcntl.flock(
                    file, fcntl.LOCK_SH
                )  # held as long as the map is, and let go by the kernel if we are killed
                self._bytes = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        self.kept = int(self._bytes[-8:].view(np.int64)[0])
        self._entries = self._bytes[-8 * (self.kept * _ENTRY + 1) : -8].view(np.int64).reshape(-1, _ENTRY).copy()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Picture:
        if index >= self.kept:
            return self._read(index)
        offset, height, width, channels, *original = self._entries[index].tolist()
        pixels = self._bytes[offset : offset + height * width * channels]
        return pixels.reshape(height, width, channels), (original[0], original[1])

    def _write(self, file: BinaryIO, file_sizes: list[int], room: int, threads: int) -> None:
        """The pictures, then an entry for each, then their number."""
        entries: list[int] = []
        in_memory, written, encoded = memory_share(os.cpu_count() or 1), 0, 0
        for size, (pixels, original) in zip(file_sizes, self._in_order(threads), strict=True):
            encoded += size
            limit = min(room, max(in_memory, _WORTH_A_DISK_READ * encoded))
            if written + pixels.nbytes > limit or pixels.dtype != np.uint8:
                break
            entries += [written, *pixels.shape, *original]
            written += file.write(np.ascontiguousarray(pixels).data)
        file.write(np.array([*entries, len(entries) // _ENTRY], np.int64).data)

    def _in_order(self, threads: int) -> Iterator[Picture]:
        with ThreadPool(threads) as pool:
            for start in range(0, self._count, 4 * threads):
                yield from pool.map(self._read, range(self._count)[start : start + 4 * threads])


def sweep() -> None:
    """Removes the files that no process holds. If a file is being opened just now, its opener has done so."""
    folder = _folder()
    if folder.is_dir():
        with suppress(TimeoutError), FileLock(folder / "lock", blocking=False):
            _remove_unheld(folder)


def _folder() -> Path:
    return Settings().cache / "decoded"


def _remove_unheld(folder: Path) -> None:
    for path in folder.glob("*.pictures"):
        with path.open("r+b") as file, suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()


def _disk_room(folder: Path) -> int:
    """All the files together take at most half of the cache's bound, and half of the disk that was free."""
    used = sum(path.stat().st_size for path in folder.glob("*.pictures"))
    return int(min(Settings().cache_gb * 1e9, shutil.disk_usage(folder).free + used) / 2) - used
