"""The genetic algorithm on the ten test functions of its paper, beside random search at equal cost.

python -m benchmarks.genetic [--seeds N] [--population N] [--generations N] [--json]

The functions, ranges and minima are those of Table 1 in "Optimization of Hyperparameters in Object Detection Models
Based on Fractal Loss Function", in two dimensions. A run succeeds if it comes within TOLERANCE of the minimum.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from math import cos, exp, hypot, pi, sin, sqrt
from statistics import median

import numpy as np

from yolotune.domain.space import Range, Space
from yolotune.search.samplers.genetic import Genetic
from yolotune.search.samplers.protocol import Evidence
from yolotune.search.samplers.random import Random

TOLERANCE = 1e-3
PRECISION = 1e-4


@dataclass(frozen=True)
class Function:
    value: Callable[[float, float], float]
    x: tuple[float, float]
    y: tuple[float, float]
    minimum: float

    @property
    def space(self) -> Space:
        return Space(
            dimensions={name: Range(low=low, high=high) for name, (low, high) in {"x": self.x, "y": self.y}.items()}
        )


FUNCTIONS = {
    "Styblinski-Tang": Function(
        lambda *xs: sum(x**4 - 16 * x**2 + 5 * x for x in xs) / 2, (-5, 5), (-5, 5), -78.3323315
    ),
    "Michalewicz": Function(
        lambda *xs: -sum(sin(x) * sin(i * x**2 / pi) ** 20 for i, x in enumerate(xs, 1)), (0, pi), (0, pi), -1.8013035
    ),
    "Easom": Function(
        lambda x, y: -cos(x) * cos(y) * exp(-((x - pi) ** 2) - (y - pi) ** 2), (-100, 100), (-100, 100), -1
    ),
    "Rosenbrock": Function(lambda x, y: 100 * (y - x**2) ** 2 + (x - 1) ** 2, (-5, 10), (-5, 10), 0),
    "six-hump camel": Function(
        lambda x, y: (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + (4 * y**2 - 4) * y**2, (-3, 3), (-2, 2), -1.0316285
    ),
    "McCormick": Function(
        lambda x, y: sin(x + y) + (x - y) ** 2 - 1.5 * x + 2.5 * y + 1, (-1.5, 4), (-3, 4), -1.913223
    ),
    "three-hump camel": Function(lambda x, y: 2 * x**2 - 1.05 * x**4 + x**6 / 6 + x * y + y**2, (-5, 5), (-5, 5), 0),
    "Bukin N.6": Function(lambda x, y: 100 * sqrt(abs(y - 0.01 * x**2)) + 0.01 * abs(x + 10), (-15, -5), (-3, 3), 0),
    "cross-in-tray": Function(
        lambda x, y: -1e-4 * (abs(sin(x) * sin(y) * exp(abs(100 - hypot(x, y) / pi))) + 1) ** 0.1,
        (-10, 10),
        (-10, 10),
        -2.0626119,
    ),
    "drop-wave": Function(lambda x, y: -(1 + cos(12 * hypot(x, y))) / (0.5 * (x**2 + y**2) + 2), (-5, 5), (-5, 5), -1),
}


def evolve(function: Function, algorithm: Genetic, seed: int) -> tuple[float, int]:
    """The gap to the minimum, and the different points that it evaluated, as a job trains none twice."""
    seen: dict[tuple, float] = {}

    def loss(config: dict) -> float:
        if (point := tuple(config.values())) not in seen:
            seen[point] = function.value(*point)
        return seen[point]

    generations = algorithm.evolve(function.space, [], loss, np.random.default_rng(seed))
    return min(map(loss, chain.from_iterable(generations))) - function.minimum, len(seen)


def at_random(function: Function, evaluations: int, seed: int) -> float:
    rng, space = np.random.default_rng(seed), function.space
    draws = chain.from_iterable(Random().propose(space, Evidence([], []), rng) for _ in range(evaluations))
    return min(function.value(*next(draws).values()) for _ in range(evaluations)) - function.minimum


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--population", type=int, default=100)
    parser.add_argument("--generations", type=int, default=200)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    algorithm = Genetic(arguments.population, arguments.generations, precision=dict.fromkeys("xy", PRECISION))
    runs = {}
    print(f"{'':18}{'evaluations':>12}{'genetic':>9}{'random':>8}{'median gap':>12}{'at random':>11}{'best gap':>10}")
    for name, function in FUNCTIONS.items():
        gaps, costs = zip(*(evolve(function, algorithm, seed) for seed in range(arguments.seeds)), strict=True)
        chance = [at_random(function, cost, seed) for seed, cost in enumerate(costs)]
        runs[name] = {"genetic": gaps, "random": chance, "evaluations": costs}
        ours, theirs = (f"{sum(gap <= TOLERANCE for gap in each)}/{len(each)}" for each in (gaps, chance))
        gap = f"{median(gaps):12.1e}{median(chance):11.1e}{min(gaps):10.1e}"
        print(f"{name:18}{median(costs):12.0f}{ours:>9}{theirs:>8}{gap}", flush=True)
    if arguments.json:
        print(json.dumps({"tolerance": TOLERANCE, "gaps": runs}))


if __name__ == "__main__":
    main()
