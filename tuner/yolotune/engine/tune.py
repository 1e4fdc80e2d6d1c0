"""Ray Tune as a pool of warm workers: one Tune trial runs one segment, handed out by our searcher."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from yolotune.domain.errors import JobError
from yolotune.domain.history import History
from yolotune.engine.context import Context
from yolotune.engine.dispatcher import POLL_SECONDS, Dispatcher
from yolotune.engine.losses import Loss
from yolotune.engine.mailbox import start_mailbox
from yolotune.engine.orders import Reply
from yolotune.engine.reservations import Seat
from yolotune.engine.scratch import claim_scratch
from yolotune.engine.segment import Segment
from yolotune.engine.session import Session
from yolotune.store.journal import SupersededError
from yolotune.store.protocol import StoreError

_TUNE_SETTINGS = {
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # 1 for a custom searcher; the dispatcher sets the real limit
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1e9",  # Ray's spelling
    "TUNE_WARN_THRESHOLD_S": "1e9",
}


class _NothingToRunError(Exception):
    """Leaves `tune.run` without the snapshot and analysis of every segment that it ends with otherwise."""


class _WarmPool(FIFOScheduler):
    """Tune keeps one idle actor at most, and a new one costs seconds of imports, so we size its cache ourselves."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._dispatcher = dispatcher
        self._controller: Any = None
        self._key: Any = None
        self._size = 0

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        if self._controller is None:
            controller = self._controller = tune_controller._tune_controller
            self._key = trial.placement_group_factory
            controller._actor_manager._resource_manager = self._dispatcher.share.reservations
            controller._actor_cache._may_keep_one = False
            controller.checkpoint = lambda **_: None  # the journal is the only state
            keep = controller._maybe_cache_trial_actor
            controller._maybe_cache_trial_actor = lambda done: not self._must_leave(done) and keep(done)

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts pending trials by itself; the inherited method scans every trial that there has been."""

    def tell_seat(self, trial: Trial) -> None:
        if seat := self._seat(self._controller._trial_to_actor.get(trial)):
            self._dispatcher.seat(trial.trial_id, seat)

    def tend(self) -> None:
        """Keeps an idle worker for each free place, and lets go of those whose seats the job must give up."""
        if (controller := self._controller) is None:
            return
        for trial in controller._pending_trials:  # a worker can also hang before its segment begins
            self.tell_seat(trial)
        cache, size = controller._actor_cache, self._dispatcher.free_places
        cache.increase_max(self._key, size - self._size)
        self._size = size
        for idle in list(cache._cached_objects[self._key]):
            if (seat := self._seat(idle)) and seat.is_surplus:
                cache._cached_objects[self._key].remove(idle)
                cache._num_cached_objects -= 1
                idle.set_on_stop(None)
                idle.set_on_error(None)
                controller._remove_actor(idle)

    def _must_leave(self, done: Trial) -> bool:
        """A worker whose node is terminating is let go too, so that the next starts elsewhere."""
        seat = self._seat(self._controller._trial_to_actor[done])
        return bool(done.last_result.get("draining") or (seat and seat.is_surplus))

    def _seat(self, worker: Any) -> Seat | None:
        actor, seat = self._controller._actor_manager._live_actors_to_ray_actors_resources.get(worker, (None, None))
        if not isinstance(seat, Seat):
            return None
        seat.actor = actor
        return seat


class _Searcher(Searcher):
    def __init__(self, dispatcher: Dispatcher, pool: _WarmPool) -> None:
        super().__init__()
        self._dispatcher, self._pool = dispatcher, pool

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        """Tune calls this ten times a second, and lets its exceptions through, so all of the driver's work is here."""
        while True:
            order = self._dispatcher.next_order(trial_id)
            self._pool.tend()
            if order:
                return {"order": order.model_dump_json()}
            if self._dispatcher.is_busy:
                return None
            if not self._dispatcher.awaits_uploads:
                raise _NothingToRunError
            time.sleep(POLL_SECONDS / 5)  # with no trial of its own, Tune would sleep a second at a time
            self._dispatcher.poll()

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        if result and not error:
            self._dispatcher.deliver(trial_id, Reply.model_validate_json(result["reply"]) if result["reply"] else None)
            self._pool.tend()


class _Events(tune.Callback):
    def __init__(self, dispatcher: Dispatcher, pool: _WarmPool) -> None:
        self._dispatcher, self._pool = dispatcher, pool

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._pool.tell_seat(trial)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        file = Path(trial.error_file)  # `get_error` looks in a copy that Tune has yet to make
        self._dispatcher.deliver(trial.trial_id, Loss("death", file.read_text().partition("\n")[2].strip()))
        file.unlink()  # every segment appends to the same one


def dispatch(session: Session, history: History, context: Context) -> bool:
    """Runs segments until the job has no more. False if it was asked to stop first."""
    mailbox = start_mailbox()
    dispatcher = Dispatcher(session, history, mailbox, context.launch.job)
    try:
        while not dispatcher.is_done:
            dispatcher.poll()
            if dispatcher.control.stop:
                session.delete_unused_checkpoints()
                return False
            if dispatcher.limit:
                _run_segments(dispatcher, context, mailbox)
            else:
                time.sleep(POLL_SECONDS)
    except SupersededError:
        session.delete_checkpoints_left_behind()
        raise
    except JobError as error:
        if not isinstance(error, StoreError):
            session.commit()
            session.delete_unused_checkpoints()
        raise
    return True


def _run_segments(dispatcher: Dispatcher, context: Context, mailbox: Any) -> None:
    """Returns, with every worker released, when nothing is running and the dispatcher has nothing to hand out."""
    os.environ.update(_TUNE_SETTINGS)
    pool = _WarmPool(dispatcher)
    with tempfile.TemporaryDirectory(dir=claim_scratch()) as folder, suppress(_NothingToRunError):
        tune.run(
            tune.with_parameters(Segment, context=context, mailbox=mailbox),
            name=f"yolotune-{context.job_id}",
            search_alg=_Searcher(dispatcher, pool),
            scheduler=pool,
            callbacks=[_Events(dispatcher, pool)],
            num_samples=-1,
            resources_per_trial={"cpu": context.placement.cpus, "gpu": context.placement.gpus},
            reuse_actors=True,
            storage_path=folder,
            trial_dirname_creator=lambda trial: "segment",
            verbose=0,
        )
