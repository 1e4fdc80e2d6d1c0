"""Small jobs for the families that share the native loop."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch

from yolotune.data.prepare import Prepared
from yolotune.domain.arguments import check_arguments
from yolotune.domain.fidelity import FULL
from yolotune.domain.job import Job
from yolotune.settings import Settings
from yolotune.training.models import load_family
from yolotune.training.protocol import WEIGHTS, Run

TIMM = "timm:test_resnet"


def publish_timm_weights(seed=0):
    """Random ones, where a download would have left timm's."""
    import timm
    from safetensors.torch import save_file

    torch.manual_seed(seed)
    network = timm.create_model("test_resnet", zero_init_last=False)
    path = Settings().cache / "models" / "test_resnet.r160_in1k.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(network.state_dict(), path)
    return network


@dataclass
class Trained:
    outcome: str
    epochs: list
    folder: Path

    @property
    def weights(self):
        return self.folder / WEIGHTS

    @property
    def saved(self):
        return torch.load(self.weights, weights_only=True)

    @property
    def curve(self):
        return [epoch.model_dump(exclude={"seconds"}) for epoch in self.epochs]


@dataclass
class Case:
    prepared: Prepared
    scratch: Path

    def resolve(self, model, **job):
        job = check_arguments(Job.model_validate({"data": "-", "model": model, "imgsz": 32, "epochs": 3} | job))
        return load_family(model).resolve(job, job.model, self.prepared.data, self.prepared.dataset)

    def open(self, model, setup):
        return load_family(model).open_trainer(setup, model, self.prepared.data, gpu=False, threads=1)

    def train(self, model, setup, config=None, *, stops=None, seed=0, fidelity=FULL):
        """Each segment on a trainer of its own."""
        epochs, folder = [], Path(tempfile.mkdtemp(dir=self.scratch))
        for stop in stops or [fidelity.schedule or setup.epochs]:
            run = Run(setup.arguments(config or {}), seed, stop, folder, True, fidelity)
            outcome = self.open(model, setup).train(run, lambda epoch: epochs.append(epoch) is None)
        return Trained(outcome, epochs, folder)


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)
