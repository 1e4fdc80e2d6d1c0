"""A job as users see it: its record, and what the controller and its driver last said."""

from typing import Any

from yolotune.domain.status import Status
from yolotune.domain.views import JobDetail, JobState, JobSummary
from yolotune_server.controller.cluster import submission_id
from yolotune_server.records import usage
from yolotune_server.records.bulletin import Bulletin, Standing
from yolotune_server.records.tables import JobRecord
from yolotune_server.service.webhooks import without_secret

DASHBOARD = "/ray/"
_NOTHING_KNOWN = Standing()


def state_of(record: JobRecord, bulletin: Bulletin) -> JobState:
    """A driver that is given no worker is only queued."""
    is_waiting = record.wish == "run" and bulletin.jobs.get(record.id, _NOTHING_KNOWN).waiting
    return "queued" if record.state == "running" and is_waiting else record.state


def summary_of(record: JobRecord, bulletin: Bulletin) -> JobSummary:
    return JobSummary(**_facts(record, bulletin))


def detail_of(record: JobRecord, bulletin: Bulletin, status: Status | None, with_dashboard: bool) -> JobDetail:
    """The link is relative to the service's address, which only the client knows for sure."""
    link = f"{DASHBOARD}#/jobs/{submission_id(record)}" if with_dashboard and record.attempt else None
    job = without_secret(record.job)
    return JobDetail(**_facts(record, bulletin), job=job, dataset=record.dataset, status=status, dashboard=link)


def _facts(record: JobRecord, bulletin: Bulletin) -> dict[str, Any]:
    state = state_of(record, bulletin)
    standing = bulletin.jobs.get(record.id, _NOTHING_KNOWN) if record.is_active else _NOTHING_KNOWN
    return {
        **{name: getattr(record, name) for name in ("id", "owner", "wish", "error", "priority", "created", "ended")},
        "name": record.job.name,
        "state": state,
        "waiting": (standing.waiting or "It is about to be scheduled.") if state == "queued" else None,
        "workers": standing.workers,
        "best": record.best if standing.best is None else standing.best,
        "gpu_hours": usage.gpu_seconds(record, bulletin) / 3600,
    }
