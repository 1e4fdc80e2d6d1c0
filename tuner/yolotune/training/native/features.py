"""A frozen backbone's features, computed once on a node and read by all of its workers."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
from filelock import FileLock

from yolotune.settings import Settings
from yolotune.training.matches import Array

_SHARE_OF_CACHE = 0.1
_CODE = [version(name) for name in ("yolotune", "timm", "torch", "pillow")]


def shared_features(key: str, compute: Callable[[], Array]) -> Array:
    """`key` names all that they depend on, but for the code. They are mapped from a file, and not held in memory."""
    settings = Settings()
    name = hashlib.sha256(f"{_CODE} {key}".encode()).hexdigest()[:32]
    path = settings.cache / "features" / f"{name}.npy"
    with suppress(FileNotFoundError):
        return _read(path)
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    lock = path.with_name(f"{name[:2]}.lock")  # few names, since a lock's file cannot safely be removed
    with FileLock(lock):
        with suppress(FileNotFoundError):
            return _read(path)
        features, partial = compute(), lock.with_suffix(".partial")
        with partial.open("wb") as file:
            np.save(file, features)
            file.flush()
            os.fsync(file.fileno())
        _evict(path.parent, settings.cache_gb * 1e9 * _SHARE_OF_CACHE - features.nbytes)
        partial.replace(path)
    return features


def _read(path: Path) -> Array:
    os.utime(path)
    return np.asarray(np.load(path, mmap_mode="r"))


def _evict(folder: Path, room: float) -> None:
    """Least recently read first. A worker that has mapped a file can still read it."""
    files = []
    for path in folder.glob("*.npy"):
        with suppress(FileNotFoundError):  # another worker is evicting too
            files.append((path.stat().st_mtime_ns, path.stat().st_size, path))
    for _, size, path in sorted(files, reverse=True):
        room -= size
        if room < 0:
            path.unlink(missing_ok=True)
