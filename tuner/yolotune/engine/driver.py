"""Takes a job from its launch, or from wherever its journal ends, to its result."""

import time
from contextlib import ExitStack

import ray

from yolotune.domain.errors import JobError
from yolotune.domain.events import DriverStarted, JobCreated, JobSucceeded, Planned
from yolotune.domain.history import History
from yolotune.domain.launch import Launch
from yolotune.domain.plan import Placement, Plan
from yolotune.engine import cluster
from yolotune.engine.context import Context
from yolotune.engine.creation import check_unchanged, create_job, current_job
from yolotune.engine.dispatcher import POLL_SECONDS
from yolotune.engine.hardware import place
from yolotune.engine.imports import lasting_objects
from yolotune.engine.inputs import Inputs
from yolotune.engine.orders import Fault
from yolotune.engine.scratch import claim_scratch
from yolotune.engine.session import Session, log
from yolotune.engine.tune import dispatch
from yolotune.engine.worker import Worker
from yolotune.report.files import store_results
from yolotune.report.progress import progress_of
from yolotune.search.budget import trainings_within
from yolotune.search.extension import with_affordable_seeds
from yolotune.search.limits import check_limits
from yolotune.search.scheduler import make_plan
from yolotune.settings import Settings
from yolotune.tracking.follow import tracking
from yolotune.training.mixing import export_trial
from yolotune.training.protocol import Pace


class StoppedError(Exception):
    """The driver was asked to stop, and has."""


class Driver:
    def __init__(self, session: Session, launch: Launch) -> None:
        self._session, self._launch, self._job = session, launch, launch.job
        self._shown = 0.0

    def run(self, ray_address: str | None, dry_run: bool) -> None:
        """A dry run is of a new job, and writes no journal."""
        session = self._session
        with ExitStack() as held:
            held.enter_context(tracking(session.stored, Settings()))
            session.publish(activity="reading the model and the dataset")
            inputs = Inputs(self._launch, session.stored.store, held, self._show_progress)
            with lasting_objects():  # this imports the model's family
                if session.history:
                    check_unchanged(self._job, session.history, inputs)
                created = session.history.created if session.history else create_job(self._job, inputs)
            self._job = current_job(self._job, created)
            if session.history and session.history.succeeded and not self._needs_plan():
                return
            session.publish(activity="starting Ray")
            cluster.connect(self._job, ray_address)
            placement = place(self._job, cluster.nodes())
            session.publish(placement=placement, reach=cluster.reach())
            created, plan = self._plan(created, inputs, placement, dry_run)
            if dry_run:
                self._preview(created, plan, placement)
                return
            history = self._take_over(created, plan, placement)
            if not dispatch(session, history, self._context(created, placement)):
                raise StoppedError
            self._finish(history, inputs)

    def _show_progress(self, what: str, done: int, total: int) -> None:
        if time.monotonic() - self._shown > POLL_SECONDS:
            self._shown = time.monotonic()
            self._session.publish(activity=f"{what} {done:,}/{total:,}")

    def _needs_plan(self) -> bool:
        history = self._session.history
        return not (history and history.plan and history.plan.budget == self._job.budget)

    def _plan(self, created: JobCreated, inputs: Inputs, placement: Placement, timed: bool) -> tuple[JobCreated, Plan]:
        job, history = self._job, self._session.history
        if history and history.plan and not self._needs_plan():
            return created, history.plan
        batch = created.setup.fixed.get("batch", 1)
        automatic_batch = isinstance(batch, int | float) and batch < 1
        seconds = None
        unmeasured = any(not variant.measures for variant in created.setup.variants)
        if timed or automatic_batch or unmeasured or job.wall_seconds:
            pace = self._probe(self._context(created, placement))
            seconds = pace.start_seconds + pace.epoch_seconds * job.epochs
            if automatic_batch:
                asked = self._launch.job
                settled = asked.model_copy(update={"train": asked.train | {"batch": pace.batch}})
                created = created.model_copy(update={"setup": create_job(settled, inputs).setup})
            if unmeasured:
                setup = created.setup.model_copy(update={"variants": list(pace.variants)})
                check_limits(job, setup)
                created = created.model_copy(update={"setup": setup})
        job = with_affordable_seeds(job, history)
        trainings = self._trainings(seconds, placement)
        return created, make_plan(job, created.setup.pretrained, trainings, seconds, history or History(created))

    def _trainings(self, training_seconds: float | None, placement: Placement) -> float:
        job, history = self._job, self._session.history
        if isinstance(job.budget, float):
            return job.budget
        assert job.wall_seconds and training_seconds
        left = job.wall_seconds - self._session.seconds
        workers = min(placement.workers, self._session.control().workers or placement.workers)
        return trainings_within(job, left, training_seconds, workers) + (history.spent / job.epochs if history else 0)

    def _probe(self, context: Context) -> Pace:
        session = self._session
        session.publish(activity="waiting for a worker", demand=1)
        while self._checked_control() == 0:
            time.sleep(POLL_SECONDS)
            session.tick(counts=False)
        session.publish(activity="timing one epoch", held=1)
        on_a_worker = ray.remote(num_cpus=context.placement.cpus, num_gpus=context.placement.gpus, max_calls=1)
        task = on_a_worker(_time_one_epoch).remote(context)
        while not ray.wait([task], timeout=POLL_SECONDS)[0]:
            self._checked_control()
        session.tick()
        pace: Pace | Fault = ray.get(task)
        if isinstance(pace, Fault):
            log.error("%s", pace.traceback)
            raise JobError(f"The baseline could not run. {pace.message}")
        return pace

    def _checked_control(self) -> int | None:
        if (control := self._session.control()).stop:
            raise StoppedError
        return control.workers

    def _context(self, created: JobCreated, placement: Placement) -> Context:
        stored, launch = self._session.stored, self._launch.model_copy(update={"job": self._job})
        return Context(stored.store.address, stored.id, launch, created.setup, placement)

    def _preview(self, created: JobCreated, plan: Plan, placement: Placement) -> None:
        history = History(created)
        history.apply(DriverStarted(placement=placement))
        history.apply(Planned(plan=plan))
        self._session.publish(progress=progress_of(history, []))

    def _take_over(self, created: JobCreated, plan: Plan, placement: Placement) -> History:
        session, needs_plan = self._session, self._needs_plan()
        session.tick()
        if session.history is None:
            session.record(created)
        session.record(DriverStarted(placement=placement))
        if needs_plan:
            session.record(Planned(plan=plan))
        session.commit()  # fences out any earlier driver, whose checkpoints are then ours to delete
        session.delete_unused_checkpoints()
        assert session.history
        return session.history

    def _finish(self, history: History, inputs: Inputs) -> None:
        session = self._session
        session.tick()
        session.publish(activity="writing the results", demand=0, held=0)
        setup, data = history.setup, self._job.data
        model = inputs.models(self._job, setup.dataset.task).own
        store_results(session.stored, history, lambda config: export_trial(setup, config, model=model, data=data))
        session.record(JobSucceeded())
        session.commit()
        session.delete_unused_checkpoints()


def _time_one_epoch(context: Context) -> Pace | Fault:
    return Worker(context, claim_scratch()).probe()
