"""Hands the scheduler's work to free workers, records what comes back, and keeps within the job's share."""

import time
from collections.abc import Callable
from typing import Any

import ray

from yolotune.domain.errors import JobError
from yolotune.domain.events import Event, SegmentFinished, SegmentLost, TrialsCut
from yolotune.domain.history import History
from yolotune.domain.launch import Control
from yolotune.domain.status import RunningTrial
from yolotune.engine.mailbox import Position
from yolotune.engine.session import Session, log
from yolotune.engine.worker import Fault, Order, Reply
from yolotune.report.verdict import best_repeat
from yolotune.search.health import check_health
from yolotune.search.scheduler import must_yield, next_work

POLL_SECONDS = 0.5
_TRIES = 4
_STALL_SECONDS = 30.0
"""With work handed out and none begun for this long, the job is waiting for the cluster."""


class Dispatcher:
    def __init__(self, session: Session, history: History, mailbox: Any, capacity: Callable[[], int]) -> None:
        self._session, self._history, self._mailbox, self._measure_capacity = session, history, mailbox, capacity
        self.control = Control()
        self.idle_workers = 0
        self.is_done = False
        self._capacity = capacity()
        self._live: dict[str, Order] = {}
        self._arrived: list[tuple[Order, Reply | str]] = []
        self._positions: dict[str, Position] = {}
        self._obsolete: list[str] = []
        self._has_work = True
        self._polled, self._active = 0.0, time.monotonic()

    @property
    def is_busy(self) -> bool:
        return bool(self._live)

    @property
    def limit(self) -> int:
        allowed = self._capacity if self.control.workers is None else min(self.control.workers, self._capacity)
        return 0 if self.control.stop else allowed

    @property
    def free_places(self) -> int:
        return max(0, self.limit - len(self._live))

    def deliver(self, ticket: str, outcome: Reply | str) -> None:
        """A worker's reply, or why there is none."""
        self._arrived.append((self._live.pop(ticket), outcome))

    def next_order(self, ticket: str) -> Order | None:
        while self._arrived:
            self._receive(*self._arrived.pop(0))
        self._commit()
        if time.monotonic() - self._polled >= POLL_SECONDS:
            self.poll()
        if not (self.free_places and self._has_work):
            return None
        scoring = [order.trial for order in self._live.values()]
        work = next_work(self._history, self._record, self.limit, scoring)
        self._commit()
        if work is None:
            self._has_work, self.is_done = False, not self._live
            return None
        trial = work.trial
        is_shown = work.score and trial is best_repeat(self._history, "tuned" if trial.repeats else "baseline")
        self._live[ticket] = Order(
            ticket=ticket,
            trial=trial.number,
            score=work.score,
            config=trial.config,
            seed=trial.seed,
            start=trial.epochs,
            stop=trial.target,
            key=trial.key,
            keep_weights=trial.is_repeat,
            fidelity=trial.fidelity,
            examine=trial.examine,
            inspect=is_shown and trial.losses < _TRIES - 1,  # a close look that kills workers must not fail the job
        )
        return self._live[ticket]

    def poll(self) -> None:
        """Reads the job's share, tells the workers who must yield, and publishes where they are."""
        now = self._polled = time.monotonic()
        self._session.tick(counts=bool(self._positions or self.limit) and now - self._active < _STALL_SECONDS)
        self.control, self._capacity = self._session.control(), self._measure_capacity()
        self._positions = ray.get(self._mailbox.exchange.remote(list(self._live), self._yielding()))
        if self._positions or not self._live:
            self._active = now
        if not self.limit and not self._positions:  # nobody has begun them, and perhaps nobody ever will
            self._withdraw()
        self._session.publish(
            self._running(),
            self.limit,
            activity=self._activity(now),
            demand=self._capacity if self._has_work else len(self._live),
            held=len(self._live) + self.idle_workers,
        )

    def _yielding(self) -> set[str]:
        begun_first = sorted(self._live, key=lambda ticket: ticket not in self._positions)
        trials, workers = self._history.trials, max(self.limit, 1)
        out_of_time = {t for t, order in self._live.items() if must_yield(self._history, trials[order.trial], workers)}
        return out_of_time | set(begun_first[self.limit :])

    def _withdraw(self) -> None:
        for order in self._live.values():
            if not order.score:
                self._record(SegmentFinished(trial=order.trial, outcome="paused", epochs=[], key=order.key))
        self._live, self._has_work = {}, True
        self._commit()

    def _receive(self, order: Order, outcome: Reply | str) -> None:
        self._has_work, self._active = True, time.monotonic()
        if isinstance(outcome, str):
            self._lose(order, outcome)
        elif isinstance(outcome.body, Fault):
            log.error("%s", outcome.body.traceback)
            raise JobError(f"Trial {order.trial} could not run. {outcome.body.message}")
        else:
            self._record(outcome.body)
        check_health(self._history)

    def _lose(self, order: Order, cause: str) -> None:
        self._record(SegmentLost(trial=order.trial, cause=cause[-2000:]))
        if self._history.trials[order.trial].losses < _TRIES:
            return
        # Ray names memory both when its own monitor kills a worker and when the kernel does.
        if order.score or "memory" not in cause.lower():
            raise JobError(f"Trial {order.trial} lost its worker {_TRIES} times in a row. The last cause: {cause}")
        self._record(SegmentFinished(trial=order.trial, outcome="out_of_memory", epochs=[]))

    def _record(self, event: Event) -> None:
        numbers = [event.trial] if isinstance(event, SegmentFinished) else []
        numbers += event.trials if isinstance(event, TrialsCut) else []
        before = [(self._history.trials[number], self._history.trials[number].key) for number in numbers]
        self._session.record(event)
        self._obsolete += [key for trial, key in before if key and key != trial.key]

    def _commit(self) -> None:
        self._session.commit()
        while self._obsolete:
            self._session.stored.store.delete(self._obsolete.pop())

    def _running(self) -> list[RunningTrial]:
        running = []
        for ticket, (epoch, best) in self._positions.items():
            if (order := self._live.get(ticket)) and not order.score:
                trial = self._history.trials[order.trial]
                best = max((score for score in (best, trial.best) if score is not None), default=None)
                running.append(
                    RunningTrial(trial=trial.number, stage=trial.stage, epoch=epoch, target=trial.target, best=best)
                )
        return running

    def _activity(self, now: float) -> str:
        if self.control.stop:
            return "pausing"
        if not (self.limit or self._live) or now - self._active >= _STALL_SECONDS:
            return "waiting for a worker"
        return "confirming" if self._history.winner else "searching"
