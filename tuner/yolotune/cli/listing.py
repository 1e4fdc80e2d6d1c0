"""Prints what the service answers, as a table or as JSON. Names that users chose stay text."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import BaseModel


def printable(text: str) -> str:
    """Without the control characters by which one user's text could command another's terminal."""
    return "".join(letter if letter.isprintable() or letter in "\n\t" else "?" for letter in text)


def print_json(items: Iterable["BaseModel"]) -> None:
    print(json.dumps([item.model_dump(mode="json") for item in items]))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Nothing is cut or wrapped, so that ids can be copied and lines piped."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(" ".join(printable("-" if cell is None else str(cell)).split())) for cell in row))
    console = Console(highlight=False, width=10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
