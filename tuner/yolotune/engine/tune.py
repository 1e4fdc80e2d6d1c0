"""Ray Tune as a pool of warm workers: one Tune trial runs one segment, handed out by our searcher."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from yolotune.domain.history import History
from yolotune.engine.cluster import is_draining, nodes
from yolotune.engine.context import Context
from yolotune.engine.dispatcher import POLL_SECONDS, Dispatcher
from yolotune.engine.hardware import capacity
from yolotune.engine.mailbox import Position, start_mailbox
from yolotune.engine.session import Session
from yolotune.engine.worker import Order, Reply, Worker

_TUNE_SETTINGS = {
    "TUNE_MAX_PENDING_TRIALS_PG": "10000",  # 1 for a custom searcher; the dispatcher sets the real limit
    "TUNE_GLOBAL_CHECKPOINT_S": "1e9",  # the journal is the only state
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1e9",  # Ray's spelling
    "TUNE_WARN_THRESHOLD_S": "1e9",
}


class _NothingToRunError(Exception):
    """Leaves `tune.run` without the snapshot and analysis of every segment that it ends with otherwise."""


class Segment(tune.Trainable):
    def setup(self, config: dict[str, Any], context: Context | None = None, mailbox: Any = None) -> None:
        assert context
        self._worker = Worker(context)
        self._mailbox = mailbox

    def step(self) -> dict[str, Any]:
        order = Order.model_validate_json(self.config["order"])

        def report(position: Position) -> bool:
            return bool(ray.get(self._mailbox.report.remote(order.ticket, position))) and not is_draining()

        return {"reply": self._worker.run(order, report).model_dump_json(), "draining": is_draining(), "done": True}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


class _WarmPool(FIFOScheduler):
    """Tune keeps one idle actor at most, and a new one costs seconds of imports, so we size its cache ourselves."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._cache: Any = None
        self._key: Any = None
        self._size = 0

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        controller = tune_controller._tune_controller
        if self._cache is None:  # a worker whose node is terminating is let go, so that the next starts elsewhere
            keep = controller._maybe_cache_trial_actor
            controller._maybe_cache_trial_actor = lambda done: not done.last_result.get("draining") and keep(done)
        self._cache, self._key = controller._actor_cache, trial.placement_group_factory
        self._cache._may_keep_one = False

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts pending trials by itself; the inherited method scans every trial that there has been."""

    def resize(self, size: int) -> int:
        """Returns how many idle workers are kept."""
        if self._cache is None:
            return 0
        self._cache.increase_max(self._key, size - self._size)
        self._size = size
        return int(min(self._cache.num_cached_objects, size))


class _Searcher(Searcher):
    def __init__(self, dispatcher: Dispatcher, pool: _WarmPool) -> None:
        super().__init__()
        self._dispatcher, self._pool = dispatcher, pool

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        """Tune calls this ten times a second, and lets its exceptions through, so all of the driver's work is here."""
        order = self._dispatcher.next_order(trial_id)
        self.resize_pool()
        if order:
            return {"order": order.model_dump_json()}
        if not self._dispatcher.is_busy:
            raise _NothingToRunError
        return None

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        if result and not error:
            self._dispatcher.deliver(trial_id, Reply.model_validate_json(result["reply"]))
            self.resize_pool()

    def resize_pool(self) -> None:
        self._dispatcher.idle_workers = self._pool.resize(self._dispatcher.free_places)

    def save(self, checkpoint_path: str) -> None:
        """The journal is the only state."""


class _Losses(tune.Callback):
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        file = Path(trial.error_file)  # `get_error` looks in a copy that Tune has yet to make
        self._dispatcher.deliver(trial.trial_id, file.read_text().partition("\n")[2].strip())
        file.unlink()  # every segment appends to the same one


def run_segments(dispatcher: Dispatcher, context: Context, mailbox: Any, title: str) -> None:
    """Returns, with every worker released, when nothing is running and the dispatcher has nothing to hand out."""
    os.environ.update(_TUNE_SETTINGS)
    pool = _WarmPool()
    with tempfile.TemporaryDirectory(prefix="yolotune-tune-") as folder, suppress(_NothingToRunError):
        tune.run(
            tune.with_parameters(Segment, context=context, mailbox=mailbox),
            name=title,
            search_alg=_Searcher(dispatcher, pool),
            scheduler=pool,
            callbacks=[_Losses(dispatcher)],
            num_samples=-1,
            resources_per_trial={"cpu": context.placement.cpus, "gpu": context.placement.gpus},
            reuse_actors=True,
            storage_path=folder,
            trial_dirname_creator=lambda trial: "segment",
            verbose=0,
        )


def dispatch(session: Session, history: History, context: Context) -> bool:
    """Runs segments until the job has no more. False if it was asked to stop first."""

    def measure() -> int:
        workers = capacity(nodes(), context.placement.gpus, context.placement.cpus)
        return min(workers, context.launch.job.resources.max_parallel or workers)

    mailbox = start_mailbox()
    dispatcher = Dispatcher(session, history, mailbox, measure)
    while not dispatcher.is_done:
        dispatcher.idle_workers = 0
        dispatcher.poll()
        if dispatcher.control.stop:
            return False
        if dispatcher.limit:
            run_segments(dispatcher, context, mailbox, f"yolotune-{context.job_id}")
        else:
            time.sleep(POLL_SECONDS)
    return True
