"""The base of a user's own trainer. It writes the model, an epoch and a test; the rest of the protocol is here."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import torch

from yolotune.domain.arguments import check_arguments
from yolotune.domain.dataset import Dataset
from yolotune.domain.errors import InputError
from yolotune.domain.families.own import own_profile_of
from yolotune.domain.families.profile import Profile
from yolotune.domain.job import Job
from yolotune.domain.record import Config, Split, Task
from yolotune.domain.setup import Setup
from yolotune.domain.space import Space
from yolotune.training.defaults import export_from_defaults, setup_from_defaults
from yolotune.training.objective import resolve_objective
from yolotune.training.protocol import Export, Trainer


@dataclass(frozen=True)
class Trial:
    name: str
    """What follows the colon in the job's model."""
    settings: dict[str, Any]
    data: Path
    """For classify, the folder of the splits, each with a folder a class. Otherwise a data.yaml in YOLO's layout."""
    classes: list[str]
    epochs: int
    imgsz: int
    device: torch.device


class OwnTrainer(ABC):
    """Made anew for each stretch of a trial. Every attribute that has a `state_dict` is saved and restored."""

    task: ClassVar[Task]
    metrics: ClassVar[Sequence[str]]
    """Those of the task's metrics that it reports. The first is the default objective."""
    defaults: ClassVar[Config]
    """Every setting that it reads. These values are the baseline; one that is an int takes only whole numbers."""
    space: ClassVar[Mapping[str, Any]]
    """The default space, written as in a job."""
    pretrained: ClassVar[bool] = False

    model: torch.nn.Module
    """Its `state_dict` at the best epoch is exported."""

    @abstractmethod
    def __init__(self, trial: Trial) -> None: ...

    @abstractmethod
    def train_epoch(self) -> float:
        """Returns the mean loss."""

    @abstractmethod
    def test(self, split: Split) -> Sequence[Any]:
        """One result for each picture, always in the same order."""

    def summarise(self, results: Sequence[Any]) -> Mapping[str, float]:
        """The metrics of some pictures' results, and `loss` if there is one. By default, the mean of each key."""
        return {name: fmean(float(result[name]) for result in results) for name in results[0]}

    # With the rest, the class itself is a `Family`.

    @classmethod
    def profile(cls, prefix: str) -> Profile:
        return own_profile_of(prefix, cls.task, cls.defaults, Space.model_validate({"dimensions": cls.space}))

    @classmethod
    def resolve(cls, job: Job, model: str, data: Path, dataset: Dataset) -> Setup:
        aimed = job.model_copy(update={"objective": job.objective or cls.metrics[0]})
        objective = resolve_objective(aimed, data, dataset, dict(enumerate(dataset.classes)))
        if missing := [name for name in objective.weights if name not in cls.metrics]:
            raise InputError(f"objective: {model} does not report {missing[0]}. Give one of {', '.join(cls.metrics)}.")
        space = check_arguments(Job(data=job.data, model=model, space=dict(cls.space))).space

        def shape_of(settings: Config) -> object:
            name, cpu = model.partition(":")[2], torch.device("cpu")
            built = cls(Trial(name, dict(settings), data, dataset.classes, job.epochs, job.imgsz, cpu)).model
            return [weights.shape for weights in built.parameters()]

        return setup_from_defaults(
            job,
            dataset,
            defaults=cls.defaults,
            space=space or {},
            objective=objective,
            pretrained=cls.pretrained,
            versions={"torch": str(torch.__version__)},
            shape_of=shape_of,
        )

    @classmethod
    def open_trainer(cls, setup: Setup, model: str, data: Path, *, gpu: bool, threads: int) -> Trainer:
        from yolotune.training.own_loop import OwnLoop

        return OwnLoop(cls, setup, model, data, gpu=gpu, threads=threads)

    @classmethod
    def export(cls, setup: Setup, config: Config, *, model: str, data: str) -> Export:
        use = "python -c 'import sys, torch; print(list(torch.load(sys.argv[1])))' weights/best.pt"
        return export_from_defaults(setup, config, model=model, data=data, use=use)
