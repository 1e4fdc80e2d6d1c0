"""Analysis of variance of a factorial experiment, by statsmodels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Term = tuple[int, ...]
"""The places of the factors in a main effect or an interaction."""

_MOST_TERMS = 130
"""Every interaction of seven factors. Beyond that, the highest orders count as error."""


@dataclass(frozen=True)
class Source:
    term: Term
    squares: float
    freedom: int
    f: float
    p: float


@dataclass(frozen=True)
class Anova:
    sources: list[Source]
    error_squares: float
    error_freedom: int
    pooled: bool
    """Whether the error also holds interactions, and not only the differences between replicates."""


def anova(scores: Mapping[tuple[int, ...], Sequence[float]]) -> Anova | None:
    """Of each cell's scores, by its levels. None if nothing is left to estimate the error from.

    Sums of squares are of type II, so that a missing run does not make them depend on the order of the factors. Of
    terms that cannot be told apart, the first of the lowest order stands for all.
    """
    cells = np.array([cell for cell, values in scores.items() for _ in values])
    observed = np.array([value for values in scores.values() for value in values])
    if len(observed) < 3:
        return None
    for order in range(cells.shape[1], 0, -1):
        terms, basis = _estimable(cells, order)
        if len(terms) <= _MOST_TERMS and basis.shape[1] < len(observed):
            break
    else:
        return None
    if not terms or np.allclose(basis @ (basis.T @ observed), observed, rtol=0, atol=1e-9):
        return None
    from pandas import DataFrame  # these take over a second to import, which only this report needs
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    names = {term: ":".join(f"C(f{place}, Sum)" for place in term) for term in terms}
    data = {f"f{place}": levels for place, levels in enumerate(cells.T)} | {"score": observed}
    table = anova_lm(ols(f"score ~ {' + '.join(names.values())}", DataFrame(data)).fit(), typ=2)
    rows = {term: table.loc[name] for term, name in names.items()}
    sources = [Source(term, row["sum_sq"], round(row["df"]), row["F"], row["PR(>F)"]) for term, row in rows.items()]
    error = table.loc["Residual"]
    return Anova(sources, error["sum_sq"], round(error["df"]), pooled=basis.shape[1] < len(scores))


def _estimable(cells: NDArray[np.int_], order: int) -> tuple[list[Term], NDArray[np.float64]]:
    """The terms up to that order that these runs tell from the earlier ones, and a basis of all that they fit."""
    dummies = [levels[:, None] == np.unique(levels)[1:] for levels in cells.T]
    terms: list[Term] = []
    basis = np.full((len(cells), 1), len(cells) ** -0.5)
    for size in range(1, order + 1):
        for term in combinations(range(cells.shape[1]), size):
            if len(terms) > _MOST_TERMS or (size > 1 and not set(combinations(term, size - 1)) <= set(terms)):
                continue
            columns = np.ones((len(cells), 1))
            for place in term:
                columns = (columns[:, :, None] * dummies[place][:, None, :]).reshape(len(cells), -1)
            rest = columns - basis @ (basis.T @ columns)
            if columns.shape[1] and np.linalg.matrix_rank(rest, tol=1e-8) == columns.shape[1]:
                terms.append(term)
                basis = np.hstack([basis, np.linalg.qr(rest).Q])
    return terms, basis
