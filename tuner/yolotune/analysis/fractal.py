"""The box-counting dimension of a curve: 1 if it is smooth, and towards 2 the more it jumps about."""

from collections.abc import Sequence

import numpy as np

FEWEST = 9
"""Points, which give three sizes of box."""


def box_dimension(values: Sequence[float]) -> float | None:
    """Of the line through the values, stretched to fill a square. None if they are too few.

    Each column of the grid counts the boxes that its stretch of the line spans, as a real number. Whole boxes would
    add one to every column, which on grids this coarse gives a straight line a dimension well below 1.
    """
    if len(values) < FEWEST:
        return None
    heights = (np.array(values) - min(values)) / (np.ptp(values) or 1)
    times = np.linspace(0, 1, len(values))
    grids = [2**power for power in range(1, (len(values) - 1).bit_length())]

    def boxes(grid: int) -> float:
        edges = np.linspace(0, 1, grid + 1)
        ends = np.interp(edges, times, heights)
        low, high = np.minimum(ends[:-1], ends[1:]), np.maximum(ends[:-1], ends[1:])
        columns = np.minimum((times * grid).astype(int), grid - 1)
        np.minimum.at(low, columns, heights)
        np.maximum.at(high, columns, heights)
        return float(np.maximum((high - low) * grid, 1).sum())

    return float(np.polyfit(np.log(grids), np.log([boxes(grid) for grid in grids]), 1)[0])
