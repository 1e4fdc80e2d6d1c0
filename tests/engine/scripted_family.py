"""A model family with no torch, installed as a user's would be. Its model, scripted:FILE, says what goes wrong.

`INSTALLED` must be on the path of every process that uses it.
"""

import json
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import psutil

from yolotune.domain.families import ULTRALYTICS
from yolotune.domain.measurements import Epoch, Evaluation
from yolotune.domain.objective import Objective
from yolotune.domain.setup import Setup
from yolotune.domain.space import Space
from yolotune.training.protocol import CHECKPOINT, WEIGHTS, Export, Pace

INSTALLED = Path(__file__).with_name("installed")


def profile(prefix):
    """It takes Ultralytics' settings, batch=-1 among them."""
    return replace(ULTRALYTICS, name=prefix, tasks=("detect",), several_gpus=True)


def resolve(job, model, data, dataset):
    return Setup(
        dataset=dataset,
        epochs=job.epochs,
        imgsz=job.imgsz,
        pretrained=False,
        objective=Objective(weights={"score": 1}),
        space=Space(dimensions=job.space or {"lr0": [0.1, 0.9]}),
        fixed=job.train,
        baseline={"lr0": 0.05},
    )


def export(setup, config, *, model, data):
    settings = {"task": "detect", "model": model, "data": data} | setup.arguments(config)
    return Export(settings, "sh repeat/train.sh", "cat weights/best.pt", {"repeat/train.sh": b"true"})


def open_trainer(setup, model, data, *, gpu, threads):
    script = Path(os.environ.get("SCRIPTS", ""), model.removeprefix("scripted:"))  # the service takes no paths
    trainer = Scripted(setup.epochs, **json.loads(script.read_text()))
    Path(trainer.marks, f"gpu-{_gpus()[0]}.{os.getpid()}").touch()
    return trainer


def _gpus():
    return os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")


@cache
def _filling(size):
    return os.urandom(size)  # a store may compress anything else


@dataclass
class Scripted:
    epochs: int
    faults: dict
    """By lr0, what happens in epoch 2."""
    marks: str
    """A folder for what must outlive a worker."""
    seconds: float
    checkpoint_bytes: int = 0

    def train(self, run, on_epoch):
        entered = time.time()
        checkpoint, rate = run.folder / CHECKPOINT, run.arguments["lr0"]
        start = int(checkpoint.read_bytes().partition(b"\n")[0]) if checkpoint.exists() else 0
        for number in range(start + 1, run.stop + 1):
            time.sleep(self.seconds)
            self._obey_marks()
            if number == 2 and (outcome := self._fault(self.faults.get(str(rate)))):
                return outcome
            metrics = {
                "gpu": float(_gpus()[0] or -1),
                "gpus": len(_gpus()),
                "entered": entered,
                "ended": time.time(),
                "batch": run.arguments.get("batch", 0),
            }
            if not on_epoch(Epoch(epoch=number, objective=rate * number / self.epochs, metrics=metrics)):
                break
        checkpoint.write_bytes(b"%d\n" % number + _filling(self.checkpoint_bytes))
        (run.folder / WEIGHTS).write_text(str(rate))
        return "completed" if number == self.epochs else "paused"

    def _obey_marks(self):
        """A file named hang stops the first trial that sees it, for ever."""
        with suppress(FileNotFoundError):
            Path(self.marks, "hang").unlink()
            threading.Event().wait()

    def _fault(self, fault):
        mark = Path(self.marks, str(fault))  # its own, or a trial that always dies could spare one that dies once
        if fault == "dies" or (fault == "dies once" and not mark.exists()):
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "needs a whole GPU" and self._neighbours():
            return "out_of_memory"
        if fault == "raises":
            raise KeyError("no such layer")
        return fault if fault in ("diverged", "out_of_memory") else None

    def _neighbours(self):
        pids = [int(mark.suffix[1:]) for mark in Path(self.marks).glob(f"gpu-{_gpus()[0]}.*")]
        return [pid for pid in pids if pid != os.getpid() and psutil.pid_exists(pid)]

    def score(self, weights, split, resamples):
        return Evaluation(objective=float(weights.read_text()), metrics={}, resamples=[0.0] * resamples)

    def probe(self):
        return Pace(batch=24, start_seconds=0.0, epoch_seconds=self.seconds)
