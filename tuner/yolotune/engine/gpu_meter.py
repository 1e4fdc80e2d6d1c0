"""Measures what a trial takes of its GPU, through NVML and so for any model family."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import fmean
from typing import Any

import psutil
import pynvml

from yolotune.engine.packing import Load
from yolotune.training.kept import memory_limit

_SAMPLE_SECONDS = 0.2
_FIRST_WINDOW_SECONDS = 5.0
"""NVML averages over as much as a second. Each later window is twice as long, as reading the RAM in use is slow."""


class GpuMeter:
    """Reads the whole of the first visible GPU, so its figures are a trial's only while that trial is alone there."""

    def __init__(self) -> None:
        self.load: Load | None = None
        """None before the first window has ended, and where NVML cannot tell, as on a MIG slice."""
        self._gpu = _visible_gpu()
        self._is_warm = False
        self._window = _FIRST_WINDOW_SECONDS
        self._peak = 0
        self._busy: list[float] = []
        self._seconds = self._cpu_seconds = 0.0
        self._mark = (0.0, 0.0)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around each segment; the time between them is left out."""
        done = threading.Event()
        if self._gpu is not None:
            self._mark = time.monotonic(), _cpu_seconds()
            threading.Thread(target=self._sample, args=[done], daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def epoch_ended(self) -> None:
        if self._gpu is None:
            return
        before, self._mark = self._mark, (time.monotonic(), _cpu_seconds())
        if not self._is_warm:  # a worker's first epoch reads the pictures and chooses kernels
            self._is_warm, self._busy = True, []
            return
        self._seconds += self._mark[0] - before[0]
        self._cpu_seconds += self._mark[1] - before[1]
        if self._seconds >= self._window and self._busy:
            with suppress(pynvml.NVMLError):
                self.load = self._measured()
            self._window, self._busy, self._seconds, self._cpu_seconds = 2 * self._window, [], 0.0, 0.0

    def _measured(self) -> Load:
        ram, gpus = _ram(), pynvml.nvmlDeviceGetCount()
        return Load(
            busy=fmean(self._busy),
            cores=self._cpu_seconds / self._seconds,
            memory=self._peak,
            gpu_memory=pynvml.nvmlDeviceGetMemoryInfo(self._gpu).total,
            ram=ram,
            # In a container, psutil tells of the host.
            spare_ram=min(psutil.virtual_memory().available // gpus, memory_limit() // gpus - ram),
        )

    def _sample(self, done: threading.Event) -> None:
        with suppress(pynvml.NVMLError):
            while not done.wait(_SAMPLE_SECONDS):
                self._peak = max(self._peak, pynvml.nvmlDeviceGetMemoryInfo(self._gpu).used)
                self._busy.append(pynvml.nvmlDeviceGetUtilizationRates(self._gpu).gpu / 100)


def _visible_gpu() -> Any:
    if not (name := os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]):
        return None
    try:
        pynvml.nvmlInit()
        if name.isdecimal():
            return pynvml.nvmlDeviceGetHandleByIndex(int(name)) if _is_numbered_as_by_cuda() else None
        return pynvml.nvmlDeviceGetHandleByUUID(name)
    except pynvml.NVMLError:
        return None


def _is_numbered_as_by_cuda() -> bool:
    """NVML numbers GPUs by their place on the bus. CUDA puts the fastest first, unless it is told otherwise."""
    gpus = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
    return os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" or len(set(map(pynvml.nvmlDeviceGetName, gpus))) == 1


def _with_loaders() -> list[psutil.Process]:
    this = psutil.Process()
    return [this, *this.children(recursive=True)]


def _cpu_seconds() -> float:
    total = 0.0
    for process in _with_loaders():
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])  # its own, and that of its children which have ended
    return total


def _ram() -> int:
    total = 0
    for process in _with_loaders():
        with suppress(psutil.Error):
            total += process.memory_full_info().pss  # pages that loaders share count once
    return total
