"""A training loader that can start at any epoch, in the order that stock's would have reached there."""

import weakref
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from itertools import count
from typing import Any

import numpy as np
import torch

from yolotune.training.ultralytics import device_painting
from yolotune.training.ultralytics.datasets import Arrays, AugmentedClassPictures
from yolotune.training.ultralytics.loader_pool import Order, Pool, pool_for
from yolotune.training.ultralytics.pictures import Batch
from yolotune.training.ultralytics.scene import Pixels


class EpochLoader:
    """Takes its order from a stock loader without workers, and loads the pictures itself."""

    def __init__(
        self,
        stock: Any,
        *,
        seed: int,
        workers: int,
        restart_epoch: int | None,
        device: torch.device,
        stop: int | None = None,
        augment_on_device: bool = False,
    ):
        """Stock restarts its loader at `restart_epoch`, to close the mosaic, which changes the order from there on.

        Workers load ahead, into the next epoch too, but not into the epoch `stop`.
        """
        self._stock, self._seed, self._restart_epoch, self._stop = stock, seed, restart_epoch, stop
        self._device, self._on_device = device, augment_on_device
        self.dataset = stock.dataset
        self.sampler = copy(stock.sampler)  # stock sets its epoch, while ours may be an epoch ahead
        self.batch_size, self.drop_last = stock.batch_size, stock.drop_last
        self.num_workers = workers
        self.epoch = 0
        """The epoch that the next iteration gives."""
        self._orders_drawn = 0
        self._iterator: Any = None
        self._ahead: _Ahead | None = None
        self._bytes, self._floats = _Recycled(), _Recycled()

    def __len__(self) -> int:
        return len(self._stock)

    def __iter__(self) -> Iterator[Batch]:
        if not self.num_workers:
            for indices in self._order(self.epoch):
                arrays = self.dataset.arrays(indices, self._bytes.take, on_device=self._on_device)
                yield self._finished({name: torch.from_numpy(array) for name, array in arrays.items()})
            return
        if self._ahead is None:
            slot_bytes = self.batch_size * self.dataset.most_bytes(on_device=self._on_device)
            pool = pool_for(self.dataset, self.num_workers, slot_bytes)
            self._ahead = _Ahead(pool, self._orders(self.epoch), pinned=self._device.type == "cuda")
        for _ in range(len(self)):
            yield self._finished(self._ahead.take())

    def reset(self) -> None:
        """Stock calls this in every segment after the mosaic closes. `restart_epoch` does it once."""

    def close(self) -> None:
        """The processes stay, for the next trial."""
        if self._ahead is not None:
            self._ahead.close()
            self._ahead = None

    def _order(self, epoch: int) -> list[list[int]]:
        while self._orders_drawn <= epoch:
            if hasattr(self._stock.sampler, "set_epoch"):
                self._stock.sampler.set_epoch(self._orders_drawn)
            if self._orders_drawn in (0, self._restart_epoch):
                self._iterator = self._stock._get_iterator()
            order = [self._iterator._next_index() for _ in range(len(self))]
            self._orders_drawn += 1
        return order

    def _orders(self, first: int) -> Generator[Order, None, None]:
        """Each follows from the seed and the epoch alone, so a pause loses nothing.

        As in stock, a worker makes mosaics from the pictures that it loaded last, and starts with as many as it keeps.
        """
        made_with, kept = self.dataset.made_with, getattr(self.dataset, "max_buffer_length", 1) - 1
        for epoch in count(first) if self._stop is None else range(first, max(self._stop, first + 1)):
            draws = np.random.default_rng([self._seed, epoch])
            buffers = [draws.choice(len(self.dataset), kept, replace=False).tolist() for _ in range(self.num_workers)]
            closed = self._restart_epoch is not None and epoch >= self._restart_epoch
            for indices in self._order(epoch):
                buffer = buffers.pop(0)
                yield Order(made_with, closed, self._on_device, int(draws.integers(2**62)), indices, buffer)
                after = list(dict.fromkeys(buffer + indices))
                buffers.append(after[len(after) - kept :])

    def _finished(self, batch: Batch) -> Batch:
        if "steps" in batch:
            pixels, steps = (batch.pop(name).to(self._device, non_blocking=True) for name in ("img", "steps"))
            batch["img"] = device_painting.paint(
                pixels, batch.pop("windows").tolist(), steps, batch.pop("size").tolist()
            )
        elif isinstance(self.dataset, AugmentedClassPictures) and self._device.type == "cpu":
            floats = self._floats.take(4 * batch["img"].numel()).view(np.float32).reshape(batch["img"].shape)
            batch["img"] = torch.from_numpy(np.divide(batch["img"].numpy(), 255, out=floats, dtype=np.float32))
        elif isinstance(self.dataset, AugmentedClassPictures):
            pixels = batch["img"].to(self._device, non_blocking=True)
            batch["img"] = pixels / pixels.new_full((), 255)  # CUDA would multiply by a plain number's reciprocal
        return batch


class _Recycled:
    """Memory that is used again once nothing refers to it. Fresh pages would cost a fifth as much as the painting."""

    def __init__(self) -> None:
        self._free: list[Pixels] = []

    def take(self, size: int) -> Pixels:
        block = self._free.pop() if self._free else None
        if block is None or block.size < size:
            block = np.empty(size, np.uint8)
        lent = np.frombuffer(block.data, np.uint8)  # views and tensors of it keep `lent` alive, and not just `block`
        weakref.finalize(lent, self._free.append, block)
        return lent[:size]


class _Ahead:
    """Takes each batch out of its slot in a thread, while the one before it is trained on."""

    def __init__(self, pool: Pool, orders: Generator[Order, None, None], *, pinned: bool):
        self._pool, self._orders, self._pinned = pool, orders, pinned
        self._bytes = _Recycled()
        self._made = pool.make(orders)
        self._thread = ThreadPoolExecutor(1)
        self._next = self._thread.submit(self._receive)
        pool.reader = self

    def take(self) -> Batch:
        batch = self._next.result()
        self._next = self._thread.submit(self._receive)
        return batch

    def close(self) -> None:
        self._thread.shutdown()
        self._orders.close()  # through which the pool would keep the trial's dataset
        if self._pool.reader is self:
            self._pool.reader = None

    def _receive(self) -> Batch:
        arrays: Arrays | None = next(self._made, None)
        if arrays is None:
            raise RuntimeError("The loader was asked for an epoch past its stop.")
        batch = {name: torch.from_numpy(array) for name, array in arrays.items()}
        if self._pinned:
            batch = {name: torch.empty(t.shape, dtype=t.dtype, pin_memory=True) for name, t in batch.items()}
        else:
            batch["img"] = torch.from_numpy(self._bytes.take(arrays["img"].size).reshape(arrays["img"].shape))
        for name, tensor in batch.items():  # torch's own copy would set all of the trainer's threads spinning
            np.copyto(tensor.numpy(), arrays[name])
        return batch
