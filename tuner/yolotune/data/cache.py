"""Writes to the cache so that a reader sees all of an entry or none, however many jobs share it."""

import hashlib
import shutil
import tempfile
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path

from filelock import FileLock

from yolotune.domain.errors import InputError


@cache
def _code_version() -> bytes:
    """What an older release concluded about a dataset is not reused."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))).digest()


def key_of(*inputs: object) -> str:
    return hashlib.sha256(_code_version() + ascii(inputs).encode()).hexdigest()[:24]


def ensure_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        message = f"The cache, {folder}, cannot be written to ({error.strerror}). Set YOLOTUNE_CACHE to another folder."
        raise InputError(message) from error


def write_whole(path: Path, content: bytes | memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    draft.write_bytes(content)
    draft.replace(path)


def build_once(folder: Path, build: Callable[[Path], None]) -> Path:
    """Has `build` fill a draft that then becomes `folder`, unless that exists. A second caller waits for the first."""
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not folder.exists():
            draft = folder.with_name(f".{folder.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)  # left by a process that was killed
            draft.mkdir()
            try:
                build(draft)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder
