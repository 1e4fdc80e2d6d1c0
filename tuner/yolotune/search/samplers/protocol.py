"""What a stage asks of a sampler."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from yolotune.domain.record import Config
from yolotune.domain.space import Space


@dataclass(frozen=True)
class Evidence:
    scored: list[tuple[Config, float]]
    """Higher is better. A trial that failed scores minus infinity, and so does one given as NaN."""
    pending: list[Config]

    def __post_init__(self) -> None:
        self.scored[:] = [(config, -math.inf if math.isnan(score) else score) for config, score in self.scored]


class Sampler(Protocol):
    def propose(self, space: Space, evidence: Evidence, rng: np.random.Generator) -> Iterator[Config]:
        """Settings in order of preference. The stage takes the first that has not been tried."""
