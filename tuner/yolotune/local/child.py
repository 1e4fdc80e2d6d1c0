"""Runs the driver in a process of its own, and follows it through the store.

The caller's process thus never imports Ray or torch, keeps its environment and signal handlers, and may be a notebook.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from yolotune.domain.errors import InputError, JobError
from yolotune.domain.launch import Control
from yolotune.domain.status import Status
from yolotune.settings import Settings
from yolotune.store.jobs import StoredJob

_POLL_SECONDS = 0.25
_PAUSE_SECONDS = 15.0
"""How long Ctrl-C waits for running trials to end their epoch and save."""
_LONGEST_TEMP_PATH = 20
"""Ray's sockets lie below the folder, and a socket's whole path must fit in about 100 bytes."""


def run_driver(
    stored: StoredJob, options: Sequence[str], lock: int, log: Path, show: Callable[[Status], None]
) -> Status:
    """Returns the status of a job that succeeded, and raises for any other."""
    stored.write(Control())
    stored.write(Status())  # in place of the last run's
    temp = tempfile.gettempdir()
    scratch = tempfile.mkdtemp(prefix="yolotune-", dir=temp if len(temp) <= _LONGEST_TEMP_PATH else "/tmp")
    command = [sys.executable, "-P", "-m", "yolotune.engine.main", stored.store.address, stored.id]
    with log.open("wb") as output:
        driver = subprocess.Popen(
            [*command, "--scratch", scratch, *options],
            env=os.environ | {"YOLOTUNE_CACHE": str(Settings().cache.absolute())},  # workers change folder
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[lock],
            start_new_session=True,  # Ctrl-C is for us to pass on
        )
    try:
        status = _follow(driver, stored, show)
    except KeyboardInterrupt:
        if (last := stored.read(Status)) and last.progress and last.progress.running:
            stored.write(Control(stop=True))
            _follow(driver, stored, show, until=time.monotonic() + _PAUSE_SECONDS)
        raise
    finally:
        _end(driver)
        shutil.rmtree(scratch, ignore_errors=True)
    if status.state == "succeeded":
        return status
    if status.bad_input:
        raise InputError(status.error)
    if status.error:  # a job that never began is forgotten, with its log
        where = f"\nThe log is in {stored.store.address}/{stored.logs}" if stored.journal().exists() else ""
        raise JobError(status.error + where)
    last_words = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
    raise JobError(f"The job's driver ended unexpectedly (status {driver.returncode}).\n{last_words}")


def _follow(
    driver: "subprocess.Popen[bytes]", stored: StoredJob, show: Callable[[Status], None], until: float | None = None
) -> Status:
    while True:
        with suppress(subprocess.TimeoutExpired):
            driver.wait(_POLL_SECONDS)
        show(status := stored.read(Status) or Status())
        if driver.returncode is not None or (until and time.monotonic() > until):
            return status


def _end(driver: "subprocess.Popen[bytes]") -> None:
    assert driver.stdin
    driver.stdin.close()  # on which the driver ends all that it started
    with suppress(subprocess.TimeoutExpired):
        driver.wait(10)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(driver.pid, signal.SIGKILL)
    driver.wait()
