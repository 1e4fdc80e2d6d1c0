"""What the engine asks of a model family. Importing this does not import torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar, runtime_checkable

from yolotune.domain.dataset import Dataset
from yolotune.domain.details import Details
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.job import Job
from yolotune.domain.measurements import Epoch, Evaluation, Outcome
from yolotune.domain.record import Config, Split, Task
from yolotune.domain.setup import Setup
from yolotune.domain.variant import Variant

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
    """Carry the best epoch's weights along, and leave them in WEIGHTS on completion. That file is what is exported."""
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


@dataclass(frozen=True)
class Export:
    """What goes with a trial's weights. Commands are run in the job's folder, and name its files from there."""

    settings: Config
    """`best_hyperparameters.yaml`. It holds `task`, `model` and `data`; `model` may name one of `files`."""
    train: str
    """The command that repeats the trial."""
    use: str
    """One line that loads or runs `weights/best.pt`, without yolotune."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Whatever else either needs, each under `repeat/`."""


Model = TypeVar("Model", Path, str, contravariant=True)
"""An Ultralytics model is a file. Any other is its full name, such as timm:resnet18."""


class Family(Protocol[Model]):
    """A module, imported only by drivers and workers.

    A family of names is given one model at a time, and never finds `model` in a space or in a run's arguments.
    """

    def resolve(self, job: Job, model: Model, data: Path, dataset: Dataset) -> Setup:
        """The job has been checked against the family's profile. `Setup.baseline` states the baseline."""

    def open_trainer(self, setup: Setup, model: Model, data: Path, *, gpu: bool, threads: int) -> Trainer: ...

    def export(self, setup: Setup, config: Config, *, model: str, data: str) -> Export: ...


class FileFamily(Family[Path], Protocol):
    def default_model(self, task: Task) -> str: ...

    def fetch_model(self, name: str, cache: Path) -> Path: ...

    def model_task(self, model: Path) -> Task: ...
