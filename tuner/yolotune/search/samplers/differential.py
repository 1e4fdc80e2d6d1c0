"""DE/rand/1/bin (Storn and Price 1997, "Differential Evolution"), with a mutation factor that falls linearly."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from yolotune.domain.record import Config
from yolotune.domain.space import Space
from yolotune.search.samplers.cube import Points, encode


@dataclass(frozen=True)
class DifferentialEvolution:
    population: int
    generations: int
    """After the initial population."""
    crossover: float
    factors: tuple[float, float]
    """The mutation factor of the first generation, and of generation `fall` and any after it."""
    fall: int
    patience: int
    """It stops after this many generations in a row that gain no more than `least_gain`."""
    least_gain: float

    def evolve(
        self, space: Space, starts: list[Config], loss: Callable[[Config], float], rng: np.random.Generator
    ) -> Iterator[list[Config]]:
        parents = first_points(space, starts, self.population, rng)
        yield (configs := [space.decode(point) for point in parents.tolist()])
        losses = np.array([loss(config) for config in configs])
        record, stale = math.inf, 0
        for generation in range(self.generations):
            record, stale = (losses.min(), 0) if losses.min() < record - self.least_gain else (record, stale + 1)
            if stale >= self.patience:
                return
            children = self._children(parents, self.factor(generation), rng)
            yield (configs := [space.decode(point) for point in children.tolist()])
            theirs = np.array([loss(config) for config in configs])
            # A parent that failed gives way even to a child that failed, or a population of failures could not move.
            replaced = (theirs < losses) | np.isinf(losses)
            parents, losses = np.where(replaced[:, None], children, parents), np.where(replaced, theirs, losses)

    def factor(self, generation: int) -> float:
        return float(np.interp(generation, [0, max(1, self.fall - 1)], self.factors))

    def _children(self, parents: Points, factor: float, rng: np.random.Generator) -> Points:
        children = parents.copy()
        for place, child in enumerate(children):
            base, plus, minus = parents[rng.choice(np.delete(np.arange(len(parents)), place), 3, replace=False)]
            crossed = rng.random(len(child)) < self.crossover
            crossed[rng.integers(len(child))] = True
            child[crossed] = (base + factor * (plus - minus)).clip(0, 1)[crossed]
        return children


def first_points(space: Space, starts: list[Config], count: int, rng: np.random.Generator) -> Points:
    """The starts, and then uniform draws."""
    points, given = rng.random((count, len(space.dimensions))), encode(space, starts[:count])
    points[: len(given)] = np.where(np.isnan(given), points[: len(given)], given)
    return points
