"""The binary-coded genetic algorithm of "Optimization of Hyperparameters in Object Detection Models Based on Fractal
Loss Function". Its Equation 13, as printed, gives a higher loss a higher fitness; here the lower loss has it.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from yolotune.domain.record import Config
from yolotune.domain.space import Choice, Range, Space
from yolotune.search.samplers.cube import Points
from yolotune.search.samplers.differential import first_points

Chromosomes = NDArray[np.bool_]

_STEPS = 1000
"""Of a range that is given no precision."""
_MOST_BITS = 40


def gene_bits(dimension: Range | Choice, precision: float | None = None) -> int:
    if isinstance(dimension, Choice):
        steps = len(dimension.choices) - 1.0
    elif precision or dimension.integer:
        steps = (dimension.high - dimension.low) / (precision or 1)
    else:
        steps = _STEPS
    return math.ceil(min(math.log2(steps + 1), _MOST_BITS))


def fitness(losses: Points, floor: float) -> Points:
    """Dynamic linear scaling: `floor`, and what each is better than the worst by. A failure gets 0."""
    finite = np.isfinite(losses)
    return np.where(finite, losses[finite].max() - losses + floor, 0.0) if finite.any() else np.ones(len(losses))


@dataclass(frozen=True)
class Genetic:
    population: int
    generations: int
    """The initial population is the first."""
    elite: float = 0.05
    """The share that is copied unchanged."""
    replaced: float = 0.1
    """The best share that takes the place of the worst."""
    breeding: float = 0.95
    crossover: float = 0.8
    mutation: float = 0.1
    """For each bit."""
    precision: Mapping[str, float] = field(default_factory=dict)

    def bits(self, space: Space) -> dict[str, int]:
        return {name: gene_bits(dimension, self.precision.get(name)) for name, dimension in space.dimensions.items()}

    def evolve(
        self, space: Space, starts: list[Config], loss: Callable[[Config], float], rng: np.random.Generator
    ) -> Iterator[list[Config]]:
        bits = np.array(list(self.bits(space).values()))
        gene = np.repeat(np.arange(len(bits)), bits)
        power = np.concatenate([np.arange(count)[::-1] for count in bits])
        worth, largest = (gene[:, None] == np.arange(len(bits))) << power[:, None], np.maximum(2**bits - 1, 1)
        numbers = (first_points(space, starts, self.population, rng) * (largest + 1)).astype(int).clip(max=largest)
        chromosomes = (numbers[:, gene] >> power & 1).astype(bool)
        floor = float(self.population)
        for _ in range(self.generations):
            yield (configs := [space.decode(point) for point in (chromosomes @ worth / largest).tolist()])
            chromosomes = self.breed(chromosomes, np.array([loss(config) for config in configs]), floor, rng)
            floor *= rng.uniform(0.9, 0.999)

    def breed(self, chromosomes: Chromosomes, losses: Points, floor: float, rng: np.random.Generator) -> Chromosomes:
        size, length = chromosomes.shape
        elite, replaced = (math.ceil(share * size - 1e-9) for share in (self.elite, self.replaced))
        ranked = np.argsort(losses, kind="stable")
        places = np.sort(np.concatenate([np.arange(replaced), np.arange(size - replaced)]))
        pool = ranked[places[: max(1, round(self.breeding * size))]]
        shares, pairs = fitness(losses[pool], floor), math.ceil((size - elite) / 2)
        mothers, fathers = chromosomes[rng.choice(pool, (2, pairs), p=shares / shares.sum())]
        cuts = np.where(rng.random(pairs) < self.crossover, rng.integers(1, max(2, length), pairs), length)
        head = np.arange(length) < cuts[:, None]
        children = np.vstack([np.where(head, mothers, fathers), np.where(head, fathers, mothers)])[: size - elite]
        return np.vstack([chromosomes[ranked[:elite]], children ^ (rng.random(children.shape) < self.mutation)])
