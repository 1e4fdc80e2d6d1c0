"""A TensorBoard run for each trial, with its settings in the HParams tab."""

import shutil
import time
from pathlib import Path

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter
from tensorboardX.summary import hparams, scalar

from yolotune.domain.history import History
from yolotune.domain.trial import Trial
from yolotune.tracking.protocol import scalars, title


class TensorBoard:
    def __init__(self, folder: Path, job_id: str) -> None:
        self._folder, self._job_id = folder, job_id
        self._written: dict[int, int] = {}

    def update(self, history: History, trial: Trial) -> None:
        done = self._written.get(trial.number, 0)
        if done == trial.epochs:
            return
        run = self._folder / title(history, self._job_id) / f"{trial.number:04}-{trial.stage}"
        summaries = [
            (epoch.epoch, scalar(tag, value)) for epoch in trial.curve[done:] for tag, value in scalars(epoch).items()
        ]
        if not done:
            shutil.rmtree(run, ignore_errors=True)  # an earlier driver's copy, which ours replaces
            run.mkdir(parents=True)
            settings = {key: v if isinstance(v, int | float) else str(v) for key, v in trial.config.items()}
            _, start, _ = hparams(settings, {"objective": 0.0})  # without the first, TensorBoard lists every setting
            summaries.insert(0, (0, start))
        # TensorBoard reads a run's files in order of name. The stock writer would start a thread for each.
        writer = RecordWriter(str(run / f"events.out.tfevents.{time.time_ns()}"))
        for step, summary in summaries:
            writer.write(Event(wall_time=time.time(), step=step, summary=summary).SerializeToString())
        writer.close()
        self._written[trial.number] = trial.epochs
