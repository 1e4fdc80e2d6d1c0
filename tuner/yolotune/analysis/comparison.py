"""The gain of the tuned settings over the baseline, and how sure it is."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from yolotune.domain.measurements import Evaluation


def gain_interval(baseline: Sequence[Evaluation], tuned: Sequence[Evaluation]) -> tuple[float, float] | None:
    """A 95% interval that covers both the seeds and the choice of pictures.

    The pictures' variance comes from a paired bootstrap. Resampling two or three seeds as well would understate theirs,
    so it enters as in Welch's test, whose degrees of freedom widen the interval to match how few they are.
    """
    if min(len(baseline), len(tuned)) < 2:
        return None
    sides = [np.array([evaluation.objective for evaluation in side]) for side in (baseline, tuned)]
    resampled = [np.mean([evaluation.resamples for evaluation in side], axis=0) for side in (baseline, tuned)]
    differences = resampled[1] - resampled[0]
    parts = [(side.var(ddof=1) / len(side), len(side) - 1) for side in sides]
    seeds = sum(variance for variance, _ in parts)
    pictures = differences.var(ddof=1)
    # Seeds that happen to agree must not lend the interval the bootstrap's many degrees of freedom.
    freedom = sum(count for _, count in parts)
    if seeds > 0:
        welch = (seeds + pictures) ** 2 / sum(variance**2 / count for variance, count in parts)
        freedom = min(welch, 2 * freedom)
    gain = sides[1].mean() - sides[0].mean()
    half_width = stdtrit(freedom, 0.975) * np.sqrt(seeds + pictures)
    return float(gain - half_width), float(gain + half_width)
