"""Whether short runs rank trials as long ones do."""

from dataclasses import dataclass

import numpy as np
import scipy

from yolotune.analysis.rungs import compared, reached
from yolotune.domain.history import History
from yolotune.domain.trial import Trial

FEWEST = 5
_MOST_EPOCHS = 40


@dataclass(frozen=True)
class Correlation:
    """Spearman's, with the 95% interval of Bonett and Wright (2000)."""

    epoch: int
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Agreement:
    epoch: int
    """The longest that enough trials were trained."""
    trials: list[Trial]
    earlier: list[Correlation]
    """Less the epochs at which all trials tie."""


def rank_agreement(history: History) -> Agreement | None:
    targets = {trial.target for trial in compared(history)}
    long = max((epoch for epoch in targets if len(reached(history, epoch)) >= FEWEST), default=1)
    trials = reached(history, long)
    epochs = {*np.linspace(1, long, _MOST_EPOCHS).round().astype(int).tolist(), *targets}
    found = [_correlation(trials, epoch, long) for epoch in sorted(epochs) if epoch < long]
    earlier = [correlation for correlation in found if correlation]
    return Agreement(long, trials, earlier) if earlier else None


def _correlation(trials: list[Trial], epoch: int, long: int) -> Correlation | None:
    early, late = ([trial.score_at(at) for trial in trials] for at in (epoch, long))
    if len(set(early)) == 1 or len(set(late)) == 1:
        return None
    value = float(scipy.stats.spearmanr(early, late).statistic)
    # A perfect order of few trials is no certainty: count it as half a swap short of perfect.
    most = 1 - 6 / (len(trials) ** 3 - len(trials))
    centre, half_width = np.arctanh(np.clip(value, -most, most)), 1.96 * np.sqrt((1 + value**2 / 2) / (len(trials) - 3))
    low, high = np.tanh([centre - half_width, centre + half_width]).tolist()
    return Correlation(epoch, value, min(low, value), max(high, value))
