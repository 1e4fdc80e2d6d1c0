"""What can happen to a job. The journal stores these, so a change here is a change of the store format."""

from typing import Annotated, Literal

from pydantic import Field

from yolotune.domain.details import Confusion
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.job import Job
from yolotune.domain.measurements import Epoch, Evaluation, Outcome
from yolotune.domain.plan import Placement, Plan
from yolotune.domain.record import Config, Record, Split
from yolotune.domain.setup import Setup


class JobCreated(Record):
    kind: Literal["job_created"] = "job_created"
    job: Job
    setup: Setup
    model_digest: str
    model_name: str
    """Ultralytics reads a YAML model's size from its file name."""
    other_digests: dict[str, str] = {}
    """Of the other models in the space, by name."""
    asked: Job | None = None
    """As the user gave it, where `job` also holds a recipe's own space, settings and objective."""


class DriverStarted(Record):
    """Whatever an earlier driver had running is lost, and will be handed out again."""

    kind: Literal["driver_started"] = "driver_started"
    placement: Placement


class Planned(Record):
    """The first plan, or a new one for a larger budget, which opens the search again."""

    kind: Literal["planned"] = "planned"
    plan: Plan


class TrialCreated(Record):
    kind: Literal["trial_created"] = "trial_created"
    trial: int
    stage: str
    config: Config
    seed: int
    target: int
    """The epoch up to which it is to be trained."""
    repeats: int | None = None
    """The trial of the search that this one confirms."""
    fidelity: Fidelity = FULL
    examine: bool = False
    """On completion, count what its best weights take for what, on the train and val splits."""


class TrialPromoted(Record):
    kind: Literal["trial_promoted"] = "trial_promoted"
    trial: int
    target: int


class TrialsCut(Record):
    kind: Literal["trials_cut"] = "trials_cut"
    trials: list[int]


class SegmentStarted(Record):
    kind: Literal["segment_started"] = "segment_started"
    trial: int


class SegmentFinished(Record):
    kind: Literal["segment_finished"] = "segment_finished"
    trial: int
    outcome: Outcome
    epochs: list[Epoch]
    key: str | None = None
    """The checkpoint of a paused trial, or the weights of a completed repeat."""
    seconds: float = 0.0
    worker: str = ""
    gpus: float | None = None
    """Its share of a GPU, where that is not the placement's: trials are packed."""
    confusion: dict[Split, Confusion] = {}
    """Of an examined trial that has completed."""


class SegmentLost(Record):
    """Its worker died. The trial goes on from its checkpoint, and the lost work is not charged to the budget."""

    kind: Literal["segment_lost"] = "segment_lost"
    trial: int
    cause: str


class SearchEnded(Record):
    kind: Literal["search_ended"] = "search_ended"
    winner: int


class TrialScored(Record):
    """On the test split if there is one, otherwise on validation."""

    kind: Literal["trial_scored"] = "trial_scored"
    trial: int
    evaluation: Evaluation


class JobFailed(Record):
    kind: Literal["job_failed"] = "job_failed"
    cause: str


class JobSucceeded(Record):
    """Written once the result files are in the store."""

    kind: Literal["job_succeeded"] = "job_succeeded"


Event = Annotated[
    JobCreated
    | DriverStarted
    | Planned
    | TrialCreated
    | TrialPromoted
    | TrialsCut
    | SegmentStarted
    | SegmentFinished
    | SegmentLost
    | SearchEnded
    | TrialScored
    | JobFailed
    | JobSucceeded,
    Field(discriminator="kind"),
]
