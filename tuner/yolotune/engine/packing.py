"""How many trials share a GPU. A small model leaves a fast GPU waiting for Python, and others can use that time."""

import math
from collections.abc import Container
from dataclasses import dataclass, field

MOST_PER_GPU = 8
_BUSY_ENOUGH = 0.85
"""Processes take turns on a GPU, so above this a neighbour could add little, and would slow each trial as much."""
_HEADROOM = 1.25
"""On measured memory: other settings, and batches with more objects, need more."""
_ROUNDS = 6
"""A search learns only from trials that have ended, so it gets at least this many rounds of proposals."""
_SETTLE_SECONDS = 300.0
"""Room that a trial needed is kept this long after, since each worker that comes back must start anew."""


@dataclass(frozen=True)
class Load:
    """What one trial takes when it has a GPU to itself."""

    busy: float
    """The share of the time in which a kernel ran."""
    cores: float
    memory: int
    """Bytes on the GPU, at the peak."""
    gpu_memory: int
    ram: int
    spare_ram: int
    """This GPU's part of what the machine still has."""


def trials_per_gpu(load: Load, cores: float) -> int:
    """As many as keep the GPU busy, if its memory, the machine's, and the `cores` that go with it allow."""
    bounds = (
        math.ceil(_BUSY_ENOUGH / max(load.busy, 0.01)),
        round(cores / max(load.cores, 1)),
        load.gpu_memory // (_HEADROOM * max(load.memory, 1)),
        1 + load.spare_ram // (_HEADROOM * max(load.ram, 1)),
    )
    return max(1, int(min(*bounds, MOST_PER_GPU)))


def most_at_once(trials: int, max_parallel: int | None) -> int:
    """Packing takes a search of so many trials no further than this."""
    return min(trials // _ROUNDS, max_parallel or trials)


@dataclass
class Room:
    """The least share of a GPU that each of a job's trials gets, since some ran short of memory among neighbours."""

    share: float = 0.0
    needed_by: set[int] = field(default_factory=set)
    _needed_at: float = 0.0

    def widen(self, trial: int, had: float, quota: float | None, now: float) -> bool:
        """Twice the share that the trial had. False if it cannot have more, so that the fault is its own."""
        share = min(2 * had, 1.0, 1.0 if quota is None else quota)
        if not 0 < had < share:
            return False
        self.share, self._needed_at = max(self.share, share), now
        self.needed_by.add(trial)
        return True

    def settle(self, unfinished: Container[int], now: float) -> None:
        self.needed_by = {trial for trial in self.needed_by if trial in unfinished}
        if self.needed_by:
            self._needed_at = now
        elif now - self._needed_at > _SETTLE_SECONDS:
            self.share = 0.0
