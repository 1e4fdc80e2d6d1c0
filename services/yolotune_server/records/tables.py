"""The service's records. The registry stores these, so a change here is a change of the store format."""

from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from yolotune.domain.job import Job
from yolotune.domain.record import Record
from yolotune.domain.views import JobState, Rights, Wish

UploadKind = Literal["dataset", "model"]


class User(Record):
    name: str
    rights: Rights = Rights()
    deleted_gpu_seconds: float = 0.0
    """Of jobs since deleted, which still count against the quota."""


class Token(Record):
    """Filed under the SHA-256 of the token, which is random, so a slow hash would add nothing."""

    id: str
    user: str
    created: datetime


class Upload(Record):
    kind: UploadKind
    id: str
    owner: str
    name: str | None
    key: str
    """Alone in a folder that no other upload shares, so that deleting one never races with storing it again."""
    size: int
    created: datetime
    source: str | None = None
    """For a dataset copied from S3, a digest of the objects' keys and versions."""

    @property
    def folder(self) -> str:
        return self.key.rpartition("/")[0]


def upload_row(owner: str, upload_id: str) -> str:
    return f"{owner}/{upload_id}"


class JobRecord(Record):
    id: str
    owner: str
    created: datetime
    job: Job
    dataset: str | None
    """The id of the owner's upload. None until an s3:// dataset has been copied."""
    further: dict[str, str] = Field(default={}, exclude_if=lambda ids: not ids)
    """As `dataset`, for those of the job's further datasets that are there."""
    model: str | None = None
    """The id of the owner's upload, unless the job names one of Ultralytics' models."""
    priority: int = 0
    idempotency: tuple[str, str] | None = None
    """Digests of the Idempotency-Key and of the request that carried it."""
    wish: Wish = "run"
    attempt: int = 0
    has_driver: bool = False
    """From the decision to start `attempt` until it is known to have ended."""
    crashes: int = 0
    """Drivers in a row that died with no progress made."""
    outcome: Literal["succeeded", "failed", "cancelled"] | None = None
    error: str | None = None
    ended: datetime | None = None
    notified: datetime | None = None
    """The `ended` of which its webhook was last told."""
    # The rest is as of the end of the last attempt.
    best: float | None = None
    worker_seconds: float = 0.0
    gpu_seconds: float = 0.0
    size: int = 0

    @property
    def state(self) -> JobState:
        if self.outcome:
            return self.outcome
        if self.has_driver:
            return "running"
        return "queued" if self.wish == "run" else "paused" if self.wish == "pause" else "cancelled"

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def uncopied(self) -> dict[str | None, str]:
        """The s3:// addresses that are yet to be copied. None is the name of the job's own dataset."""
        own: dict[str | None, str] = {} if self.dataset else {None: self.job.data}
        return own | {name: address for name, address in self.job.further_data.items() if name not in self.further}

    def with_copy(self, name: str | None, upload_id: str) -> "JobRecord":
        return self.model_copy(update={"further": self.further | {name: upload_id}} if name else {"dataset": upload_id})

    @property
    def position(self) -> str:
        """Sorts by age."""
        return f"{self.created:%Y%m%d%H%M%S%f}-{self.id}"


class Change(Record):
    """Rows to put, and rows to remove (None), all at once."""

    users: dict[str, User | None] = {}
    tokens: dict[str, Token | None] = {}
    uploads: dict[str, Upload | None] = {}
    jobs: dict[str, JobRecord | None] = {}
    trash: dict[str, datetime | None] = {}
    leases: dict[str, str | None] = {}

    @classmethod
    def of_job(cls, record: JobRecord, **fields: object) -> "Change":
        return cls(jobs={record.id: record.model_copy(update=fields)})


class Tables(Record):
    users: dict[str, User] = {}
    tokens: dict[str, Token] = {}
    uploads: dict[str, Upload] = {}
    jobs: dict[str, JobRecord] = {}
    trash: dict[str, datetime] = {}
    """Folders of the store, each with the time from which it is to be emptied."""
    leases: dict[str, str] = {}
    """Which replica has a role."""

    def after(self, change: Change) -> "Tables":
        tables: dict[str, Any] = {}
        for name, rows in change:
            table = getattr(self, name)
            tables[name] = {key: row for key, row in (table | rows).items() if row is not None} if rows else table
        return Tables.model_construct(**tables)

    def upload(self, owner: str, upload_id: str | None) -> Upload | None:
        return self.uploads.get(upload_row(owner, upload_id)) if upload_id else None

    @cached_property
    def newest_jobs(self) -> list[JobRecord]:
        return sorted(self.jobs.values(), key=lambda record: (record.created, record.id), reverse=True)

    @cached_property
    def unannounced_jobs(self) -> list[JobRecord]:
        return [job for job in self.jobs.values() if job.job.webhook and job.ended and job.ended != job.notified]

    @cached_property
    def open_jobs(self) -> list[JobRecord]:
        """Those that the controller has something to do for, oldest first."""
        return [job for job in reversed(self.newest_jobs) if not job.outcome and job.state != "paused"]
