"""Hands the scheduler's work to free workers, records what comes back, and keeps within the job's share."""

import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import ray

from yolotune.domain.duration import duration
from yolotune.domain.errors import JobError
from yolotune.domain.events import Event, SegmentFinished, SegmentLost, TrialsCut
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.launch import Control
from yolotune.domain.result import Side
from yolotune.domain.status import RunningTrial
from yolotune.engine.cluster import nodes
from yolotune.engine.losses import TRIES, Loss, Losses
from yolotune.engine.mailbox import Report
from yolotune.engine.orders import Fault, Order, Reply, Setback
from yolotune.engine.reservations import Seat
from yolotune.engine.session import Session, log
from yolotune.engine.settings import NodeSettings
from yolotune.engine.share import Share
from yolotune.report.verdict import best_repeat
from yolotune.search.confirmation import completed
from yolotune.search.health import check_health
from yolotune.search.scheduler import Work, must_yield, next_work
from yolotune.store.jobs import DamagedCheckpointError

POLL_SECONDS = 0.5
_STALL_SECONDS = 30.0
"""With work handed out and none begun for this long, the job is waiting for the cluster."""
_UPLOAD_SILENCE_SECONDS = 30.0
_OF_MEMORY = re.compile("memory|alloc|cudnn|cublas", re.IGNORECASE)


@dataclass
class Errand:
    """An order that has been handed out, and what is known of it."""

    order: Order
    seat: Seat | None = None
    seated_at: float = 0.0
    report: Report | None = None
    gpus: float | None = None
    """Its part of its reservation. Set when its training ends."""
    room: float = 0.0
    """The share of a GPU that it could count on."""
    hang: Loss | None = None
    outcome: Reply | Loss | None = None

    @property
    def has_left_worker(self) -> bool:
        return self.gpus is not None


