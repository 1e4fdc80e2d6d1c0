"""What a report is made of. `templates/blocks.html` draws each kind, in the file and on the service's pages alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from yolotune.domain.details import Sample, Shape

Spec = dict[str, Any]
"""A trace, an axis or a layout, as plotly.js takes it."""


@dataclass(frozen=True)
class Text:
    kind: ClassVar = "text"
    text: str
    style: str = ""
    """`warning`, `absent` for what cannot be shown and why, or `code`."""


@dataclass(frozen=True)
class Facts:
    kind: ClassVar = "facts"
    facts: dict[str, object]
    style: str = "list"
    """Or `tiles`, for a few headline figures."""


@dataclass(frozen=True)
class Figure:
    kind: ClassVar = "figure"
    title: str
    caption: str
    traces: list[Spec]
    layout: Spec = field(default_factory=dict)
    height: int = 320
    width: str = "half"
    """`third`, `half`, `full`, or `wide` if it scrolls sideways on a phone."""


@dataclass(frozen=True)
class Table:
    kind: ClassVar = "table"
    title: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    width: str = "full"


@dataclass(frozen=True)
class Gallery:
    kind: ClassVar = "gallery"
    title: str
    caption: str
    names: list[str]
    rows: list[tuple[Sample, dict[str, list[Shape]]]]
    """A picture, and what to draw on each copy of it."""

    @property
    def drawn_classes(self) -> list[int]:
        everything = (shape for _, copies in self.rows for shapes in copies.values() for shape in shapes)
        return sorted({shape.category for shape in everything if shape.outline})


Block = Text | Facts | Figure | Table | Gallery


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
