"""Starts a model-based sampler at, then around, the settings that are known to be good."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from yolotune.domain.record import Config
from yolotune.domain.space import Choice, Space
from yolotune.search.samplers.protocol import Evidence, Sampler
from yolotune.search.samplers.random import Random

Points = NDArray[np.float64]

SPREAD = 0.2
"""How far from a prior the search looks, as a share of each range."""


def around(space: Space, centres: list[Config], count: int, spread: float, rng: np.random.Generator) -> Points:
    """Points of the unit cube scattered about the centres. What a centre leaves open is drawn uniformly."""
    points = np.array([space.encode(centre) for centre in centres])[rng.integers(len(centres), size=count)]
    is_choice = np.array([isinstance(dimension, Choice) for dimension in space.dimensions.values()])
    moved = np.clip(points + rng.normal(0, spread, points.shape) * ~is_choice, 0, 1)
    redrawn = np.isnan(points) | (is_choice & (rng.random(points.shape) < spread / 2))
    return np.where(redrawn, rng.random(points.shape), moved)


@dataclass(frozen=True)
class PriorsFirst:
    model: Sampler
    initial: int = 8
    """How many trials the model gets to learn from before it proposes."""

    def propose(self, space: Space, evidence: Evidence, rng: np.random.Generator) -> Iterator[Config]:
        tried = len(evidence.scored) + len(evidence.pending)
        if tried < len(space.priors):
            yield space.decode(around(space, [space.priors[tried]], 1, 0.0, rng)[0].tolist())
        if tried >= self.initial and len({score for _, score in evidence.scored}) > 1:
            yield from self.model.propose(space, evidence, rng)
        elif space.priors:
            yield from map(space.decode, around(space, space.priors, 10, SPREAD, rng).tolist())
        yield from Random().propose(space, evidence, rng)
