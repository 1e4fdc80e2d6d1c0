"""Routes for jobs and what they leave."""

from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from fastapi import Depends, Header, Path, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.domain.record import Config
from yolotune.domain.result import Result
from yolotune.domain.views import LOG_CURSOR, Artifact, Extension, JobDetail, JobState, JobSummary, Page
from yolotune.store.journal import Batch
from yolotune.store.protocol import StoreError
from yolotune_server.api.downloads import FILE_ROUTE, download
from yolotune_server.api.requests import Bearer, Paged, TheCaller, TheService, new_router
from yolotune_server.records.tables import JobRecord, UploadKind
from yolotune_server.service.jobs import find_job

router = new_router("jobs")

_POLL_SECONDS = 1.0
JobId = Annotated[str, Path(max_length=100)]


async def _job(caller: TheCaller, id: JobId) -> JobRecord:
    return find_job(caller, id)


TheJob = Annotated[JobRecord, Depends(_job)]


@router.post("/v1/jobs", status_code=201)
def submit_job(
    service: TheService,
    caller: TheCaller,
    job: Job,
    response: Response,
    priority: Annotated[int, Query(ge=-100, le=100, description="Among your own jobs, higher goes first.")] = 0,
    idempotency_key: Annotated[
        str | None, Header(max_length=255, description="The same key again returns the same job.")
    ] = None,
) -> JobDetail:
    """Queue a job. `data` is a dataset's id or an s3:// address; `model` is a published name or a model's id."""
    detail = service.jobs.submit(caller, job, priority, idempotency_key)
    response.headers["Location"] = f"/v1/jobs/{detail.id}"
    return detail


@router.get("/v1/jobs")
def list_jobs(service: TheService, caller: TheCaller, window: Paged, state: JobState | None = None) -> Page[JobSummary]:
    """Your jobs, newest first. An administrator gets everyone's."""
    return service.jobs.list(caller, window, state)


@router.get("/v1/jobs/{id}")
def get_job(service: TheService, caller: TheCaller, id: JobId) -> JobDetail:
    """A job's state and progress."""
    return service.jobs.get(caller, id)


@router.post("/v1/jobs/{id}/pause")
def pause_job(service: TheService, caller: TheCaller, id: JobId) -> JobDetail:
    """Stop each trial at the end of its epoch, and keep it."""
    return service.jobs.pause(caller, id)


@router.post("/v1/jobs/{id}/resume")
def resume_job(service: TheService, caller: TheCaller, id: JobId) -> JobDetail:
    """Continue a paused or failed job."""
    return service.jobs.resume(caller, id)


@router.post("/v1/jobs/{id}/cancel")
def cancel_job(service: TheService, caller: TheCaller, id: JobId) -> JobDetail:
    """Stop the job for good. Its trials and log stay, and its checkpoints are deleted."""
    return service.jobs.cancel(caller, id)


@router.post("/v1/jobs/{id}/extend")
def extend_job(service: TheService, caller: TheCaller, id: JobId, extension: Extension) -> JobDetail:
    """Give a succeeded, paused or failed job a larger budget, and continue it."""
    return service.jobs.extend(caller, id, extension.budget)


@router.delete("/v1/jobs/{id}", status_code=204)
def delete_job(service: TheService, caller: TheCaller, id: JobId) -> None:
    """Delete a job that is not queued or running, with all its files."""
    service.jobs.delete(caller, id)


@router.get("/v1/jobs/{id}/trials")
def list_trials(service: TheService, record: TheJob, window: Paged) -> Page[Config]:
    """The rows of `trials.csv`, so far."""
    return service.outputs.trials(record, window)


@router.get("/v1/jobs/{id}/result", response_model=Result)
def get_result(service: TheService, record: TheJob) -> Response:
    """`result.json`, once the job has succeeded."""
    return Response(service.outputs.result(record), media_type="application/json")


@router.get("/v1/jobs/{id}/logs", response_class=StreamingResponse, responses={200: {"content": {"text/plain": {}}}})
def get_logs(
    service: TheService,
    record: TheJob,
    after: Annotated[str, Query(max_length=100, description=f"The header {LOG_CURSOR} of an earlier answer.")] = "",
) -> StreamingResponse:
    """The driver's log, as text."""
    pieces = service.outputs.log_pieces(record, after)
    headers = {LOG_CURSOR: pieces[-1]} if pieces else {}
    return StreamingResponse(service.outputs.log_text(record, pieces), media_type="text/plain", headers=headers)


@router.get("/v1/jobs/{id}/artifacts")
def list_artifacts(service: TheService, record: TheJob, window: Paged) -> Page[Artifact]:
    """The result files."""
    return service.outputs.artifacts(record, window)


@router.get("/v1/jobs/{id}/artifacts/{name:path}", **FILE_ROUTE)
def get_artifact(service: TheService, record: TheJob, name: str) -> StreamingResponse:
    """One result file, such as `weights/best.pt`."""
    return download(*service.outputs.open_artifact(record, name), name)


@router.get("/v1/jobs/{id}/inputs/{kind}", **FILE_ROUTE)
def get_input(service: TheService, caller: TheCaller, record: TheJob, kind: UploadKind) -> StreamingResponse:
    """The dataset's archive, or the uploaded model, that the job trained on."""
    stream, upload = service.uploads.open_input(caller, record, kind)
    return download(stream, upload.size, upload.key)


@router.get("/v1/jobs/{id}/events", response_class=EventSourceResponse)
async def stream_events(
    service: TheService,
    bearer: Bearer,
    record: TheJob,
    last_event_id: Annotated[int, Header(ge=0, le=10**8, description="Resume after this `journal` event.")] = 0,
    journal: Annotated[bool, Query(description="False leaves out the `journal` events.")] = True,
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events, until the job is no longer queued or running.

    `journal` is one batch of the job's journal, with its number as the id. `job` is what `GET /v1/jobs/{id}` returns,
    sent whenever it changes.
    """
    assert bearer

    def poll(after: int) -> tuple[JobDetail, list[Batch]]:
        # The job first: once it has ended, the journal that is read next is complete.
        detail = service.jobs.get(service.users.sign_in(bearer.credentials), record.id)
        return detail, service.outputs.batches(record, after) if journal else []

    sent = None
    while True:
        try:
            detail, batches = await run_in_threadpool(poll, last_event_id)
        except (InputError, StoreError):  # revoked, deleted or unavailable: reconnecting says which
            return
        for batch in batches:
            last_event_id = batch.number
            yield ServerSentEvent(event="journal", id=str(batch.number), data=batch)
        if detail != sent and (detail.is_active or not batches):
            yield ServerSentEvent(event="job", data=(sent := detail))
        if not (detail.is_active or batches):
            return
        await anyio.sleep(0.05 if batches else _POLL_SECONDS)
