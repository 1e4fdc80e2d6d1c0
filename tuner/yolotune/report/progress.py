"""How far a job has come."""

from collections import Counter
from statistics import fmean

from yolotune.domain.history import History
from yolotune.domain.status import Progress, RunningTrial
from yolotune.domain.trial import BASELINE
from yolotune.search.budget import wall_seconds
from yolotune.search.confirmation import completed


def progress_of(history: History, running: list[RunningTrial], workers: int | None = None) -> Progress:
    plan, setup = history.plan, history.setup
    assert plan and history.placement
    under_way = [(history.trials[trial.trial], trial.epoch) for trial in running]
    spent = round(history.cost + sum((epoch - trial.epochs) * trial.epoch_cost for trial, epoch in under_way))
    planned = spent if history.succeeded else max(spent, round(sum(r.epochs * r.epoch_cost for r in plan.rows)))
    comparable = {trial.number for trial, _ in under_way if not (trial.is_repeat or trial.is_proxy)}
    scores = [(t.best, t.trial) for t in running if t.best is not None and t.trial in comparable]
    if (leader := history.leader()) and leader.best is not None:
        scores.append((leader.best, leader.number))
    best, best_trial = max(scores, default=(None, None))
    baseline = [trial.best for trial in completed(history, BASELINE) if trial.best is not None]
    return Progress(
        plan=plan,
        objective=setup.objective.name,
        full_epochs=setup.epochs,
        spent_epochs=spent,
        planned_epochs=planned,
        seconds=history.seconds,
        seconds_left=_seconds_left(history, planned - spent, workers or history.placement.workers),
        worker_seconds=history.worker_seconds,
        gpu_seconds=history.gpu_seconds,
        trials=Counter(trial.state for trial in history.tried),
        running=running,
        best=best,
        best_trial=best_trial,
        baseline=fmean(baseline) if baseline else None,
        notes=[*plan.notes, *setup.notes, *map(str, setup.dataset.warnings)],
    )


def _seconds_left(history: History, epochs: int, workers: int) -> float | None:
    assert history.plan
    if (wall := wall_seconds(history)) and not history.winner:
        return max(0.0, wall - history.seconds)
    if history.spent:
        return epochs * history.worker_seconds / history.cost / workers
    if history.plan.training_seconds:
        return epochs * history.plan.training_seconds / history.setup.epochs / workers
    return None
