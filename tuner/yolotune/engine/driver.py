"""Takes a job from its launch, or from wherever its journal ends, to its result."""

import time
from collections.abc import Callable
from contextlib import ExitStack

import ray

from yolotune.domain.digest import file_digest
from yolotune.domain.errors import JobError
from yolotune.domain.events import DriverStarted, JobCreated, JobSucceeded, Planned
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.launch import Launch
from yolotune.domain.plan import Placement, Plan
from yolotune.engine import cluster
from yolotune.engine.context import Context
from yolotune.engine.dispatcher import POLL_SECONDS, Dispatcher
from yolotune.engine.hardware import capacity, place
from yolotune.engine.inputs import Inputs, load_family, open_inputs
from yolotune.engine.mailbox import start_mailbox
from yolotune.engine.session import Session, log
from yolotune.engine.tune import run_segments
from yolotune.engine.worker import Fault, Worker
from yolotune.report.files import store_results
from yolotune.report.progress import progress_of
from yolotune.search.budget import trainings_within
from yolotune.search.extension import with_affordable_seeds
from yolotune.search.limits import check_limits
from yolotune.search.recipes import check_recipe
from yolotune.search.scheduler import make_plan
from yolotune.settings import Settings
from yolotune.tracking.follow import tracking
from yolotune.training.protocol import Pace


class StoppedError(Exception):
    """The driver was asked to stop, and has."""


class Driver:
    def __init__(self, session: Session, launch: Launch, family: str) -> None:
        self._session, self._launch, self._job = session, launch, launch.job
        self._family_name, self._family = family, load_family(family)
        self._shown = 0.0

    def run(self, ray_address: str | None, dry_run: bool) -> None:
        session = self._session
        check_recipe(self._job)
        with ExitStack() as held:
            held.enter_context(tracking(session.stored, Settings()))
            session.publish(activity="reading the model and the dataset")
            task = session.history.setup.dataset.task if session.history else None
            inputs = open_inputs(self._launch, session.stored.store, self._family, held, task, self._show_progress)
            created = self._resolve(inputs)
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
            self._dispatch(history, self._context(created, placement))
            self._finish(history, inputs)

    def _show_progress(self, what: str, done: int, total: int) -> None:
        if time.monotonic() - self._shown > POLL_SECONDS:
            self._shown = time.monotonic()
            self._session.publish(activity=f"{what} {done:,}/{total:,}")

    def _resolve(self, inputs: Inputs) -> JobCreated:
        def digest_of(name: str) -> str:
            return file_digest(self._family.fetch_model(name, Settings().cache))

        digest = file_digest(inputs.model)
        if (history := self._session.history) is None:
            setup = self._family.resolve(self._job, inputs.model, inputs.data.data, inputs.data.dataset)
            others = {name: digest_of(name) for name in self._job.searched_models if name != inputs.model_name}
            return JobCreated(
                job=self._job, setup=setup, model_digest=digest, model_name=inputs.model.name, other_digests=others
            )
        history.check_same_job(self._job)
        if (digest, inputs.model.name) != (history.created.model_digest, history.created.model_name):
            raise history.different_job(f"its model was another file than {inputs.model_name}")
        for name, was in history.created.other_digests.items():
            if digest_of(name) != was:
                raise history.different_job(f"{name}, in space.model, has changed since it began")
        if inputs.data.dataset.digest != history.setup.dataset.digest:
            raise history.different_job(f"its pictures or labels differ from those now in {self._job.data}")
        return history.created

    def _needs_plan(self) -> bool:
        history = self._session.history
        return not (history and history.plan and history.plan.budget == self._job.budget)

    def _plan(self, created: JobCreated, inputs: Inputs, placement: Placement, timed: bool) -> tuple[JobCreated, Plan]:
        job, history = self._job, self._session.history
        if history and history.plan and not self._needs_plan() and not timed:
            return created, history.plan
        batch = created.setup.fixed.get("batch", 1)
        automatic_batch = isinstance(batch, int | float) and batch < 1
        seconds = None
        unmeasured = any(not variant.measures for variant in created.setup.variants)
        if timed or automatic_batch or unmeasured or job.wall_seconds:
            pace = self._probe(self._context(created, placement))
            seconds = pace.start_seconds + pace.epoch_seconds * job.epochs
            if automatic_batch:
                settled = job.model_copy(update={"train": job.train | {"batch": pace.batch}})
                setup = self._family.resolve(settled, inputs.model, inputs.data.data, inputs.data.dataset)
                created = created.model_copy(update={"setup": setup})
            if unmeasured:
                setup = created.setup.model_copy(update={"variants": list(pace.variants)})
                check_limits(job, setup)
                created = created.model_copy(update={"setup": setup})
        job = with_affordable_seeds(job, history)
        return created, make_plan(job, created.setup.pretrained, self._trainings(seconds, placement), seconds)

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
        stored = self._session.stored
        return Context(stored.store.address, stored.id, self._launch, created.setup, placement, self._family_name)

    def _preview(self, created: JobCreated, plan: Plan, placement: Placement) -> None:
        history = self._session.history or History(created)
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

    def _dispatch(self, history: History, context: Context) -> None:
        mailbox = start_mailbox()
        dispatcher = Dispatcher(self._session, history, mailbox, _capacity_of(self._job, context.placement))
        while not dispatcher.is_done:
            dispatcher.idle_workers = 0
            dispatcher.poll()
            if dispatcher.control.stop:
                raise StoppedError
            if dispatcher.limit:
                run_segments(dispatcher, context, mailbox, f"yolotune-{context.job_id}")
            else:
                time.sleep(POLL_SECONDS)

    def _finish(self, history: History, inputs: Inputs) -> None:
        session = self._session
        session.tick()
        session.publish(activity="writing the results", demand=0, held=0)
        store_results(
            session.stored,
            history,
            lambda config: self._family.stock_settings(
                history.setup, config, model=inputs.model_name, data=self._job.data
            ),
        )
        session.record(JobSucceeded())
        session.commit()
        session.delete_unused_checkpoints()


def _time_one_epoch(context: Context) -> Pace | Fault:
    return Worker(context).probe()


def _capacity_of(job: Job, placement: Placement) -> Callable[[], int]:
    """Nodes come and go during a job."""

    def measure() -> int:
        workers = capacity(cluster.nodes(), placement.gpus, placement.cpus)
        return min(workers, job.resources.max_parallel or workers)

    return measure
