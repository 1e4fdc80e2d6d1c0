"""A training loader that can start at any epoch, in the order that stock's would have reached there."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from ultralytics.data.build import seed_worker

from yolotune.training.ultralytics.pictures import Batch


class EpochLoader:
    """Takes its order from a stock loader without workers, and loads the pictures itself."""

    def __init__(self, stock: Any, *, seed: int, workers: int, restart_epoch: int | None, pin_memory: bool):
        """Stock restarts its loader at `restart_epoch`, to close the mosaic, which changes the order from there on."""
        self._stock, self._seed, self._restart_epoch, self._pin_memory = stock, seed, restart_epoch, pin_memory
        self.dataset, self.sampler = stock.dataset, stock.sampler
        self.batch_size, self.drop_last = stock.batch_size, stock.drop_last
        self.num_workers = min(workers, len(stock))
        self.epoch = 0
        """The epoch that the next iteration gives."""
        self._orders_drawn = 0
        self._iterator: Any = None

    def __len__(self) -> int:
        return len(self._stock)

    def __iter__(self) -> Iterator[Batch]:
        order = self._order()
        if self.num_workers:
            yield from self._through_workers(order)
        else:
            for indices in order:
                yield self._stock.collate_fn([self.dataset[index] for index in indices])

    def reset(self) -> None:
        """Stock calls this in every segment after the mosaic closes. `restart_epoch` does it once."""

    def _order(self) -> list[list[int]]:
        while self._orders_drawn <= self.epoch:
            if self._orders_drawn in (0, self._restart_epoch):
                self._iterator = self._stock._get_iterator()
            order = [self._iterator._next_index() for _ in range(len(self))]
            self._orders_drawn += 1
        return order

    def _through_workers(self, order: list[list[int]]) -> Iterator[Batch]:
        """New workers for each epoch, seeded by it, so that none holds state that a pause would lose."""
        draws = np.random.default_rng([self._seed, self.epoch])
        if hasattr(self.dataset, "set_buffer"):  # as full as in a stock worker that has been running
            self.dataset.set_buffer(draws.permutation(len(self.dataset))[: self.dataset.max_buffer_length - 1].tolist())
        yield from DataLoader(
            self.dataset,
            batch_sampler=order,
            num_workers=self.num_workers,
            collate_fn=self._stock.collate_fn,
            worker_init_fn=seed_worker,
            generator=torch.Generator().manual_seed(int(draws.integers(2**62))),
            pin_memory=self._pin_memory,
            prefetch_factor=4,
            multiprocessing_context="fork",  # shares the decoded pictures
        )
