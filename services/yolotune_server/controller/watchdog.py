"""Notices a driver that lives on, but no longer does anything."""

import time
from collections.abc import Callable
from typing import NamedTuple

from yolotune.domain.duration import duration
from yolotune.domain.launch import Control
from yolotune.domain.status import Status
from yolotune_server.controller.attempts import last_word
from yolotune_server.records.tables import JobRecord

GRACE_SECONDS = 30
"""For a driver that has been cancelled, or has said its last word, to exit by itself."""
SILENCE_SECONDS = 600
"""Twice as long as a driver waits for the store."""
LONG_STEP_SECONDS = 6 * 3600
"""Fetching a dataset or timing an epoch says nothing until it is over."""
_BRISK = ("starting Ray", "searching", "confirming")
"""In the last two the job's clock runs, so the status changes twice a second however long an epoch is."""


class _Sighting(NamedTuple):
    sign: object
    since: float
    cause: str | None = None


class Watchdog:
    """Silence is timed on our own clock, so a new controller starts counting afresh."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._seen: dict[str, _Sighting] = {}

    def must_stop(self, record: JobRecord, status: Status | None, control: Control | None) -> bool:
        status = status if status and status.attempt == record.attempt else None
        is_leaving = record.wish == "cancel" or last_word(record, status) is not None
        has_no_share = control is None or (control.workers == 0 and not control.stop)
        if not is_leaving and has_no_share and status and status.activity == "waiting for a worker":
            self.forget(record)  # it is rightly idle
            return False
        sign, now = (record.attempt, is_leaving or (status, record.wish)), self._clock()
        seen = self._seen.get(record.id)
        if seen is None or seen.sign != sign:
            seen = self._seen[record.id] = _Sighting(sign, now)
        is_brisk = status is None or status.activity in _BRISK or record.wish == "pause"
        limit = GRACE_SECONDS if is_leaving else SILENCE_SECONDS if is_brisk else LONG_STEP_SECONDS
        if now - seen.since <= limit:
            return False
        doing = status.activity if status else "starting"
        self._seen[record.id] = seen._replace(cause=f"It said nothing for {duration(limit)} while {doing}.")
        return True

    def forget(self, record: JobRecord) -> str | None:
        """Returns why the driver had to be stopped, if it had."""
        seen = self._seen.pop(record.id, None)
        return seen.cause if seen else None
