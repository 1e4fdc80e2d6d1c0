"""Runs a job's own scheduler against made-up or recorded curves, under a simulated clock."""

import heapq
from collections.abc import Callable
from typing import Protocol

from yolotune.domain.events import Event, SegmentFinished, TrialScored
from yolotune.domain.history import History
from yolotune.domain.measurements import Epoch, Evaluation, Outcome
from yolotune.domain.trial import Trial
from yolotune.search.health import check_health
from yolotune.search.scheduler import next_work


class World(Protocol):
    def epoch(self, trial: Trial, number: int) -> Epoch | None:
        """None if training diverges there."""

    def evaluate(self, trial: Trial) -> Evaluation: ...


def simulate(history: History, world: World, workers: int = 1, observe: Callable[[Event], None] | None = None) -> None:
    """Takes a planned history to the end of its job."""
    running: list[tuple[float, int, SegmentFinished | TrialScored]] = []

    def record(event: Event, now: float = 0.0) -> None:
        history.apply(event, now)
        if observe:
            observe(event)

    while True:
        while len(running) < workers and (work := next_work(history, record, workers, [n for _, n, _ in running])):
            number = work.trial.number
            if work.score:
                scored = TrialScored(trial=number, evaluation=world.evaluate(work.trial))
                heapq.heappush(running, (history.seconds, number, scored))
            else:
                finished = _train(work.trial, work.trial.fidelity.schedule or history.setup.epochs, world)
                heapq.heappush(running, (history.seconds + finished.seconds, number, finished))
        if not running:
            return
        now, _, event = heapq.heappop(running)
        record(event, now)
        check_health(history)


def _train(trial: Trial, full: int, world: World) -> SegmentFinished:
    epochs = []
    outcome: Outcome = "completed" if trial.target == full else "paused"
    for number in range(trial.epochs + 1, trial.target + 1):
        if (epoch := world.epoch(trial, number)) is None:
            outcome = "diverged"
            break
        epochs.append(epoch)
    return SegmentFinished(trial=trial.number, outcome=outcome, epochs=epochs, seconds=sum(e.seconds for e in epochs))
