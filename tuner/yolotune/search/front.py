"""The trade-off between the objective and a measure such as latency."""

import math
from collections.abc import Callable
from itertools import pairwise

from yolotune.domain.trial import Trial
from yolotune.domain.variant import Measure


def front(ranked: list[Trial], measure: Measure) -> list[Trial]:
    """Of trials in order of score, those that are cheaper than every better one."""
    kept: list[Trial] = []
    for trial in ranked:
        if not kept or trial.measures[measure] < kept[-1].measures[measure]:
            kept.append(trial)
    return kept


def by_fronts(ranked: list[Trial], measure: Measure, score: Callable[[Trial], float]) -> list[Trial]:
    """One front after another, each with its two ends first, then those that stand out most above a cheaper one."""
    ordered: list[Trial] = []
    while ranked:
        layer = front(ranked, measure)
        steps = [score(trial) - score(cheaper) for trial, cheaper in pairwise(layer[1:])]
        worth = dict(zip((trial.number for trial in layer), [math.inf, *steps, math.inf], strict=False))
        ordered += sorted(layer, key=lambda trial: -worth[trial.number])
        ranked = [trial for trial in ranked if trial.number not in worth]
    return ordered
