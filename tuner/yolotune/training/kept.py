"""Keeps what is dear to make, such as decoded pictures, as far as a worker's share of memory allows."""

import os
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Generic, TypeVar

import psutil

T = TypeVar("T")


def memory_limit() -> int:
    """The machine's bytes, or its container's if they are fewer."""
    memory: int = psutil.virtual_memory().total
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # no container, or no limit
            memory = min(memory, int(Path(limit).read_text()))
    return memory


def memory_share(threads: int) -> int:
    """The bytes that a worker may fill with pictures: 40% of memory, shared out by cores."""
    return int(0.4 * memory_limit() * min(1.0, threads / (os.cpu_count() or 1)))


class Kept(Generic[T]):
    """Items made once, from the first on, as far as `room` allows. The rest are made each time they are asked for."""

    def __init__(self, make: Callable[[int], T], count: int, size: Callable[[T], int], room: int, threads: int = 1):
        self._make, self._count = make, count
        self._items: list[T] = []
        self.bytes = 0
        with ThreadPool(threads) as pool:
            while len(self._items) < count:
                for item in pool.map(make, range(len(self._items), min(len(self._items) + threads * 4, count))):
                    if self.bytes + size(item) > room:
                        return
                    self.bytes += size(item)
                    self._items.append(item)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> T:
        return self._items[index] if index < len(self._items) else self._make(index)
