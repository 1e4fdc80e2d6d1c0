"""What the confirmation takes of a budget, and what that leaves for the search."""

import math

from yolotune.domain.duration import duration
from yolotune.domain.errors import InputError
from yolotune.domain.history import History
from yolotune.domain.job import Job, read_duration
from yolotune.domain.trial import BASELINE, CONFIRM

_MARGIN = 1.15
"""On every estimate of time: settings differ in speed, and workers wait for one another."""


def confirm_seeds(job: Job, trainings: float) -> int:
    return job.confirm_seeds or (3 if trainings >= 15 else 2 if trainings >= 8 else 1)


def check_budget(job: Job, trainings: float) -> None:
    seeds, dearest = confirm_seeds(job, trainings), job.dearest_epoch
    repeats = seeds * (1 + dearest)
    if trainings < repeats + dearest:
        fewer = ", or lower confirm_seeds" if seeds > 1 else ""
        raise InputError(
            f"budget: {trainings:g} full trainings is too few. Confirming the result takes {repeats:g}, and the "
            f"search needs at least {dearest:g}. Use budget={math.ceil(repeats + dearest)} or more{fewer}."
        )


def trainings_within(job: Job, seconds: float, training_seconds: float, workers: int) -> float:
    """What a wall-time budget buys, when `seconds` of it remain."""
    seeds = confirm_seeds(job, seconds * workers / (training_seconds * _MARGIN))
    reserve = _confirmation_seconds(2 * seeds, training_seconds, workers) + _closing_seconds(
        training_seconds / job.epochs
    )
    one_training = training_seconds * _MARGIN
    if seconds < reserve + one_training:
        assert job.wall_seconds
        least = job.wall_seconds - seconds + reserve + one_training
        raise InputError(
            f"budget: {job.budget} is too short. One full training takes about {duration(training_seconds)} "
            f"here, and the least that a job needs is a search and its confirmation. "
            f"Use budget={math.ceil(least / 60)}m or more, or fewer epochs."
        )
    return seeds + (seeds + (seconds - reserve) * workers / one_training) * job.dearest_epoch


def search_allowance(history: History, workers: int) -> float:
    """The epochs that the search may spend in all, at the dearest. Under wall time it follows the speed so far."""
    plan, epochs, dearest = history.plan, history.setup.epochs, history.job.dearest_epoch
    assert plan
    if not isinstance(plan.budget, str):
        repeats = history.committed[BASELINE] + history.committed[CONFIRM]
        reserve = (_repeats_to_start(history) + plan.confirm_seeds * (dearest - 1)) * epochs
        return (plan.epochs - repeats - reserve) / dearest
    affordable = max(search_seconds_left(history, workers), 0) * workers / (training_seconds(history) * _MARGIN)
    return sum(trial.spent * trial.epoch_cost for trial in history.tried) / dearest + affordable * epochs


def search_seconds_left(history: History, workers: int) -> float:
    """Until a wall-time budget has only the confirmation's reserve left."""
    if wall_seconds(history) is None:
        return math.inf
    pace = training_seconds(history)
    if leader := history.leader():  # the winner's settings may train more slowly than the average
        pace = max(pace, leader.seconds / leader.epochs * history.setup.epochs)
    repeats = _repeats_to_start(history) + sum(trial.is_repeat for trial in history.pending.values())
    return seconds_left(history) - _confirmation_seconds(repeats, pace, workers)


def seconds_left(history: History) -> float:
    """Until a wall-time budget has only the time to score the repeats and write the results."""
    if (wall := wall_seconds(history)) is None:
        return math.inf
    return wall - history.seconds - _closing_seconds(training_seconds(history) / history.setup.epochs)


def wall_seconds(history: History) -> float | None:
    assert history.plan
    return read_duration(history.plan.budget) if isinstance(history.plan.budget, str) else None


def training_seconds(history: History) -> float:
    """One full training on one worker. The timed epoch counts as one more among those that the job has run."""
    assert history.plan and history.plan.training_seconds
    epochs = history.setup.epochs
    unlike = [trial for trial in history.proxies if trial.fidelity.imgsz or trial.fidelity.data]
    seconds = history.worker_seconds - sum(trial.seconds for trial in unlike) + history.plan.training_seconds / epochs
    return seconds / (history.spent - sum(trial.spent for trial in unlike) + 1) * epochs


def _repeats_to_start(history: History) -> int:
    assert history.plan
    return 2 * history.plan.confirm_seeds - len(history.by_stage[BASELINE])


def _confirmation_seconds(repeats: int, training_seconds: float, workers: int) -> float:
    return math.ceil(repeats / workers) * training_seconds * _MARGIN


def _closing_seconds(epoch_seconds: float) -> float:
    """The last epoch of a repeat that is given up, about as much again for scoring, and the result files."""
    return 3 * epoch_seconds + 5
