"""What a job maximises: one metric, a weighted mix, or a harmonic mean."""

import re
from collections.abc import Mapping
from statistics import harmonic_mean

from yolotune.domain.record import Record, Task

_HARMONIC = re.compile(r"harmonic(?: ?\((.*)\))?", re.IGNORECASE)


class Objective(Record):
    weights: dict[str, float]
    """By the name under which the task reports each metric."""
    harmonic: bool = False
    """Their harmonic mean, which is high only if they all are, and 0 if any is."""

    @property
    def name(self) -> str:
        if self.harmonic:
            return f"harmonic({', '.join(self.weights)})"
        return " + ".join(name if weight == 1 else f"{weight:g} {name}" for name, weight in self.weights.items())

    def score(self, metrics: Mapping[str, float]) -> float:
        if not self.harmonic:
            return sum(weight * metrics[name] for name, weight in self.weights.items())
        values = [metrics[name] for name in self.weights]
        return float(harmonic_mean(values)) if all(value > 0 for value in values) else 0.0


def harmonic_terms(objective: object, task: Task) -> list[str] | None:
    """The metrics in `harmonic(A, B, ...)`, or those that a bare `harmonic` stands for. None for any other text."""
    if not (isinstance(objective, str) and (found := _HARMONIC.fullmatch(objective.strip()))):
        return None
    if found[1] is None:
        return ["precision", "recall", "top1" if task == "classify" else "mAP50-95"]
    return found[1].split(",")
