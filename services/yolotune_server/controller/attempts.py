"""What becomes of a job when its driver ends."""

from datetime import datetime

from yolotune.domain.status import Status
from yolotune_server.records.tables import JobRecord

MAX_CRASHES = 5


def last_word(record: JobRecord, status: Status | None) -> Status | None:
    return status if status and status.attempt == record.attempt and status.state != "running" else None


def charged(record: JobRecord, status: Status | None) -> JobRecord:
    """The record with the work that the driver reports. The journal's total is used, so none is counted twice."""
    if not (status and status.progress):
        return record
    added = max(0.0, status.progress.worker_seconds - record.worker_seconds)
    if (gpu_seconds := status.progress.gpu_seconds) is None:  # a status that version 0.1 wrote
        gpu_seconds = record.gpu_seconds + added * (status.placement.gpus if status.placement else 0)
    return record.model_copy(
        update={
            "best": status.progress.best,
            "worker_seconds": record.worker_seconds + added,
            "gpu_seconds": max(gpu_seconds, record.gpu_seconds),
        }
    )


def after_attempt(record: JobRecord, status: Status | None, cause: str, now: datetime) -> JobRecord:
    """`cause` is Ray's account of the end, for a driver that gave none."""
    word = last_word(record, status)
    ended = charged(record, status)
    crashes = 0 if word else 1 if ended.worker_seconds > record.worker_seconds else record.crashes + 1
    fields: dict[str, object] = {"has_driver": False, "crashes": crashes}
    if word and word.state == "succeeded":  # even if cancelled at the last moment: the result is there
        fields |= {"outcome": "succeeded", "ended": now}
    elif word and word.state == "failed" and record.wish != "cancel":
        fields |= {"outcome": "failed", "ended": now, "error": word.error}
    elif crashes >= MAX_CRASHES and record.wish == "run":
        error = f"The job's driver died {crashes} times in a row without making progress. The last time: {cause}"
        fields |= {"outcome": "failed", "ended": now, "error": error}
    return ended.model_copy(update=fields)
