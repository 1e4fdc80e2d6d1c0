"""One trial on several GPUs: stock's data-parallel training, in a process for each that stays warm.

The worker itself takes no part, so when one process fails it can end the others, which would wait for it for hours.
"""

import os
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any, cast

import torch

from yolotune.domain.errors import InputError, JobError
from yolotune.domain.measurements import Epoch, Outcome
from yolotune.domain.setup import Setup
from yolotune.domain.space import Range
from yolotune.training.protocol import Run
from yolotune.training.ultralytics.trainer import UltralyticsTrainer

_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}  # they would listen on the network


class DataParallelTrainer(UltralyticsTrainer):
    """Scores and inspects on the first device, as any trainer does."""

    def __init__(
        self,
        setup: Setup,
        model: Path,
        data: Path,
        *,
        device: torch.device,
        threads: int,
        loader_workers: int,
        ranks: int,
    ):
        _check_batch(setup, ranks)
        super().__init__(setup, model, data, device=device, threads=threads, loader_workers=loader_workers)
        shares = {
            "threads": max(threads // ranks, 1),
            "loader_workers": loader_workers and max(loader_workers // ranks, 1),
        }
        self._start = partial(Ranks, ranks, (setup, model, data), {"device": device, **shares})
        self._ranks: Ranks | None = None

    def train(self, run: Run, on_epoch: Callable[[Epoch], bool], *, rehearsal: bool = False) -> Outcome:
        ranks, self._ranks = self._ranks or self._start(), None
        try:
            outcome = ranks.train(run, on_epoch, rehearsal)
            if outcome in ("paused", "completed"):
                self._ranks = ranks
            return outcome
        finally:
            if self._ranks is None:
                ranks.end()


class Ranks:
    def __init__(self, count: int, job: tuple[Setup, Path, Path], options: dict[str, Any]):
        folder = Path(mkdtemp(prefix="yolotune-ranks-"))
        self._processes: list[subprocess.Popen[bytes]] = []
        self._lines: list[Connection] = []
        self.end = weakref.finalize(self, _end, self._processes, self._lines, folder)
        for rank in range(count):
            ours, theirs = Pipe()
            place = {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": str(count)}  # Ultralytics reads these
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-m", "yolotune.training.ultralytics.rank", str(theirs.fileno())],
                    stdin=subprocess.PIPE,
                    pass_fds=[theirs.fileno()],
                    env=_LOOPBACK | dict(os.environ) | place | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    start_new_session=True,  # its loader processes end with it, as a group
                )
            self._processes.append(process)
            self._lines.append(ours)
        self._unsent: list[object] = [((folder / "meeting").as_uri(), job, options)]

    def train(self, run: Run, on_epoch: Callable[[Epoch], bool], rehearsal: bool) -> Outcome:
        """After any outcome but paused and completed, some ranks are left in the middle of a step."""
        messages, self._unsent = [*self._unsent, (run, rehearsal)], []
        for message in messages:
            for line in self._lines:
                _tell(line, message)
        outcomes: dict[Connection, Outcome] = {}
        while busy := [line for line in self._lines if line not in outcomes]:
            line = cast(Connection, wait(busy)[0])
            match _hear(line):
                case Epoch() as epoch:
                    _tell(line, on_epoch(epoch))
                case Exception() as fault:
                    return self._failed(fault)
                case "paused" | "completed" as outcome:
                    outcomes[line] = outcome
                case outcome:
                    return cast(Outcome, outcome)
        return outcomes[self._lines[0]]

    def _failed(self, fault: Exception) -> Outcome:
        """The rank that complains may only have lost another, which the kernel killed for want of memory."""
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                if process.wait(0.2) == -signal.SIGKILL:
                    return "out_of_memory"
        raise JobError(f"A process of a trial on several GPUs failed: {fault}")


def _tell(line: Connection, message: object) -> None:
    with suppress(ConnectionError):  # the next read shows that the rank has ended
        line.send(message)


def _hear(line: Connection) -> Any:
    try:
        return line.recv()
    except (EOFError, ConnectionError):
        return RuntimeError("it ended without a word.")


def _end(processes: list[subprocess.Popen[bytes]], lines: list[Connection], folder: Path) -> None:
    for process, line in zip(processes, lines, strict=True):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        line.close()
    rmtree(folder, ignore_errors=True)


def _check_batch(setup: Setup, ranks: int) -> None:
    searched = setup.space.dimensions.get("batch")
    others = [] if searched is None else [searched.low] if isinstance(searched, Range) else searched.choices
    for place, batch in [("train", setup.fixed["batch"]), *(("space", batch) for batch in others)]:
        if isinstance(batch, int | float) and batch < ranks:
            raise InputError(
                f"{place}.batch: {batch:g} cannot be shared among {ranks} GPUs. Give one such as {8 * ranks}."
            )
