"""Two jobs side by side."""

from typing import Annotated

from fastapi import Query, Response

from yolotune.report.sections.comparison import comparison_blocks, summarise
from yolotune_server.api.requests import TheService
from yolotune_server.service.jobs import find_job
from yolotune_server.service.paging import Window
from yolotune_server.web.pages import Visitor, new_router, page

router = new_router()

_OFFERED = 200
Chosen = Annotated[str, Query(max_length=100)]


@router.get("/compare")
def compare_page(service: TheService, caller: Visitor, a: Chosen = "", b: Chosen = "") -> Response:
    form = {"a": a, "b": b}
    names = {job.id: job.name for job in service.jobs.list(caller, Window(_OFFERED)).items}
    summaries, errors = [], {}
    for field, job_id in form.items():
        if job_id:
            record = find_job(caller, job_id)
            names[job_id] = record.job.name
            with service.outputs.history(record) as history:  # one at a time, since each is held under a lock
                if history:
                    summaries.append(summarise(history, f"{field.upper()}: {record.job.name or job_id}"))
                else:
                    errors[field] = ["This job has not started, so it has nothing to compare."]
    jobs = {job_id: f"{name} ({job_id})" if name else job_id for job_id, name in names.items()}
    items = comparison_blocks(*summaries) if len(summaries) == 2 else []
    return page("compare.html", caller=caller, form=form, errors=errors, jobs=jobs, items=items)
