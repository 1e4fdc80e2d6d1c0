"""Bayesian optimisation: the bayesian-optimization library's expected improvement, under a Gaussian process.

The kernel is mostly additive (Duvenaud et al. 2011, "Additive Gaussian Processes"), so that every trial teaches it
about every setting. Nothing in it is fitted, which keeps a proposal to milliseconds. Priors weight the
improvement, and fade as trials arrive (Hvarfner et al. 2022, "piBO").
"""

from collections.abc import Callable, Iterator

import numpy as np
from bayes_opt.acquisition import ExpectedImprovement
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from yolotune.domain.record import Config
from yolotune.domain.space import Choice, Space
from yolotune.search.samplers.cube import SPREAD, Points, around, encode, is_ordered, settle
from yolotune.search.samplers.protocol import Evidence

_ADDITIVE, _JOINT, _NOISE = 5.0, 1.5, 0.3
"""Variances: of the settings' separate effects, of what they do together, and of a trial's luck."""
_BUMPS = 9
"""A setting's effect is a sum of this many bell curves along its range."""
_REACH = 0.18
"""The joint effect's length scale, as a share of the cube's diagonal."""
_CANDIDATES = 50
_MOST_OBSERVATIONS = 200
"""The cost is cubic in this."""


class GaussianProcess:
    def propose(self, space: Space, evidence: Evidence, rng: np.random.Generator) -> Iterator[Config]:
        configs, values = _observations(evidence)
        seen, priors = encode(space, configs), encode(space, space.priors)
        expected_gain = _fit(space, seen, values, encode(space, evidence.pending[-_MOST_OBSERVATIONS:]))

        def worth(points: Points) -> Points:
            settled = settle(space, points)
            return expected_gain(settled) * np.exp(_fading(len(evidence.scored)) * _log_prior(space, settled, priors))

        uniform = rng.random((_CANDIDATES, len(space.dimensions)))
        points = np.vstack(
            [uniform, *(around(space, c, 2 * _CANDIDATES, SPREAD, rng) for c in (seen[:5], priors) if len(c))]
        )
        worths = worth(points)
        closer = around(space, points[np.argsort(-worths)[:4]], _CANDIDATES, 0.75 * SPREAD, rng)
        points, worths = np.vstack([points, closer]), np.append(worths, worth(closer))
        return (space.decode(points[index].tolist()) for index in np.argsort(-worths, kind="stable"))


def _fading(trials: int) -> float:
    """The power to which the priors' density is raised."""
    return 1 / trials


def _observations(evidence: Evidence) -> tuple[list[Config], Points]:
    """Best first. Ranks, so that collapsed trainings do not set the scale, stretched so that the top counts most."""
    scores = np.array([score for _, score in evidence.scored])
    values = -np.log((rankdata(-scores) - 0.5) / len(scores))
    order, half = np.argsort(-values, kind="stable"), _MOST_OBSERVATIONS // 2
    if len(order) > _MOST_OBSERVATIONS:
        order = np.append(order[:half], order[np.linspace(half, len(order) - 1, half).astype(int)])
    return [evidence.scored[index][0] for index in order], (values[order] - values.mean()) / (values.std() or 1)


def _fit(space: Space, seen: Points, values: Points, pending: Points) -> Callable[[Points], Points]:
    """A pending trial is believed to score as predicted, which leaves nothing to learn beside it."""
    known = _features(space, np.vstack([seen, pending]))
    covariance = _kernel(known, known)
    root = cholesky(covariance + _NOISE * np.eye(len(covariance)), lower=True, check_finite=False)
    scored = len(values)
    whitened = solve_triangular(root[:scored, :scored], values, lower=True, check_finite=False)

    def predict(between: Points) -> tuple[Points, Points]:
        explained = solve_triangular(root, between, lower=True, check_finite=False)
        return whitened @ explained[:scored], np.sqrt(np.maximum(_ADDITIVE + _JOINT - (explained**2).sum(0), 1e-9))

    improvement = ExpectedImprovement(xi=0.0)
    improvement.y_max = predict(covariance)[0].max()
    return lambda points: improvement.base_acq(*predict(_kernel(known, _features(space, points))))


def _features(space: Space, points: Points) -> tuple[Points, Points]:
    """For the additive and for the joint kernel. A setting that is switched off sits mid-range."""
    points = np.nan_to_num(points, nan=0.5)
    dimensions = list(space.dimensions.values())
    ordered = points[:, [is_ordered(dimension) for dimension in dimensions]]
    bumps = np.exp(-((ordered[:, :, None] * (_BUMPS - 1) - np.arange(_BUMPS)) ** 2) / 2)
    bumps /= np.sqrt((bumps**2).sum(axis=2, keepdims=True))
    one_hot = [
        np.eye(len(dimension.choices))[(units * len(dimension.choices)).astype(int)]
        for units, dimension in zip(points.T, dimensions, strict=True)
        if isinstance(dimension, Choice) and not is_ordered(dimension)
    ]
    scale = np.sqrt(len(dimensions))
    additive = np.hstack([bumps.reshape(len(points), -1), *one_hot]) / scale
    return additive, np.hstack([ordered, *(0.5 * columns for columns in one_hot)]) / (_REACH * scale)


def _kernel(first: tuple[Points, Points], second: tuple[Points, Points]) -> Points:
    distance = np.sqrt(5) * cdist(first[1], second[1])
    matern: Points = (1 + distance + distance**2 / 3) * np.exp(-distance)
    return _ADDITIVE * first[0] @ second[0].T + _JOINT * matern


def _log_prior(space: Space, points: Points, priors: Points) -> Points:
    """Of a bell curve about the nearest prior, up to a constant."""
    if not len(priors):
        return np.zeros(len(points))
    gaps = points[:, None] - priors
    unordered = [not is_ordered(dimension) for dimension in space.dimensions.values()]
    gaps = np.where(unordered, 2 * SPREAD * np.sign(gaps), gaps)
    return np.asarray(-np.nansum(gaps**2, axis=2).min(axis=1) / (2 * SPREAD**2))
