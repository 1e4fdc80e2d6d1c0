"""A job, resolved as a driver does it and trained as a worker does it, with no Ray."""

from contextlib import ExitStack

from yolotune.domain.fidelity import FULL
from yolotune.domain.launch import Launch
from yolotune.domain.request import job_from_keywords
from yolotune.engine.creation import create_job
from yolotune.engine.inputs import Inputs
from yolotune.training.mixed import open_job_trainer
from yolotune.training.mixing import export_trial
from yolotune.training.protocol import Run

SEED = 1


class Opened:
    def __init__(self, **settings):
        asked = job_from_keywords({"epochs": 3, "imgsz": 64} | settings)
        self.inputs = Inputs(Launch(job=asked), None, ExitStack())
        self.created = create_job(asked, self.inputs)
        self.job, self.setup = self.created.job, self.created.setup
        self.task = self.setup.dataset.task
        self.models = self.inputs.models(self.job, self.task)

    def open(self):
        """As on a worker that has just started."""

        def data_of(further):
            return self.inputs.data(self.task, further).data

        return open_job_trainer(self.setup, self.models, data_of, gpu=False, threads=1)

    def train(self, trainer, folder, config=None, *, stop=None, fidelity=FULL, seed=SEED, goes_on=True):
        """The outcome, and the epochs less their timings."""
        epochs = []

        def record(epoch):
            epochs.append(epoch.model_copy(update={"seconds": 0.0}))
            return goes_on

        folder.mkdir(parents=True, exist_ok=True)
        arguments = self.setup.arguments(self.setup.baseline if config is None else config)
        run = Run(arguments, seed, stop or fidelity.schedule or self.setup.epochs, folder, True, fidelity)
        return trainer.train(run, record), epochs

    def export(self, config):
        return export_trial(self.setup, config, model=self.models.own, data=self.job.data)
