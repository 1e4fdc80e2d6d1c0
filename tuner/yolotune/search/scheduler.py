"""Decides what a free worker does next. The same code runs on Ray and under the simulator's clock."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

from yolotune.domain.events import Event, SearchEnded, SegmentStarted, TrialsCut
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.plan import Plan, PlanRow
from yolotune.domain.trial import BASELINE, CONFIRM, Trial
from yolotune.search import budget
from yolotune.search.confirmation import completed, next_repeat
from yolotune.search.health import all_failed
from yolotune.search.recipes import stages_of
from yolotune.search.recipes.brief import Brief
from yolotune.search.stages import Decision


@dataclass(frozen=True)
class Work:
    trial: Trial
    score: bool = False
    """Score the finished trial's weights, rather than train it."""


def make_plan(job: Job, pretrained: bool, trainings: float, training_seconds: float | None = None) -> Plan:
    seeds, epochs = budget.confirm_seeds(job, trainings), _whole(trainings * job.epochs)
    allowance = _whole((epochs - seeds * job.epochs) / job.dearest_epoch) - seeds * job.epochs
    rows = [row for stage in stages_of(job, Brief.of(job, pretrained, allowance)) for row in stage.plan()]
    rows += [PlanRow(stage=stage, trials=seeds, start=0, stop=job.epochs) for stage in (BASELINE, CONFIRM)]
    rows = [row if row.stage == BASELINE else row.model_copy(update={"epoch_cost": job.dearest_epoch}) for row in rows]
    return Plan(budget=job.budget, epochs=epochs, confirm_seeds=seeds, rows=rows, training_seconds=training_seconds)


def next_work(
    history: History, record: Callable[[Event], None], workers: int, scoring: Collection[int] = ()
) -> Work | None:
    """Records the decisions that lead to it; `record` applies each to the history.

    None means wait for what is running or, if nothing is, that the job is done.
    """
    while True:
        for trial in history.pending.values():
            if trial.state == "waiting" and not must_yield(history, trial, workers):
                record(SegmentStarted(trial=trial.number))
                return Work(trial)
        if (decision := _confirm(history) if history.winner else _search(history, workers)) is None:
            break
        record(decision)
    if history.pending:  # the test split stays unseen until validation has had its say
        return None
    for trial in completed(history, "baseline") + completed(history, "tuned"):
        if trial.evaluation is None and trial.number not in scoring:
            return Work(trial, score=True)
    return None


def must_yield(history: History, trial: Trial, workers: int) -> bool:
    """Whether a wall-time budget has no more room for this trial."""
    return _is_out_of_time(history) if trial.is_repeat else budget.search_seconds_left(history, workers) <= 0


def _is_out_of_time(history: History) -> bool:
    """Repeats that outlast their reserve are given up, once there is one of each side to conclude from."""
    return budget.seconds_left(history) <= 0 and bool(completed(history, "tuned") and completed(history, "baseline"))


def _confirm(history: History) -> Decision | None:
    if not _is_out_of_time(history):
        return next_repeat(history, "tuned") or next_repeat(history, "baseline")
    stopped = [trial.number for trial in history.pending.values() if trial.state == "waiting"]
    return TrialsCut(trials=stopped) if stopped else None


def _search(history: History, workers: int) -> Event | None:
    if not history.by_stage[BASELINE]:  # first, so that the user has something to compare with
        return next_repeat(history, "baseline")
    if budget.search_seconds_left(history, workers) > 0 and (decision := _ask_stages(history, workers)):
        return decision
    if any(trial.state == "running" and not trial.is_repeat for trial in history.pending.values()):
        return next_repeat(history, "baseline")
    if unfinished := [trial.number for trial in history.searched if trial.state in ("paused", "waiting")]:
        return TrialsCut(trials=unfinished)
    if (winner := history.leader()) is None:
        raise all_failed(history)
    return SearchEnded(winner=winner.number)


def _ask_stages(history: History, workers: int) -> Decision | None:
    allowance = budget.search_allowance(history, workers)
    stages = stages_of(history.job, Brief.of(history.job, history.setup.pretrained, _whole(allowance)))
    committed = {stage.name: history.committed[stage.name] / history.job.dearest_epoch for stage in stages}
    left = _whole(allowance - sum(committed.values()))
    busy = {trial.stage for trial in history.pending.values()}
    for stage in stages:
        if decision := stage.decide(history, left):
            return decision
        if stage.name in busy:
            # A repeat is needed anyway, whereas the next stage would choose better for knowing how this one ends.
            if repeat := next_repeat(history, "baseline"):
                return repeat
            left -= max(0, sum(row.epochs for row in stage.plan()) - _whole(committed[stage.name]))
    return None


def _whole(epochs: float) -> int:
    return math.floor(epochs + 1e-9)
