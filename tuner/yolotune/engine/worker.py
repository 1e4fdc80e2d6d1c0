"""Runs one segment after another in a process that stays warm."""

import os
import shutil
import socket
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from yolotune.domain.details import LABELS, PREDICTIONS, Confusion, Inspection
from yolotune.domain.errors import InputError, JobError
from yolotune.domain.events import SegmentFinished, TrialScored
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.measurements import Epoch
from yolotune.domain.record import Config, Record, Split
from yolotune.engine.context import Context, job_faults, open_trainer
from yolotune.engine.embedded import restore_home
from yolotune.engine.mailbox import Position
from yolotune.store.address import open_store
from yolotune.store.jobs import StoredJob
from yolotune.store.protocol import StoreError
from yolotune.training.protocol import CHECKPOINT, WEIGHTS, Inspector, Pace, Run, Trainer

CHECKPOINT_SECONDS = 180
"""A segment ends after this long, at its next epoch's end, and the rest follows as another: a crash loses no more."""
RESAMPLES = 200
_EXAMINED: tuple[Split, ...] = ("train", "val")


class Order(Record):
    ticket: str
    trial: int
    score: bool
    config: Config
    seed: int
    start: int
    stop: int
    key: str | None
    keep_weights: bool
    fidelity: Fidelity = FULL
    examine: bool = False
    inspect: bool = False
    """After scoring, take the close look that the report shows."""


class Fault(Record):
    """The trainer raised. That is the job's fault, so neither a score nor worth a retry."""

    message: str
    traceback: str


class Reply(Record):
    body: SegmentFinished | TrialScored | Fault


class Worker:
    def __init__(self, context: Context) -> None:
        restore_home()
        self._context = context
        self._stored = StoredJob(open_store(context.store), context.job_id)
        self._held = ExitStack()

    def probe(self) -> Pace | Fault:
        try:
            trainer = self._trainer
            with job_faults():
                return trainer.probe()
        except (InputError, JobError) as error:
            return Fault(message=str(error), traceback=traceback.format_exc())

    def run(self, order: Order, report: Callable[[Position], bool]) -> Reply:
        """Raises where trying again may help, as when the store is down."""
        if not report((order.start, None)) and not order.score:
            return Reply(body=SegmentFinished(trial=order.trial, outcome="paused", epochs=[], key=order.key))
        folder = Path(tempfile.mkdtemp(prefix="yolotune-segment-"))
        try:
            return Reply(body=self._score(order, folder) if order.score else self._train(order, folder, report))
        except StoreError:
            raise
        except (InputError, JobError) as error:
            return Reply(body=Fault(message=str(error), traceback=traceback.format_exc()))
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _train(self, order: Order, folder: Path, report: Callable[[Position], bool]) -> SegmentFinished:
        trainer, store = self._trainer, self._stored.store
        began = time.monotonic()
        if order.key:
            store.download(order.key, folder / CHECKPOINT)
        epochs: list[Epoch] = []

        def on_epoch(epoch: Epoch) -> bool:
            epochs.append(epoch)
            wanted = report((epoch.epoch, max(each.objective for each in epochs)))
            return wanted and time.monotonic() - began < CHECKPOINT_SECONDS

        arguments = self._context.setup.arguments(order.config)
        run = Run(arguments, order.seed, order.stop, folder, order.keep_weights or order.examine, order.fidelity)
        confusion: dict[Split, Confusion] = {}
        with job_faults():
            outcome = trainer.train(run, on_epoch)
            if outcome == "completed" and order.examine and isinstance(trainer, Inspector):
                confusion = {split: trainer.inspect(folder / WEIGHTS, split, folder).confusion for split in _EXAMINED}
        key = None
        if outcome == "paused" or (outcome == "completed" and order.keep_weights):
            key = self._stored.new_checkpoint_key(order.trial)
            store.upload(key, folder / (CHECKPOINT if outcome == "paused" else WEIGHTS))
        seconds = time.monotonic() - began
        return SegmentFinished(
            trial=order.trial,
            outcome=outcome,
            epochs=epochs,
            key=key,
            seconds=seconds,
            worker=_name(),
            confusion=confusion,
        )

    def _score(self, order: Order, folder: Path) -> TrialScored:
        assert order.key
        trainer = self._trainer
        self._stored.store.download(order.key, folder / WEIGHTS)
        with job_faults():
            evaluation = trainer.score(folder / WEIGHTS, self._context.setup.scored_split, RESAMPLES)
        if order.inspect and isinstance(trainer, Inspector):
            self._inspect(trainer, order.trial, folder)
        return TrialScored(trial=order.trial, evaluation=evaluation)

    def _inspect(self, inspector: Inspector, trial: int, folder: Path) -> None:
        stored, split = self._stored, self._context.setup.scored_split
        try:
            with job_faults():
                found = Inspection(details=inspector.inspect(folder / WEIGHTS, split, folder))
        except (InputError, JobError) as error:
            found = Inspection(error=str(error))
        for name in (LABELS, PREDICTIONS) if found.details else ():
            stored.store.upload(stored.inspection_key(trial, name), folder / name)
        stored.store.write(stored.inspection_key(trial), found.model_dump_json().encode())

    @cached_property
    def _trainer(self) -> Trainer:
        return open_trainer(self._context, self._stored, self._held)


def _name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"
