"""Follows a job's journal on a thread of its own, so that a slow or broken tracker costs the job nothing."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from yolotune.domain.history import History
from yolotune.settings import Settings
from yolotune.store.jobs import StoredJob
from yolotune.tracking.protocol import Tracker

log = logging.getLogger("yolotune")

_POLL_SECONDS = 3.0
_LAST_WAIT_SECONDS = 25.0


@contextmanager
def tracking(stored: StoredJob, settings: Settings) -> Iterator[None]:
    stop = threading.Event()
    threads = [
        threading.Thread(target=_follow, args=[stored, each, stop], daemon=True)
        for each in _trackers(stored.id, settings)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(_LAST_WAIT_SECONDS)


def _trackers(job_id: str, settings: Settings) -> Iterator[Tracker]:
    if settings.tensorboard:
        from yolotune.tracking.tensorboard import TensorBoard

        yield TensorBoard(settings.tensorboard.expanduser(), job_id)
    if settings.mlflow:
        from yolotune.tracking.mlflow import MLflow

        yield MLflow(settings.mlflow.get_secret_value(), job_id)


def _follow(stored: StoredJob, tracker: Tracker, stop: threading.Event) -> None:
    journal, is_last, has_warned = stored.journal(), False, False
    history: History | None = None
    sent: dict[int, object] = {}
    while not is_last:
        is_last = stop.wait(_POLL_SECONDS)
        try:
            history = journal.read(history)
            for trial in history.trials.values() if history else ():
                if history and sent.get(trial.number) != (point := (trial.epochs, trial.state, bool(trial.evaluation))):
                    tracker.update(history, trial)
                    sent[trial.number] = point
        except Exception as error:
            if not has_warned:  # only the kind, since the message may hold the address and its password
                log.warning(
                    "%s cannot be written to (%s). The job goes on, and will try again.",
                    type(tracker).__name__,
                    type(error).__name__,
                )
            journal, history, has_warned = stored.journal(), None, True
