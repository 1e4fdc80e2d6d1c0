"""What the service and its client say to each other."""

from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from yolotune.domain.job import Job
from yolotune.domain.record import Specification
from yolotune.domain.status import Status

T = TypeVar("T")

JobState = Literal["queued", "running", "paused", "succeeded", "failed", "cancelled"]
Wish = Literal["run", "pause", "cancel"]
LOG_CURSOR = "Log-Cursor"
UPLOAD_ID = r"^[0-9a-f]{64}$"
USER_NAME = r"^[a-z0-9][a-z0-9._@-]{0,63}$"


class View(BaseModel):
    """Unknown fields are ignored, so that an older client can read a newer service."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Page(View, Generic[T]):
    items: list[T]
    next: str | None
    """Pass it as `after` to get the next page. Null on the last."""


class JobSummary(View):
    id: str
    name: str | None
    owner: str
    state: JobState
    wish: Wish
    """What the owner last asked for. A job stays `running` until its trials have stopped."""
    waiting: str | None
    """Why a queued job is not running."""
    error: str | None
    """Why a failed job failed."""
    priority: int
    created: datetime
    ended: datetime | None
    workers: int
    """How many it holds now."""
    best: float | None
    """The best objective so far."""
    gpu_hours: float

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")


class JobDetail(JobSummary):
    job: Job
    dataset: str | None
    """The id of its dataset. Null while an s3:// dataset is being copied."""
    status: Status | None
    """The driver's latest word: what it is doing, the plan and the progress."""
    dashboard: str | None
    """The path of the job in Ray's dashboard, on this service, for users who may see it."""


class Extension(Specification):
    budget: float | str = Field(description="The new total, in the same unit as the old one.")


class Artifact(View):
    name: str
    size: int


class UploadView(View):
    id: str
    """The SHA-256 of the archive; for a model, of its name, a newline and its bytes."""
    name: str | None
    owner: str
    size: int
    created: datetime


class DatasetView(UploadView):
    check: dict[str, Any]
    """What `yolotune check --json` prints."""


Amount = Annotated[float, Field(ge=0, le=1e9, strict=True)]


class Rights(Specification):
    """What the administrator grants a user. A null limit is no limit."""

    admin: bool = Field(default=False, strict=True, description="May see and change everything, users included.")
    dashboard: bool = Field(default=False, strict=True, description="May read Ray's dashboard, with everyone's logs.")
    weight: float = Field(
        default=1.0, ge=0.01, le=1e6, strict=True, description="Twice the weight gets twice the share of the GPUs."
    )
    max_gpus: Amount | None = Field(default=None, description="The most GPUs held at once.")
    max_gpu_hours: Amount | None = Field(default=None, description="The quota of GPU-hours, over all time.")
    max_storage_gb: Amount | None = Field(default=None, description="The quota of datasets, models and results.")


class TokenView(View):
    id: str
    created: datetime


class NewToken(TokenView):
    token: str
    """Shown only here."""


class UserView(View):
    name: str
    rights: Rights
    tokens: list[TokenView]
    gpu_hours: float
    storage_gb: float
    active_jobs: int


class ClusterView(View):
    error: str | None
    """Why Ray cannot be used, if it cannot."""
    nodes: int
    gpus: float
    gpus_in_use: float
    cpus: float
    cpus_in_use: float
    running_jobs: int
    queued_jobs: int


class FieldError(View):
    field: str
    message: str


class ProblemDocument(View):
    """RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []
