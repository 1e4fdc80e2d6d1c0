"""The reports that are drawn from a job's journal: once for all who watch, and not too often."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import LRUCache

from yolotune.report import files
from yolotune.report.html import report_body
from yolotune.report.verdict import conclude
from yolotune.store.jobs import StoredJob
from yolotune.store.protocol import Store
from yolotune_server.records.tables import JobRecord
from yolotune_server.service.outputs import Outputs

_BYTES_KEPT = 24_000_000
_REST = 50
"""A running job's report stands for this many times the CPU time that it took, and so takes a fiftieth of a core."""
_LONGEST_REST_SECONDS = 120


@dataclass(frozen=True)
class _Drawn:
    point: object
    """How far the job had come."""
    body: bytes
    stands_until: float


class Reports:
    def __init__(self, store: Store, outputs: Outputs, clock: Callable[[], float] = time.monotonic) -> None:
        self._store, self._outputs, self._clock = store, outputs, clock
        self._kept = LRUCache[str, _Drawn](_BYTES_KEPT, lambda drawn: len(drawn.body))
        self._keeping = threading.Lock()

    def body(self, record: JobRecord, is_running: bool) -> bytes | None:
        """None if there are no trials yet."""
        if is_running and (drawn := self._latest(record)) and self._clock() < drawn.stands_until:
            return drawn.body
        began = time.thread_time()
        with self._outputs.history(record) as history:
            if history is None or not history.trials:
                return None
            point = (history.seconds, len(history.segments), history.succeeded, history.failure)
            if (drawn := self._latest(record)) and drawn.point == point:
                return drawn.body
            result = conclude(history) if history.succeeded else None
            inspections = files.read_inspections(StoredJob(self._store, record.id), history) if result else {}
            body = report_body(history, result, inspections).encode()
            rest = min(_REST * (time.thread_time() - began), _LONGEST_REST_SECONDS)
            with self._keeping:
                self._kept[record.id] = _Drawn(point, body, self._clock() + rest)
            return body

    def _latest(self, record: JobRecord) -> _Drawn | None:
        with self._keeping:
            return self._kept.get(record.id)
