"""The histories of the jobs being looked at, kept so that each batch is read once, within a bound on memory."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from cachetools import LRUCache

from yolotune.domain.events import SegmentFinished
from yolotune.domain.history import History
from yolotune.domain.measurements import Epoch
from yolotune.store.jobs import StoredJob
from yolotune.store.journal import Batch
from yolotune.store.protocol import Store

_EPOCHS_KEPT = 80_000
"""In all, at about a kilobyte each. A job with more is kept alone."""
_EPOCHS_FOR_A_JOB = 50
_LONG_READ = 2000
_READ_AHEAD = 16
_EVERY_FIELD = set(Epoch.model_fields)


def batches_of(stored: StoredJob, after: int) -> Iterator[Batch]:
    """A long journal is thousands of small objects, so several are asked of S3 at once. No news costs one read."""
    following, count = stored.journal().batches, 1
    if "://" not in stored.store.address:  # threads would only queue for the interpreter
        yield from following(after)
        return
    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        while True:
            for batch in pool.map(lambda number: next(following(number), None), range(after, after + count)):
                if batch is None:
                    return
                yield batch
            after, count = after + count, min(2 * count, _READ_AHEAD)


class _Follower:
    def __init__(self, stored: StoredJob) -> None:
        self.lock = threading.Lock()
        self._stored = stored
        self._length = 0
        self.history: History | None = None
        self.weight = _EPOCHS_FOR_A_JOB
        """Its epochs and its events, which take about as much memory."""

    def catch_up(self) -> Iterator[None]:
        """Yields after each batch."""
        for batch in batches_of(self._stored, self._length):
            self.history, self._length = batch.folded_into(self.history), batch.number
            epochs = [epoch for event in batch.events if isinstance(event, SegmentFinished) for epoch in event.epochs]
            for epoch in epochs:
                object.__setattr__(epoch, "__pydantic_fields_set__", _EVERY_FIELD)  # its own is half of its size
            self.weight += len(epochs) + len(batch.events)
            yield


class Histories:
    def __init__(self, store: Store, epochs_kept: int = _EPOCHS_KEPT) -> None:
        self._store = store
        self._kept = LRUCache[str, _Follower](epochs_kept, lambda follower: min(follower.weight, epochs_kept))
        self._keeping = threading.Lock()
        self._reading_much = threading.Lock()

    @contextmanager
    def latest(self, job_id: str) -> Iterator[History | None]:
        """It does not change during the block. None before the job's first driver has read its dataset."""
        with self._keeping:
            follower = self._kept.setdefault(job_id, _Follower(StoredJob(self._store, job_id)))
        with follower.lock, ExitStack() as held:
            before, is_long = follower.weight, False
            for _ in follower.catch_up():
                # Room is made as it grows, and for one long journal at a time, or several would be in memory at once.
                if not is_long and (is_long := follower.weight > before + _LONG_READ):
                    held.enter_context(self._reading_much)
                with self._keeping:
                    self._kept.pop(job_id, None)
                    self._kept[job_id] = follower
            yield follower.history
