"""Cuts a page from a list. The cursor names the last item, so rows added meanwhile shift nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import dropwhile, islice
from typing import TypeVar

from yolotune.domain.views import Page

T = TypeVar("T")
V = TypeVar("V")


@dataclass(frozen=True)
class Window:
    limit: int = 100
    after: str | None = None

    def cut(
        self, rows: Iterable[T], position: Callable[[T], str], view: Callable[[T], V], *, descending: bool = False
    ) -> Page[V]:
        """`rows` are in the order of `position`."""
        if after := self.after:
            rows = dropwhile(lambda row: position(row) >= after if descending else position(row) <= after, rows)
        taken = list(islice(rows, self.limit + 1))
        cursor = position(taken[self.limit - 1]) if len(taken) > self.limit else None
        return Page(items=[view(row) for row in taken[: self.limit]], next=cursor)
