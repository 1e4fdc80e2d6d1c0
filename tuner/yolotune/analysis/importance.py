"""Which settings mattered: permutation importance (Breiman 2001, "Random Forests"), on trials held out of the fit.

A forest finds some order even in noise, so nothing is claimed unless it predicts trials that it has not seen.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # loads its slow stats module on first use
from numpy.typing import ArrayLike

FEWEST = 20
_MOST = 1000
_FOLDS = 5
_SHUFFLES = 5


@dataclass(frozen=True)
class Importance:
    shares: list[float]
    """For each dimension, of the error that shuffling them adds in all."""
    margins: list[float]
    """Two standard errors of each share."""
    skill: float
    """The rank correlation of the held-out predictions with the scores."""


def importance(points: ArrayLike, scores: ArrayLike) -> Importance | None:
    """None if these trials cannot tell. `points` are in the unit cube, with NaN where a setting did not apply."""
    x, y = np.array(points, dtype=float), scipy.stats.rankdata(scores)  # or a few disasters would decide it
    if len(y) < FEWEST or np.ptp(y) == 0:
        return None
    from sklearn.ensemble import ExtraTreesRegressor  # a second to import, which most small jobs need not pay

    random = np.random.default_rng(0)
    x = np.where(np.isnan(x), random.random(x.shape), x)  # a constant would stand in for the setting's condition
    chosen = random.permutation(len(y))[:_MOST]
    x, y, dimensions = x[chosen], y[chosen], x.shape[1]
    predicted, added = np.empty(len(y)), np.empty((dimensions, len(y)))
    for held in np.array_split(np.arange(len(y)), _FOLDS):
        forest = ExtraTreesRegressor(40, min_samples_leaf=2, random_state=0)
        forest.fit(np.delete(x, held, axis=0), np.delete(y, held))
        predicted[held] = forest.predict(x[held])
        shuffled = np.tile(x[held], (dimensions, _SHUFFLES, 1, 1))
        for dimension in range(dimensions):
            shuffled[dimension, ..., dimension] = random.choice(x[:, dimension], (_SHUFFLES, len(held)))
        guesses = forest.predict(shuffled.reshape(-1, dimensions)).reshape(dimensions, _SHUFFLES, -1)
        added[:, held] = ((guesses - y[held]) ** 2).mean(axis=1) - (predicted[held] - y[held]) ** 2
    skill, effects = float(scipy.stats.spearmanr(predicted, y).statistic), added.mean(axis=1).clip(min=0)
    chance = np.sqrt(2 / (len(y) - 1))  # twice the usual variance, as each pair of trials predicts one another
    if not skill > 2 * chance or not effects.any():
        return None
    margins = 2 * added.std(axis=1, ddof=1) / np.sqrt(len(y))
    return Importance((effects / effects.sum()).tolist(), (margins / effects.sum()).tolist(), skill)
