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
from yolotune.search.recipes import method_in, method_of, tailored
from yolotune.search.recipes.brief import Brief
from yolotune.search.stages import Decision

_SLACK = 1e-6
"""In epochs, for the rounding of sums of costs."""


@dataclass(frozen=True)
class Work:
    trial: Trial
    score: bool = False
    """Score the finished trial's weights, rather than train it."""


def make_plan(
    job: Job, pretrained: bool, trainings: float, training_seconds: float | None = None, history: History | None = None
) -> Plan:
    """With a history, only the job's budget and its confirm_seeds count."""
    job = (
        history.job.model_copy(update=job.model_dump(include={"budget", "confirm_seeds"})) if history else tailored(job)
    )
    seeds, epochs = budget.confirm_seeds(job, trainings), _whole(trainings * job.epochs)
    allowance = _whole((epochs - seeds * job.epochs) / job.dearest_epoch) - seeds * job.epochs
    earlier = history.plan.allowances if history and history.plan else []
    confirmed = math.ceil(history.committed[CONFIRM] / job.dearest_epoch) if history else 0
    allowances = [*earlier, allowance - confirmed]
    method = method_of(job, Brief.of(job, pretrained, allowance, allowances, history))
    rows = [row for stage in method.stages for row in stage.plan()]
    rows += [PlanRow(stage=stage, trials=seeds, start=0, stop=job.epochs) for stage in (BASELINE, CONFIRM)]
    rows = [
        row if row.stage == BASELINE else row.model_copy(update={"epoch_cost": row.epoch_cost * job.dearest_epoch})
        for row in rows
    ]
    return Plan(
        budget=job.budget,
        epochs=epochs,
        confirm_seeds=seeds,
        rows=rows,
        training_seconds=training_seconds,
        allowances=allowances,
        notes=method.notes,
    )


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
    if unfinished := [trial.number for trial in history.tried if trial.state in ("paused", "waiting")]:
        return TrialsCut(trials=unfinished)
    if (winner := method_in(history).winner(history) or history.leader() or _best_proxy(history)) is None:
        raise all_failed(history)
    return SearchEnded(winner=winner.number)


def _best_proxy(history: History) -> Trial | None:
    """For a job whose time ran out, or whose full trainings all failed."""
    scored = (t for t in history.proxies if t.curve and not t.has_failed and history.is_within_limits(t.config))
    failed = [trial.config for trial in history.searched if trial.has_failed]
    own = (trial for trial in scored if not trial.fidelity.data)
    return max(own, key=lambda t: (t.config not in failed, t.has_finished, t.best), default=None)


def _ask_stages(history: History, workers: int) -> Decision | None:
    allowance = budget.search_allowance(history, workers)
    stages = method_in(history, _whole(allowance)).stages
    # Of every stage so far: one that the recipe no longer has, as it is now sized, has still spent its epochs.
    committed = {name: epochs / history.job.dearest_epoch for name, epochs in history.committed.items()}
    left = allowance - sum(epochs for name, epochs in committed.items() if name not in (BASELINE, CONFIRM)) + _SLACK
    busy = {trial.stage for trial in history.pending.values()}
    for stage in stages:
        if decision := stage.decide(history, left):
            return decision
        if stage.name in busy:
            # A repeat is needed anyway, whereas the next stage would choose better for knowing how this one ends.
            if repeat := next_repeat(history, "baseline"):
                return repeat
            left -= max(0, sum(row.epochs * row.epoch_cost for row in stage.plan()) - committed.get(stage.name, 0))
    return None


def _whole(epochs: float) -> int:
    return math.floor(epochs + _SLACK)
