"""What the ranks of a data-parallel trial tell each other. A trial on one device is its own first rank."""

from typing import Any, TypeVar

from torch import distributed

T = TypeVar("T")


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def ranks() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def from_all(value: T) -> list[T]:
    """Each rank's value, in order. Every rank must call this."""
    values: list[Any] = [value] * ranks()
    if ranks() > 1:
        distributed.all_gather_object(values, value)
    return values


def from_first(value: T) -> T:
    return from_all(value)[0]
