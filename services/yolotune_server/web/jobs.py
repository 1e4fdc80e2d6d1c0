"""The queue, a job and its trials. A page comes at once, and its script then loads the slow parts."""

import io
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from fastapi import Response
from fastapi.responses import HTMLResponse

from yolotune.domain.history import History
from yolotune.domain.result import Result
from yolotune.report import files
from yolotune.report.html import body_in, report_html
from yolotune.report.sections.trial import trial_blocks
from yolotune.report.trials import trials_csv
from yolotune.store.jobs import StoredJob
from yolotune.store.protocol import MissingObjectError
from yolotune_server.api.downloads import download
from yolotune_server.api.jobs import JobId
from yolotune_server.api.requests import Paged, TheService
from yolotune_server.service.jobs import find_job
from yolotune_server.service.paging import Window
from yolotune_server.service.refusals import NotFoundError
from yolotune_server.service.views import state_of
from yolotune_server.web.pages import Visitor, go_to, new_router, page

router = new_router()

_LOG_PIECES = 50
_LOG_LINES = 300
_UNFINISHED: dict[str, Callable[[History], str]] = {
    files.REPORT: lambda history: report_html(history, None, {}),
    files.TRIALS: trials_csv,
}


@router.get("/")
def queue_page(service: TheService, caller: Visitor, window: Paged) -> Response:
    jobs, cluster = service.jobs.list(caller, window), service.cluster(caller.tables)
    return page("queue.html", caller=caller, jobs=jobs, cluster=cluster)


@router.get("/jobs/{id}")
def job_page(service: TheService, caller: Visitor, id: JobId) -> Response:
    job = service.jobs.get(caller, id)
    names = list(_UNFINISHED) if job.status and job.status.progress else []
    result = None
    if job.state == "succeeded":
        record = find_job(caller, id)
        names = [artifact.name for artifact in service.outputs.artifacts(record, Window()).items]
        result = Result.model_validate_json(service.outputs.result(record)) if files.RESULT in names else None
    return page(
        "job.html",
        caller=caller,
        job=job,
        result=result,
        files=sorted(names, key=lambda name: (name.startswith(files.COCO), name)),
    )


@router.post("/jobs/{id}/{action}")
def steer_job(
    service: TheService, caller: Visitor, id: JobId, action: Literal["pause", "resume", "cancel"]
) -> Response:
    return go_to(f"/jobs/{getattr(service.jobs, action)(caller, id).id}")


@router.get("/jobs/{id}/report")
def job_report(service: TheService, caller: Visitor, id: JobId) -> Response:
    record, stored = find_job(caller, id), StoredJob(service.store, id)
    if record.state == "succeeded":  # its driver has done the work
        with suppress(MissingObjectError):
            if body := body_in(stored.store.read(f"{stored.artifacts}/{files.REPORT}")):
                return HTMLResponse(body)
    body = service.reports.body(record, is_running=state_of(record, service.board.latest) == "running")
    return HTMLResponse(body or '<p class="empty">There are no trials to show.</p>')


@router.get("/jobs/{id}/log")
def job_log(service: TheService, caller: Visitor, id: JobId, trial: int | None = None) -> Response:
    record = find_job(caller, id)
    pieces = service.outputs.log_pieces(record)
    text = b"".join(service.outputs.log_text(record, pieces if trial else pieces[-_LOG_PIECES:]))
    lines = text.decode(errors="replace").splitlines()
    if trial:
        names_it = re.compile(rf"\b[Tt]rial (\d+, )*{trial}\b")
        lines = [line for line in lines if names_it.search(line)]
    return page("parts/log.html", lines=lines[-_LOG_LINES:])


@router.get("/jobs/{id}/trials/{number}")
def trial_page(service: TheService, caller: Visitor, id: JobId, number: int) -> Response:
    with service.outputs.history(find_job(caller, id)) as history:
        if history is None or number not in history.trials:
            raise NotFoundError(f"Job {id} has no trial {number}.")
        items = trial_blocks(history, history.trials[number])
    return page("trial.html", caller=caller, job=service.jobs.get(caller, id), number=number, items=items)


@router.get("/jobs/{id}/files/{name:path}")
def job_file(service: TheService, caller: Visitor, id: JobId, name: str) -> Response:
    record = find_job(caller, id)
    if record.state != "succeeded" and name in _UNFINISHED:
        with service.outputs.history(record) as history:
            if history:
                content = _UNFINISHED[name](history).encode()
                return download(io.BytesIO(content), len(content), name)
    return download(*service.outputs.open_artifact(record, name), name)
