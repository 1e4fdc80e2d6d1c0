"""The unit cube in which samplers work, many points at a time."""

import numpy as np
from numpy.typing import NDArray

from yolotune.domain.record import Config
from yolotune.domain.space import Choice, Range, Space

Points = NDArray[np.float64]

SPREAD = 0.2
"""How far from good settings the search looks, as a share of each range."""


def encode(space: Space, configs: list[Config]) -> Points:
    """A row for each, with NaN for what it leaves open. A number outside its range counts as the nearer end."""
    points = np.empty((len(configs), len(space.dimensions)))
    for axis, (name, dimension) in enumerate(space.dimensions.items()):
        values = [config.get(name, np.nan) for config in configs]
        if isinstance(dimension, Choice):
            points[:, axis] = [dimension.to_unit(value) if dimension.contains(value) else np.nan for value in values]
        else:
            numbers = np.array([value if isinstance(value, int | float) else np.nan for value in values])
            numbers, (start, end) = numbers.clip(dimension.low, dimension.high), dimension.ends
            points[:, axis] = ((np.log(numbers) if dimension.log else numbers) - start) / (end - start)
    return points


def settle(space: Space, points: Points) -> Points:
    """What encoding the points' settings would give: choices snapped, and NaN where a condition does not hold."""
    if any(dimension.when for dimension in space.dimensions.values()):
        return encode(space, [space.decode(point) for point in points.tolist()])
    sizes = np.array([len(d.choices) if isinstance(d, Choice) else np.nan for d in space.dimensions.values()])
    return np.where(np.isnan(sizes), points, (np.minimum(np.floor(points * sizes), sizes - 1) + 0.5) / sizes)


def around(space: Space, centres: Points, count: int, spread: float, rng: np.random.Generator) -> Points:
    """Points scattered about the centres. What a centre leaves open is drawn uniformly."""
    points = centres[rng.integers(len(centres), size=count)]
    is_choice = np.array([isinstance(dimension, Choice) for dimension in space.dimensions.values()])
    # Reflected at the faces, because clipping piles points up on them, and a model is drawn there by its doubt alone.
    moved = np.abs((points + rng.normal(0, spread, points.shape) * ~is_choice + 1) % 2 - 1)
    redrawn = np.isnan(points) | (is_choice & (rng.random(points.shape) < spread))
    return np.where(redrawn, rng.random(points.shape), moved)


def is_ordered(dimension: Range | Choice) -> bool:
    """Whether neighbouring values are alike, as with a range or with choices of batch size."""
    if isinstance(dimension, Range):
        return True
    numbers = [choice for choice in dimension.choices if isinstance(choice, int | float)]
    return sorted(numbers) == dimension.choices