class Dispatcher:
    def __init__(self, session: Session, history: History, mailbox: Any, job: Job) -> None:
        self._session, self._history, self._mailbox = session, history, mailbox
        self.control = Control()
        self.is_done = False
        self.share = Share(history, nodes, job.resources.max_parallel)
        self._may_pack = job.resources.gpus is None and job.resources.cpus is None
        self._losses = Losses(NodeSettings().hang_seconds, max((_pace(s) for _, s in history.segments), default=0))
        self._errands: dict[str, Errand] = {}
        self._obsolete: list[str] = []
        self._has_work = True
        self._polled, self._active = 0.0, time.monotonic()

    @property
    def is_busy(self) -> bool:
        return any(not errand.has_left_worker for errand in self._errands.values())

    @property
    def awaits_uploads(self) -> bool:
        return any(errand.has_left_worker for errand in self._errands.values())

    @property
    def limit(self) -> int:
        return self.share.reservations.places

    @property
    def free_places(self) -> int:
        staying = (e for e in self._errands.values() if not e.has_left_worker and not (e.seat and e.seat.is_surplus))
        return max(0, self.limit - sum(1 for _ in staying))

    def seat(self, ticket: str, seat: Seat) -> None:
        if (errand := self._errands.get(ticket)) and errand.seat is not seat and not errand.has_left_worker:
            errand.seat, errand.seated_at = seat, time.monotonic()
            seat.ticket, seat.company = ticket, len(seat.reservation.seats)

    def deliver(self, ticket: str, outcome: Reply | Loss | None) -> None:
        """A worker's reply, or why there is none. None means that it follows through the mailbox."""
        errand = self._errands[ticket]
        errand.gpus = 0.0
        if seat := errand.seat:
            held, seat.ticket = seat.reservation, None
            errand.gpus = held.gpus / (1 + held.running)
            errand.room = held.gpus / seat.company
        errand.outcome = errand.hang if errand.hang and isinstance(outcome, Loss) else outcome
        if outcome is None or isinstance(outcome, Loss) or isinstance(outcome.body, Setback):
            self._polled = 0.0  # to learn how far it had come

    def next_order(self, ticket: str) -> Order | None:
        if time.monotonic() - self._polled >= POLL_SECONDS:
            self.poll()
        for errand in [errand for errand in self._errands.values() if errand.outcome]:
            self._receive(self._errands.pop(errand.order.ticket))
        work = self._next_work() if self.free_places and self._has_work and not self._is_making_room() else None
        self._commit()
        if work is None:
            return None
        trial = work.trial
        is_shown = work.score and trial is best_repeat(self._history, "tuned" if trial.repeats else "baseline")
        order = Order(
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
            # A close look that kills workers must not fail the job.
            inspect=is_shown and self._losses.count(trial.number) < TRIES - 1,
        )
        self._errands[ticket] = Errand(order)
        return order

    def poll(self) -> None:
        """Reads the job's share, tells the workers who must yield, and publishes where they are."""
        now = self._polled = time.monotonic()
        self._session.tick(counts=bool(self._is_under_way() or self.limit) and now - self._active < _STALL_SECONDS)
        self.control = self._session.control()
        self._follow_share()
        reports = ray.get(self._mailbox.exchange.remote(list(self._errands), self._yielding()))
        for ticket, errand in self._errands.items():
            self._hear(errand, reports.get(ticket), now)
        if self._is_under_way() or not self._errands:
            self._active = now
        if not self.limit and not self._is_under_way():  # nobody has begun them, and perhaps nobody ever will
            self._withdraw()
        held = self.share.reservations.held
        in_use = sum(not each.seats or each.running > 0 for each in held)
        self._session.publish(
            self._running(),
            self.limit,
            placement=self.share.placement,
            activity=self._activity(now),
            demand=self.share.placement.workers if self._has_work else in_use,
            held=len(held),
        )

    def _next_work(self) -> Work | None:
        history = self._history
        work = next_work(history, self._record, self.limit, [errand.order.trial for errand in self._errands.values()])
        if work is None and not self._errands:
            work = self._damaged_result()
        if work is None:
            self._has_work, self.is_done = False, not self._errands
        return work

    def _damaged_result(self) -> Work | None:
        """The weights that are about to be exported may have been scored long ago."""
        history = self._history
        for trial in (best_repeat(history, side) for side in get_args(Side) if completed(history, side)):
            assert trial.key
            try:
                with tempfile.TemporaryDirectory() as folder:
                    self._session.stored.load_checkpoint(trial.key, Path(folder, "weights"))
            except DamagedCheckpointError:
                return Work(trial, score=True)
        return None

    def _follow_share(self) -> None:
        unfinished = {*self._history.pending, *(errand.order.trial for errand in self._errands.values())}
        if not self._history.pending:  # the repeats are being scored, and one may be between two tries
            unfinished |= self.share.room.needed_by
        self.share.follow(self.control, self._may_pack, unfinished, time.monotonic())

    def _is_under_way(self) -> bool:
        return any(errand.report or errand.has_left_worker for errand in self._errands.values())

    def _is_making_room(self) -> bool:
        leaving = (e.seat and e.seat.is_surplus and not e.has_left_worker for e in self._errands.values())
        return bool(self.share.room.needed_by) and any(leaving)

    def _hear(self, errand: Errand, report: Report | None, now: float) -> None:
        if report:
            self._losses.hear(report, errand.report)
            errand.report = report
            if report.load and errand.seat:
                self.share.hear(errand.seat, report.load)
        silence = report.silence if report else now - errand.seated_at
        if errand.outcome or errand.hang:
            return
        if errand.has_left_worker:
            if report and report.reply:
                errand.outcome = Reply.model_validate_json(report.reply)
            elif silence > _UPLOAD_SILENCE_SECONDS:
                errand.outcome = Loss("death", "Its worker went silent while storing the checkpoint.")
        elif errand.seat and silence > (patience := self._losses.patience(errand.order.trial)):
            errand.hang = Loss("hang", f"Its worker ended no epoch in {duration(patience)}, and was taken for hung.")
            ray.kill(errand.seat.actor)

    def _yielding(self) -> set[str]:
        trials, workers = self._history.trials, max(self.limit, 1)
        return {
            ticket
            for ticket, errand in self._errands.items()
            if (errand.seat.is_surplus if errand.seat else not self.limit)
            or must_yield(self._history, trials[errand.order.trial], workers)
        }

    def _withdraw(self) -> None:
        for errand in self._errands.values():
            if not errand.order.score:
                self._record(errand.order.not_begun())
        self._errands, self._has_work = {}, True
        self._commit()

    def _receive(self, errand: Errand) -> None:
        self._has_work, self._active = True, time.monotonic()
        outcome, number = errand.outcome, errand.order.trial
        assert outcome
        body = outcome if isinstance(outcome, Loss) else outcome.body
        if isinstance(outcome, Reply) and outcome.repaired:
            log.warning("Trial %d was trained again from its start. %s", number, outcome.repaired)
        if _may_have_been_crowded(errand, body) and self._give_room(errand):
            return
        if isinstance(body, Loss | Setback):
            self._lose(errand, body if isinstance(body, Loss) else Loss("setback", body.cause))
        elif isinstance(body, Fault):
            log.error("%s", body.traceback)
            raise JobError(f"Trial {number} could not run. {body.message}")
        elif isinstance(body, SegmentFinished):
            self._losses.finished(number, _pace(body))
            self._record(body.model_copy(update={"gpus": errand.gpus}))
        else:
            self._record(body)
        check_health(self._history)

    def _give_room(self, errand: Errand) -> bool:
        if not self.share.room.widen(errand.order.trial, errand.room, self.control.max_gpus, time.monotonic()):
            return False
        cause = f"It failed with {errand.room:.2g} of a GPU, and gets {self.share.room.share:.2g} in case of memory."
        self._record(SegmentLost(trial=errand.order.trial, cause=cause))
        self._follow_share()
        return True

    def _lose(self, errand: Errand, loss: Loss) -> None:
        order, trial = errand.order, self._history.trials[errand.order.trial]
        self._record(SegmentLost(trial=trial.number, cause=loss.cause[-2000:]))
        verdict = self._losses.judge(trial.number, loss, errand.report, self.limit)
        if verdict == "out_of_memory" and not order.score:
            self._record(SegmentFinished(trial=trial.number, outcome="out_of_memory", epochs=[]))
        elif verdict == "drop" and not trial.is_repeat:
            log.warning(
                "Trial %d is given up: it lost its worker %d times. It had %s.", trial.number, TRIES, trial.config
            )
            self._record(TrialsCut(trials=[trial.number]))
        elif verdict != "retry":
            raise JobError(f"Trial {trial.number} lost its worker again and again. The last cause: {loss.cause}")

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
        for errand in self._errands.values():
            if (report := errand.report) and not errand.order.score:
                trial = self._history.trials[errand.order.trial]
                best = max((score for score in (report.best, trial.best) if score is not None), default=None)
                running.append(
                    RunningTrial(
                        trial=trial.number, stage=trial.stage, epoch=report.epoch, target=trial.target, best=best
                    )
                )
        return running

    def _activity(self, now: float) -> str:
        if self.control.stop:
            return "pausing"
        if not (self.limit or self._errands) or now - self._active >= _STALL_SECONDS:
            return "waiting for a worker"
        return "confirming" if self._history.winner else "searching"


def _may_have_been_crowded(errand: Errand, body: object) -> bool:
    if isinstance(body, Loss):  # workers on one GPU share the machine's memory too
        return (
            body.kind == "death" and errand.report is not None and errand.seat is not None and errand.seat.company > 1
        )
    if isinstance(body, Fault):
        return bool(_OF_MEMORY.search(body.message))
    return isinstance(body, SegmentFinished) and body.outcome == "out_of_memory"


def _pace(segment: SegmentFinished) -> float:
    return segment.seconds / len(segment.epochs) if segment.epochs else 0.0
