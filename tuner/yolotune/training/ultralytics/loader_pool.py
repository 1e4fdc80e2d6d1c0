"""Loader processes that outlive epochs and trials. Each batch comes with all that decides it, so they hold no state."""

import gc
import mmap
import multiprocessing
import os
import random
import threading
import weakref
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from yolotune.training.ultralytics.datasets import Arrays
from yolotune.training.ultralytics.pictures import Pictures
from yolotune.training.ultralytics.scene import Pixels

_AHEAD = 2  # batches that each process is given at a time


@dataclass(frozen=True)
class Order:
    """For one batch."""

    made_with: tuple[Any, int, int]
    """What `Pictures.dataset` is called with."""
    mosaic_closed: bool
    on_device: bool
    seed: int
    indices: list[int]
    buffer: list[int]


class _Maker(Dataset[Arrays]):
    """Runs in the loader processes. Pixels go into shared slots, and only labels through a pipe."""

    def __init__(self, pictures: Pictures, slots: Pixels):
        self._pictures, self._slots = weakref.proxy(pictures), slots
        self._for: object = None

    def __getitem__(self, numbered: Any) -> Any:
        slot, order = numbered
        if self._for != (order.made_with, order.mosaic_closed):
            self._dataset = self._pictures.dataset("train", *order.made_with)
            if order.mosaic_closed and hasattr(self._dataset, "close_mosaic"):
                self._dataset.close_mosaic(copy(order.made_with[0]))
            self._for = (order.made_with, order.mosaic_closed)
        if hasattr(self._dataset, "set_buffer"):
            self._dataset.set_buffer(order.buffer)
        random.seed(order.seed)
        np.random.seed([order.seed % 2**32, order.seed >> 32, 1])  # Python's own words would give the same stream
        torch.default_generator.manual_seed(order.seed)
        arrays = self._dataset.arrays(order.indices, lambda size: self._slots[slot, :size], on_device=order.on_device)
        pixels = arrays.pop("img")
        return slot, pixels.shape, arrays


def _settle(_worker: int) -> None:
    gc.freeze()  # a forked process that collected the trainer's garbage would free CUDA memory, and abort
    cv2.setNumThreads(0)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """If the trainer is killed, torch's own exit waits for ever to send labels, and holds on to the GPU's memory."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(0)


class _Orders:
    """The sampler of a DataLoader cannot be replaced, but what this one gives can."""

    numbered: Iterator[tuple[int, Order]]

    def __iter__(self) -> Iterator[tuple[int, Order]]:
        return self.numbered


class Pool:
    def __init__(self, pictures: Pictures, workers: int, sizes: set[int], slot_bytes: int):
        self.sizes, self.slot_bytes = sizes, slot_bytes
        self.reader: Any = None
        """Whoever is taking batches now, with a `close` that makes it stop."""
        slots = _AHEAD * workers + 1  # the DataLoader gives out one more order before it hands over a batch
        self._slots = np.frombuffer(mmap.mmap(-1, slots * slot_bytes), np.uint8).reshape(slots, slot_bytes)
        self._orders = _Orders()
        self._loader = DataLoader(
            _Maker(pictures, self._slots),
            batch_size=None,
            sampler=self._orders,
            num_workers=workers,
            collate_fn=lambda made: made,
            worker_init_fn=_settle,
            generator=torch.Generator(),  # or it would draw from the trial's
            prefetch_factor=_AHEAD,
            persistent_workers=True,
            multiprocessing_context="fork",  # shares the labels and the slots
        )

    def alive(self) -> int:
        return sum(process.is_alive() for process in getattr(self._loader._iterator, "_workers", ()))

    def make(self, orders: Iterable[Order]) -> Iterator[Arrays]:
        """Drops any earlier orders. The processes take these in turn. A batch's pixels last until the next is taken."""
        slots = self._slots
        self._orders.numbered = ((number % len(slots), order) for number, order in enumerate(orders))
        made = iter(self._loader)  # now, in the thread that lasts
        return (arrays | {"img": slots[slot, : np.prod(shape)].reshape(shape)} for slot, shape, arrays in made)


_POOLS: weakref.WeakKeyDictionary[Pictures, Pool] = weakref.WeakKeyDictionary()


def pool_for(dataset: Any, workers: int, slot_bytes: int) -> Pool:
    """Processes are forked again only for a size that they have not seen, a larger batch, or if one has died."""
    pool, sizes = _POOLS.get(dataset.pictures), {dataset.imgsz}
    if pool is not None:
        if pool.reader is not None:
            pool.reader.close()
        if pool.alive() == workers and dataset.imgsz in pool.sizes and slot_bytes <= pool.slot_bytes:
            return pool
        sizes, slot_bytes = sizes | pool.sizes, max(slot_bytes, pool.slot_bytes)
    pool = _POOLS[dataset.pictures] = Pool(dataset.pictures, workers, sizes, slot_bytes)
    return pool
