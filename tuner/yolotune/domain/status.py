"""The summary that a driver keeps in the store, so that nobody has to read the journal to see how a job is doing."""

from typing import Literal

from yolotune.domain.plan import Nodes, Placement, Plan
from yolotune.domain.record import Record
from yolotune.domain.trial import TrialState


class RunningTrial(Record):
    trial: int
    stage: str
    epoch: int
    target: int
    best: float | None


class Progress(Record):
    plan: Plan
    objective: str
    full_epochs: int
    """The epochs of one full training."""
    spent_epochs: int
    planned_epochs: int
    seconds: float
    seconds_left: float | None
    worker_seconds: float
    gpu_seconds: float | None = None
    trials: dict[TrialState, int]
    running: list[RunningTrial]
    best: float | None
    best_trial: int | None
    baseline: float | None
    notes: list[str]


class Status(Record):
    state: Literal["running", "stopped", "succeeded", "failed"] = "running"
    """Any but `running` is the driver's last word."""
    attempt: int = 0
    """Which driver wrote this, as counted by whoever starts them."""
    activity: str = "starting"
    error: str | None = None
    bad_input: bool = False
    placement: Placement | None = None
    reach: list[Nodes] = []
    """The most nodes that Ray's autoscaler may provide; empty where there is none."""
    demand: int = 0
    """How many workers the job could keep busy now."""
    held: int = 0
    """How many it has reserved or asked Ray for."""
    progress: Progress | None = None
