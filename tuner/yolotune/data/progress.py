"""How long work reports on itself."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Progress = Callable[[str, int, int], None]
"""Called with the name of a step, how much of it is done, and of how much."""
T = TypeVar("T")


def silent(step: str, done: int, total: int) -> None:
    pass


def counted(items: Sequence[T], step: str, progress: Progress) -> Iterator[T]:
    for done, item in enumerate(items):
        if done % 500 == 0:
            progress(step, done, len(items))
        yield item
    progress(step, len(items), len(items))
