"""The `--out` folder: which job it holds, where that job is stored, and who is running it."""

import fcntl
import hashlib
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from yolotune.domain.errors import InputError
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.record import Record
from yolotune.domain.status import Status
from yolotune.report import files
from yolotune.settings import Settings
from yolotune.store.address import check_store, open_store
from yolotune.store.jobs import StoredJob

STATE = ".yolotune"
_POINTER = "job.json"
_ENDPOINT = "AWS_ENDPOINT_URL"
_LOCK_PATIENCE = 10.0
"""A driver whose command was just killed takes a moment to go."""


class _Pointer(Record):
    id: str
    store: str | None = None
    """None is the folder's own, which moves with it."""
    endpoint: str | None = None


def job_folder(job: Job, out: str | os.PathLike[str] | None, extend: bool) -> Path:
    """Without `out`, the same for the same job, so that the same command continues it."""
    if out:
        return Path(out).expanduser()
    if extend:
        raise InputError("--extend: another budget would start a new job in another folder. Give the job's --out.")
    data = Path(job.data)
    label = job.name or (data.parent.name if data.stem.lower() in ("data", "dataset") else data.stem)
    digest = hashlib.sha256(job.model_dump_json(exclude={"resources"}).encode()).hexdigest()[:6]
    return Path("runs", "yolotune", f"{re.sub(r'[^A-Za-z0-9_]+', '-', label)[:40].strip('-') or 'job'}-{digest}")


def open_job(out: Path) -> StoredJob:
    """The job that the folder holds."""
    path = out / STATE / _POINTER
    if not path.is_file():
        raise InputError(f"{out}: this folder holds no job. Give the --out of a yolotune run.")
    pointer = _Pointer.model_validate_json(path.read_bytes())
    if pointer.endpoint:
        os.environ.setdefault(_ENDPOINT, pointer.endpoint)
    stored = StoredJob(open_store(pointer.store or str(out / STATE)), pointer.id)
    if pointer.store and stored.read(Status) is None:  # or the job would start again from nothing
        where = f"{pointer.store} at {pointer.endpoint}" if pointer.endpoint else pointer.store
        raise InputError(
            f"{out}: its job was stored in {where}, and is not there now. "
            f"Check {_ENDPOINT} and the mount, or use another --out for a new job."
        )
    return stored


def read_history(out: Path) -> History:
    if (history := open_job(out).journal().read()) is None:
        raise InputError(f"{out}: its job has not started yet.")
    return history


@contextmanager
def claimed(out: Path) -> Iterator[tuple[StoredJob, int]]:
    """The folder's job, new if it has none, and a lock that lasts while any process holds its descriptor."""
    state, is_new_folder = out / STATE, not out.exists()
    if not (state / _POINTER).exists() and (taken := [name for name in files.NAMES if (out / name).exists()]):
        raise InputError(f"--out: {out} already holds {taken[0]}, which this job would overwrite. Use another folder.")
    try:
        state.mkdir(parents=True, exist_ok=True)
        lock = (state / "lock").open("w")
    except OSError as error:
        raise InputError(f"--out: {out} cannot be written to ({error.strerror}). Use another folder.") from None
    with lock:
        _acquire(lock.fileno(), out)
        is_new_job = not (state / _POINTER).exists()
        stored = None
        try:
            if is_new_job:
                _point(state)
            stored = open_job(out)
            yield stored, lock.fileno()
        finally:
            if is_new_job and (stored is None or not stored.journal().exists()):  # refused, or a dry run
                _forget(stored, state)
                if is_new_folder:
                    with suppress(OSError):
                        out.rmdir()


def _acquire(descriptor: int, out: Path) -> None:
    deadline = time.monotonic() + _LOCK_PATIENCE
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.1)
    raise InputError(f"--out: a job is already running in {out}. Wait for it, stop it, or use another folder.")


def _point(state: Path) -> None:
    pointer = _Pointer(id=f"run-{uuid.uuid4().hex[:12]}")
    store = open_store(address := Settings().store or str(state), patience=20)
    check_store(store)
    if address != str(state):
        endpoint = os.environ.get(_ENDPOINT) if "://" in address else None
        pointer = _Pointer(id=pointer.id, store=store.address, endpoint=endpoint)
    StoredJob(store, pointer.id).write(Status())
    open_store(str(state)).write(_POINTER, pointer.model_dump_json().encode())


def _forget(stored: StoredJob | None, state: Path) -> None:
    if stored:
        for entry in list(stored.store.list(stored.folder)):
            stored.store.delete(entry.key)
    shutil.rmtree(state, ignore_errors=True)
