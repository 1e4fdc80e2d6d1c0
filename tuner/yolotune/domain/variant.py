"""A model at an image size: what decides a trial's latency and the size of its weights."""

from collections.abc import Mapping
from typing import Literal

from yolotune.domain.record import Config, Record

Measure = Literal["latency_ms", "size_mb"]

VARYING = ("model", "imgsz")
"""The job's own settings that its space may search."""
STRIDE = 32


def round_imgsz(imgsz: float) -> int:
    """Up, as Ultralytics does."""
    return int(-(-imgsz // STRIDE) * STRIDE)


class Variant(Record):
    settings: Config
    """Those of `model` and `imgsz` that are searched."""
    measures: dict[Measure, float] = {}
    """Taken on a worker, before the first trial."""

    def meets(self, limits: Mapping[Measure, float]) -> bool:
        return all(self.measures[measure] <= most for measure, most in limits.items())

    def __str__(self) -> str:
        named = " ".join(f"{name}={value}" for name, value in self.settings.items()) or "the model"
        return f"{named} ({', '.join(f'{name} {value:g}' for name, value in self.measures.items())})"
