"""Who survives a rung."""

import math
from collections.abc import Iterable

from yolotune.domain.trial import Trial
from yolotune.domain.variant import Measure
from yolotune.search.front import by_fronts

ZERO = 1e-3
"""Scores below this are a model that finds nothing yet, and say nothing about which will learn."""


def level(trial: Trial, epoch: int) -> float:
    score = trial.score_at(epoch)
    return 0.0 if abs(score) < ZERO else score


def standings(trials: Iterable[Trial], epoch: int, pareto: Measure | None = None) -> list[Trial]:
    """Those that reached the rung, best first. Validation loss orders ties, in case not all can be paid for."""

    def order(trial: Trial) -> tuple[float, float]:
        loss = trial.curve[min(epoch, trial.epochs) - 1].val_loss
        return -level(trial, epoch), math.inf if loss is None else loss

    ranked = sorted((trial for trial in trials if trial.has_reached(epoch)), key=order)
    return by_fronts(ranked, pareto, lambda trial: level(trial, epoch)) if pareto else ranked


def split(ranked: list[Trial], epoch: int, places: int) -> tuple[list[Trial], list[Trial]]:
    """The survivors and the rest.

    Beside the places, everyone tied with the last of them survives. So does a trial that an early tie took past the
    rung, if it has overtaken them since.
    """
    if places >= len(ranked):
        return ranked, []
    last = level(ranked[places - 1], epoch)
    tied = next((place for place in range(places, len(ranked)) if level(ranked[place], epoch) != last), len(ranked))
    late = {t.number for t in ranked[tied:] if t.epochs > epoch and level(t, t.epochs) > last}
    return ranked[:tied] + [t for t in ranked if t.number in late], [t for t in ranked[tied:] if t.number not in late]
