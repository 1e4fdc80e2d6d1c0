"""Bayesian optimisation: expected improvement under a Gaussian process, on the bayesian-optimization library."""

import warnings
from collections.abc import Iterator

import numpy as np
from bayes_opt.acquisition import ExpectedImprovement
from scipy.stats import norm, rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

from yolotune.domain.record import Config
from yolotune.domain.space import Choice, Space
from yolotune.search.samplers.priors import SPREAD, Points, around
from yolotune.search.samplers.protocol import Evidence

_CANDIDATES = 200
_MOST_OBSERVATIONS = 200
"""Fitting is cubic in this."""


class GaussianProcess:
    def propose(self, space: Space, evidence: Evidence, rng: np.random.Generator) -> Iterator[Config]:
        scored = sorted(evidence.scored, key=lambda pair: -pair[1])
        # Ranks, because a few collapsed trainings would otherwise set the scale.
        values = norm.ppf((rankdata([score for _, score in scored]) - 0.5) / len(scored))
        kept = np.unique(np.linspace(0, len(scored) - 1, _MOST_OBSERVATIONS).astype(int))
        points, values = _features(space, [scored[index][0] for index in kept]), values[kept]
        model = _fit(points, values)
        if evidence.pending:  # believed to score as predicted, which leaves nothing to learn beside them
            pending = _features(space, evidence.pending)
            points, values = np.vstack([points, pending]), np.append(values, model.predict(pending))
            model = GaussianProcessRegressor(model.kernel_, optimizer=None).fit(points, values)

        candidates = _candidates(space, [config for config, _ in scored[:3]], rng)
        mean, deviation = model.predict(_features(space, candidates), return_std=True)
        noise = model.kernel_.k2.noise_level
        acquisition = ExpectedImprovement(xi=0.0)
        acquisition.y_max = model.predict(points).max()
        gain = acquisition.base_acq(mean, np.sqrt(np.maximum(deviation**2 - noise, 1e-9)))
        return (candidates[index] for index in np.argsort(-gain, kind="stable"))


def _fit(points: Points, values: Points) -> GaussianProcessRegressor:
    kernel = Matern(1.0, (0.1, 5.0), nu=2.5) + WhiteKernel(0.1, (1e-3, 1.0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a fit that ends on a bound is what the bounds are for
        return GaussianProcessRegressor(kernel).fit(points, values)


def _candidates(space: Space, best: list[Config], rng: np.random.Generator) -> list[Config]:
    """In many dimensions the model is most unsure, and so most tempted, in corners where training fails."""
    points = [around(space, best, _CANDIDATES, spread, rng) for spread in (SPREAD / 3, SPREAD)]
    points.append(around(space, space.priors or [{}], _CANDIDATES, SPREAD, rng))
    return [space.decode(point) for point in np.vstack(points).tolist()]


def _features(space: Space, configs: list[Config]) -> Points:
    """Choices are one-hot, since they have no order; a setting that is switched off sits mid-range."""
    columns = []
    for units, dimension in zip(np.array([space.encode(c) for c in configs]).T, space.dimensions.values(), strict=True):
        if isinstance(dimension, Choice):
            columns += [0.5 * (units == dimension.to_unit(choice)) for choice in dimension.choices]
        else:
            columns.append(np.nan_to_num(units, nan=0.5))
    return np.column_stack(columns)
