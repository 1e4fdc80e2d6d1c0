"""Submitting jobs and steering them. Only wishes are recorded here; the controller carries them out."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime

from pydantic import ValidationError

from yolotune.domain.errors import InputError, about_further, explain
from yolotune.domain.job import Job
from yolotune.domain.status import Status
from yolotune.domain.views import JobDetail, JobState, JobSummary, Page
from yolotune.search.recipes import check_recipe
from yolotune.store.jobs import StoredJob
from yolotune.store.protocol import Store
from yolotune_server.records import usage
from yolotune_server.records.bulletin import Board
from yolotune_server.records.registry import Registry
from yolotune_server.records.tables import Change, JobRecord, Tables
from yolotune_server.records.trash import ABANDONED, empty_trash
from yolotune_server.service.admission import check_uploads, is_upload_id, screened
from yolotune_server.service.caller import Caller
from yolotune_server.service.paging import Window
from yolotune_server.service.refusals import ConflictError, ForbiddenError, NotFoundError
from yolotune_server.service.sources import Sources
from yolotune_server.service.users import digest
from yolotune_server.service.views import detail_of, state_of, summary_of
from yolotune_server.service.webhooks import keep_address, without_secret
from yolotune_server.settings import ServerSettings

_REOPENED = {"wish": "run", "outcome": None, "error": None, "ended": None, "crashes": 0}


def find_job(caller: Caller, job_id: str, tables: Tables | None = None) -> JobRecord:
    record = (tables or caller.tables).jobs.get(job_id)
    if record is None or not caller.sees(record.owner):
        raise NotFoundError(f"{caller.name} has no job {job_id!r:.80}. List them with: yolotune jobs")
    return record


class Jobs:
    def __init__(
        self, store: Store, registry: Registry, board: Board, sources: Sources, settings: ServerSettings
    ) -> None:
        self._store, self._registry, self._board = store, registry, board
        self._sources, self._settings = sources, settings

    def submit(self, caller: Caller, job: Job, priority: int = 0, idempotency_key: str | None = None) -> JobDetail:
        job = screened(job, self._settings)
        request = f"{priority} {job.model_dump_json()}"
        record = JobRecord(
            id=secrets.token_hex(6),
            owner=caller.name,
            created=datetime.now(UTC),
            job=without_secret(job),
            dataset=job.data if is_upload_id(job.data) else None,
            further={name: data for name, data in job.further_data.items() if is_upload_id(data)},
            model=job.model if is_upload_id(job.model) else None,
            priority=priority,
            idempotency=(digest(idempotency_key), digest(request)) if idempotency_key else None,
        )
        if not _first_with_key(record, caller.tables):
            for name, address in record.uncopied.items():
                with about_further(name):
                    self._sources.check(address)
        stored = StoredJob(self._store, record.id)

        def decide(tables: Tables) -> Change | None:
            if _first_with_key(record, tables):
                return None
            self._check_can_run(record, tables)
            return Change(jobs={record.id: record}, trash={stored.folder: None})

        if job.webhook and decide(caller.tables):  # the folder is listed as trash until a record points to it
            self._registry.change(lambda _: Change(trash={stored.folder: record.created + ABANDONED}))
            keep_address(stored, job.webhook)
        return self._detail(caller, _first_with_key(record, self._registry.change(decide)) or record)

    def list(self, caller: Caller, window: Window, state: JobState | None = None) -> Page[JobSummary]:
        bulletin = self._board.latest
        records = (
            record
            for record in caller.tables.newest_jobs
            if caller.sees(record.owner) and (state is None or state_of(record, bulletin) == state)
        )
        return window.cut(records, lambda row: row.position, lambda row: summary_of(row, bulletin), descending=True)

    def get(self, caller: Caller, job_id: str) -> JobDetail:
        return self._detail(caller, find_job(caller, job_id))

    def pause(self, caller: Caller, job_id: str) -> JobDetail:
        def update(record: JobRecord, _: Tables) -> JobRecord:
            _require(record, "paused", "queued", "running", "paused")
            return record.model_copy(update={"wish": "pause"})

        return self._steer(caller, job_id, update)

    def resume(self, caller: Caller, job_id: str) -> JobDetail:
        def update(record: JobRecord, tables: Tables) -> JobRecord:
            _require(record, "resumed", "queued", "running", "paused", "failed")
            if record.is_active:
                return record.model_copy(update={"wish": "run"})
            self._check_can_run(record, tables)
            return record.model_copy(update=_REOPENED)

        return self._steer(caller, job_id, update)

    def cancel(self, caller: Caller, job_id: str) -> JobDetail:
        def update(record: JobRecord, _: Tables) -> JobRecord:
            if record.wish != "cancel" or record.outcome == "succeeded":
                _require(record, "cancelled", "queued", "running", "paused")
            return record.model_copy(update={"wish": "cancel"})

        return self._steer(caller, job_id, update)

    def extend(self, caller: Caller, job_id: str, budget: float | str) -> JobDetail:
        def update(record: JobRecord, tables: Tables) -> JobRecord:
            try:
                job = Job.model_validate(dict(record.job) | {"budget": budget})
            except ValidationError as error:
                raise explain(error) from None
            if job == record.job and record.is_active:  # the same request again
                return record
            _require(record, "given more budget", "succeeded", "paused", "failed")
            if not job.has_more_budget_than(record.job):
                raise InputError(f"budget: it is {record.job.budget} now. Give a larger total, in the same unit.")
            check_recipe(job)
            self._check_can_run(record, tables)
            return record.model_copy(update=_REOPENED | {"job": job})

        return self._steer(caller, job_id, update)

    def delete(self, caller: Caller, job_id: str) -> None:
        folder = StoredJob(self._store, job_id).folder

        def decide(tables: Tables) -> Change:
            record = find_job(caller, job_id, tables)
            if record.is_active:
                raise ConflictError(f"Job {job_id} is {record.state}. Cancel it, and delete it once it has stopped.")
            owner = tables.users[record.owner]
            owner = owner.model_copy(update={"deleted_gpu_seconds": owner.deleted_gpu_seconds + record.gpu_seconds})
            return Change(jobs={job_id: None}, users={owner.name: owner}, trash={folder: datetime.now(UTC)})

        self._registry.change(decide)
        empty_trash(self._store, self._registry, folder)

    def _steer(self, caller: Caller, job_id: str, update: Callable[[JobRecord, Tables], JobRecord]) -> JobDetail:
        def decide(tables: Tables) -> Change | None:
            record = find_job(caller, job_id, tables)
            updated = update(record, tables)
            return None if updated == record else Change.of_job(updated)

        return self._detail(caller, self._registry.change(decide).jobs[job_id])

    def _check_can_run(self, record: JobRecord, tables: Tables) -> None:
        check_uploads(record, tables)
        owner, most = tables.users[record.owner], self._settings.max_active_jobs
        if reason := usage.past_gpu_quota(owner, tables, self._board.latest) or usage.past_storage_quota(owner, tables):
            raise ForbiddenError(reason)
        if sum(job.owner == owner.name and job.is_active for job in tables.open_jobs) >= most:
            raise ForbiddenError(f"{owner.name} has {most:,} jobs queued or running, which is the limit. Wait for one.")

    def _detail(self, caller: Caller, record: JobRecord) -> JobDetail:
        status = StoredJob(self._store, record.id).read(Status) if record.attempt else None
        if status and record.has_driver and status.attempt != record.attempt:  # the last driver's word is over
            status = Status(attempt=status.attempt, progress=status.progress)
        return detail_of(record, self._board.latest, status, caller.sees_dashboard)


def _first_with_key(record: JobRecord, tables: Tables) -> JobRecord | None:
    """The owner's job that was submitted with the same Idempotency-Key."""
    if record.idempotency is None:
        return None
    for other in tables.jobs.values():
        if other.owner == record.owner and other.idempotency and other.idempotency[0] == record.idempotency[0]:
            if other.idempotency != record.idempotency:
                raise InputError(f"Idempotency-Key: it was used for job {other.id}, which differs. Use a new key.")
            return other
    return None


def _require(record: JobRecord, action: str, *states: JobState) -> None:
    state = "cancelled" if record.wish == "cancel" and not record.outcome else record.state
    if state not in states:
        able = f"{', '.join(states[:-1])} or {states[-1]}"
        raise ConflictError(f"The state of job {record.id} is {state}, and only a {able} job can be {action}.")
