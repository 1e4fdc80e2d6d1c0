"""Runs one segment after another in a process that stays warm."""

import os
import shutil
import socket
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path

from yolotune.domain.details import LABELS, PREDICTIONS, Confusion, Inspection
from yolotune.domain.errors import InputError, JobError
from yolotune.domain.events import SegmentFinished, TrialScored
from yolotune.domain.measurements import Epoch
from yolotune.domain.record import Split
from yolotune.engine.context import Context, job_faults, open_trainer
from yolotune.engine.embedded import restore_home
from yolotune.engine.imports import lasting_objects
from yolotune.engine.orders import Fault, Order, Reply, Setback
from yolotune.engine.shelf import Shelf
from yolotune.store.address import open_store
from yolotune.store.jobs import DamagedCheckpointError, StoredJob
from yolotune.store.protocol import StoreError
from yolotune.training.protocol import CHECKPOINT, WEIGHTS, Inspector, Pace, Run, Trainer

CHECKPOINT_SECONDS = 180
"""A segment ends after this long, at its next epoch's end, and the rest follows as another: a crash loses no more."""
RESAMPLES = 200
_EXAMINED: tuple[Split, ...] = ("train", "val")
_FULL_BYTES = 2**20

OnEpoch = Callable[[int, float | None], bool]
"""Takes the epoch that the trial has reached and the segment's best objective, and answers whether to go on."""


class Worker:
    def __init__(self, context: Context, scratch: Path) -> None:
        restore_home()
        self._context = context
        self._scratch = scratch
        self._shelf = Shelf(self._scratch)
        self._stored = StoredJob(open_store(context.store), context.job_id)
        self._held = ExitStack()
        self._uploader = ThreadPoolExecutor(1)
        self._uploads: list[Future[Reply]] = []

    def probe(self) -> Pace | Fault:
        try:
            trainer = self._trainer
            with job_faults():
                return trainer.probe()
        except (InputError, JobError) as error:
            return Fault(message=str(error), traceback=traceback.format_exc())

    def run(self, order: Order, report: OnEpoch) -> Future[Reply]:
        """Returns when the training is over. The reply follows once the checkpoint that it names is in the store."""
        folder = Path(tempfile.mkdtemp(prefix="segment-", dir=self._scratch))
        reply = self._guarded(partial(self._work, order, folder, report))
        wait(self._uploads)  # so that a slow store cannot fill the disk
        self._uploads = [self._uploader.submit(self._guarded, partial(self._keep, order, folder, reply))]
        return self._uploads[0]

    def _guarded(self, work: Callable[[], Reply]) -> Reply:
        try:
            return work()
        except (InputError, JobError, OSError) as error:
            if shutil.disk_usage(self._scratch).free < _FULL_BYTES:  # torch reports that as a fault of its writer
                where = f"{self._scratch.parent} on {socket.gethostname()}"
                return Reply(body=Setback(cause=f"The disk that holds {where} is full. Free some space there."))
            if isinstance(error, StoreError | OSError):
                return Reply(body=Setback(cause=str(error)))
            return Reply(body=Fault(message=str(error), traceback=traceback.format_exc()))

    def _work(self, order: Order, folder: Path, report: OnEpoch) -> Reply:
        if not report(order.start, None) and not order.score:
            return Reply(body=order.not_begun())
        trainer, began = self._trainer, time.monotonic()
        path, damage = folder / (WEIGHTS if order.score else CHECKPOINT), None
        try:
            if order.key and not self._shelf.take(order.key, path):
                self._stored.load_checkpoint(order.key, path)
        except DamagedCheckpointError as error:  # the settings and the seed lead to it again
            path.unlink(missing_ok=True)
            damage = str(error)
        if order.score and not damage:
            return Reply(body=self._score(trainer, order, folder))
        return Reply(body=self._train(trainer, order, folder, report, began), repaired=damage)

    def _train(self, trainer: Trainer, order: Order, folder: Path, report: OnEpoch, began: float) -> SegmentFinished:
        epochs: list[Epoch] = []

        def on_epoch(epoch: Epoch) -> bool:
            if epoch.epoch <= order.start or order.score:  # the journal has it already
                return report(order.start, None) or order.score
            epochs.append(epoch)
            wanted = report(epoch.epoch, max(each.objective for each in epochs))
            return wanted and time.monotonic() - began < CHECKPOINT_SECONDS

        arguments = self._context.setup.arguments(order.config)
        run = Run(arguments, order.seed, order.stop, folder, order.keep_weights or order.examine, order.fidelity)
        confusion: dict[Split, Confusion] = {}
        with job_faults():
            outcome = trainer.train(run, on_epoch)
            if outcome == "completed" and order.examine and isinstance(trainer, Inspector):
                confusion = {split: trainer.inspect(folder / WEIGHTS, split, folder).confusion for split in _EXAMINED}
        if outcome == "paused" and not epochs:
            return order.not_begun()
        seconds = time.monotonic() - began
        return SegmentFinished(
            trial=order.trial, outcome=outcome, epochs=epochs, seconds=seconds, worker=_name(), confusion=confusion
        )

    def _keep(self, order: Order, folder: Path, reply: Reply) -> Reply:
        """Stores what the segment has left, and names it in the reply."""
        try:
            segment = reply.body
            if not isinstance(segment, SegmentFinished):
                return reply
            if segment.outcome == "paused" and segment.epochs:
                key = self._stored.save_checkpoint(order.trial, folder / CHECKPOINT)
                self._shelf.put(key, folder / CHECKPOINT)
            elif segment.outcome == "completed" and order.keep_weights:
                key = self._stored.save_checkpoint(order.trial, folder / WEIGHTS)
            else:
                return reply
            return reply.model_copy(update={"body": segment.model_copy(update={"key": key})})
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _score(self, trainer: Trainer, order: Order, folder: Path) -> TrialScored:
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
        with lasting_objects():
            return open_trainer(self._context, self._stored, self._held)


def _name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"
