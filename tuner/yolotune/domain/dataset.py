"""What the rest of the product knows about a dataset."""

from typing import Literal

from yolotune.domain.record import Record, Split, Task


def printable(text: str) -> str:
    """File and class names must not be able to steer a terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


class Problem(Record):
    severity: Literal["error", "warning"]
    kind: str
    """A stable name for the check, such as `leakage`."""
    file: str | None = None
    line: int | None = None
    message: str
    count: int = 1
    """How many like problems this one stands for. The message gives examples."""

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else self.file
        return printable(f"{place}: {self.message}" if place else self.message)


class SplitSize(Record):
    images: int
    objects: int


class Dataset(Record):
    """A dataset as a job trains on it."""

    digest: str
    """Of the pictures, labels and splits, wherever they are stored."""
    task: Task
    classes: list[str]
    splits: dict[Split, SplitSize]
    """`test` is present only when there are pictures that the search never sees."""
    val_objects: list[int]
    """For each class, its objects in the pictures that the search scores."""
    test_origin: Literal["given", "held out of val", "made"] | None = None
    warnings: list[Problem] = []
