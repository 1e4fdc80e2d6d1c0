"""Elects one replica as the controller."""

import time
import uuid
from collections.abc import Callable
from datetime import datetime

from yolotune_server.records.bulletin import Board
from yolotune_server.records.registry import Registry
from yolotune_server.records.tables import Change, Tables

LEASE_SECONDS = 12
_ROLE = "controller"


class Lease:
    """The holder proves that it lives by posting bulletins. Silence is timed on our own clock, so clocks may differ."""

    def __init__(self, registry: Registry, board: Board, clock: Callable[[], float] = time.monotonic) -> None:
        self._registry, self._board, self._clock = registry, board, clock
        self._name = uuid.uuid4().hex
        self._sign_of_life: tuple[str | None, datetime | None] = (None, None)
        self._silent_since = clock()

    def hold(self) -> Tables | None:
        """The latest tables if this replica is the controller, which it becomes if nobody else is."""
        tables = self._registry.tables()
        if self._is_ours(tables):
            return tables
        holder = tables.leases.get(_ROLE)
        if (sign := (holder, self._board.fetch().written)) != self._sign_of_life:
            self._sign_of_life, self._silent_since = sign, self._clock()
        if holder is None or self._clock() - self._silent_since > LEASE_SECONDS:
            take = Change(leases={_ROLE: self._name})
            tables = self._registry.change(lambda latest: take if latest.leases.get(_ROLE) == holder else None)
        return tables if self._is_ours(tables) else None

    def change(self, decide: Callable[[Tables], Change | None]) -> Tables:
        """Commits only while the lease is ours, which fences out a controller that was presumed dead."""
        return self._registry.change(lambda tables: decide(tables) if self._is_ours(tables) else None)

    def release(self) -> None:
        self.change(lambda _: Change(leases={_ROLE: None}))

    def _is_ours(self, tables: Tables) -> bool:
        return tables.leases.get(_ROLE) == self._name
