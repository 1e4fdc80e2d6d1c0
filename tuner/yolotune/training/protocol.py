"""What the engine asks of a model family. Importing this does not import torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from yolotune.domain.dataset import Dataset
from yolotune.domain.details import Details
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.job import Job
from yolotune.domain.measurements import Epoch, Evaluation, Outcome
from yolotune.domain.record import Config, Split, Task
from yolotune.domain.setup import Setup
from yolotune.domain.variant import Variant

ULTRALYTICS = "yolotune.training.ultralytics.family"
CHECKPOINT = "checkpoint.pt"
WEIGHTS = "best.pt"


@dataclass(frozen=True)
class Run:
    """One trial's training, from where it stands up to epoch `stop` of its schedule."""

    arguments: Config
    seed: int
    stop: int
    folder: Path
    """Holds CHECKPOINT if the trial has started. A pause leaves the new one there."""
    keep_weights: bool = False
    """Carry the best epoch's weights along, and leave them in WEIGHTS on completion."""
    fidelity: Fidelity = FULL


@dataclass(frozen=True)
class Pace:
    batch: int
    """What `batch=-1`, or a share of GPU memory, comes to on this device; otherwise the batch as given."""
    start_seconds: float
    """What a segment costs before its first epoch, on a warm worker."""
    epoch_seconds: float
    variants: tuple[Variant, ...] = ()
    """The setup's, measured."""


class Trainer(Protocol):
    """Serves one job on one worker, and stays warm between its segments."""

    def train(self, run: Run, on_epoch: Callable[[Epoch], bool]) -> Outcome:
        """Reports each epoch, and pauses early after one for which `on_epoch` returns False.

        Divergence and lack of memory are outcomes; the epoch that meets them is not reported. Any other fault raises.
        """

    def score(self, weights: Path, split: Split, resamples: int) -> Evaluation: ...

    def probe(self) -> Pace:
        """Times one epoch of the baseline, and measures each variant."""


@runtime_checkable
class Inspector(Protocol):
    """A trainer that can also say how a model does, class by class and picture by picture."""

    def inspect(self, weights: Path, split: Split, folder: Path) -> Details:
        """Leaves LABELS and PREDICTIONS in the folder, as COCO JSON."""


class Family(Protocol):
    """A module. The engine imports it by name, and only in the processes that need it."""

    def default_model(self, task: Task) -> str: ...

    def fetch_model(self, name: str, cache: Path) -> Path: ...

    def model_task(self, model: Path) -> Task: ...

    def resolve(self, job: Job, model: Path, data: Path, dataset: Dataset) -> Setup: ...

    def open_trainer(self, setup: Setup, model: Path, data: Path, *, gpu: bool, threads: int) -> Trainer: ...

    def stock_settings(self, setup: Setup, config: Config, *, model: str, data: str) -> Config: ...
