"""What a job maximises: one metric, or a weighted mix."""

from collections.abc import Mapping

from yolotune.domain.record import Record


class Objective(Record):
    weights: dict[str, float]
    """By the name under which the task reports each metric."""

    @property
    def name(self) -> str:
        return " + ".join(name if weight == 1 else f"{weight:g} {name}" for name, weight in self.weights.items())

    def score(self, metrics: Mapping[str, float]) -> float:
        return sum(weight * metrics[name] for name, weight in self.weights.items())
