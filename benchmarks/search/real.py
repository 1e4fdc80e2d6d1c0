"""Runs a job's search on real training in this process, and prints how its winner scores on fresh seeds.

The baseline is not trained, since the search never reads its scores.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from yolotune.data.prepare import prepare
from yolotune.domain.events import JobCreated, Planned
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.measurements import Epoch, Evaluation
from yolotune.domain.request import job_from_words
from yolotune.domain.trial import BASELINE, Trial
from yolotune.report.narration import narrate
from yolotune.search.confirmation import completed
from yolotune.search.scheduler import make_plan
from yolotune.search.simulator import simulate
from yolotune.settings import Settings
from yolotune.training.protocol import Run
from yolotune.training.ultralytics import family


class _Training:
    def __init__(self, setup, trainer, folder: Path) -> None:
        self._setup, self._trainer, self._folder = setup, trainer, folder
        self._segment: dict[int, Epoch] = {}

    def epoch(self, trial: Trial, number: int) -> Epoch | None:
        if trial.stage == BASELINE:
            return Epoch(epoch=number, objective=0.0)
        if number == trial.epochs + 1:
            epochs: list[Epoch] = []
            (folder := self._folder / str(trial.number)).mkdir(exist_ok=True)
            run = Run(self._setup.arguments(trial.config), trial.seed, trial.target, folder, fidelity=trial.fidelity)
            self._trainer.train(run, lambda epoch: not epochs.append(epoch))
            self._segment = {epoch.epoch: epoch for epoch in epochs}
        return self._segment.get(number)

    def evaluate(self, trial: Trial) -> Evaluation:
        return Evaluation(objective=0.0, metrics={}, resamples=[])


def search(job: Job) -> History:
    cache = Settings().cache
    model = family.fetch_model(job.model, cache)
    data = prepare(job.data, task=family.model_task(model), imgsz=job.imgsz, seed=job.seed, cache=cache)
    setup = family.resolve(job, model, data.data, data.dataset)
    history = History(JobCreated(job=job, setup=setup, model_digest="", model_name=model.name))
    history.apply(Planned(plan=make_plan(job, setup.pretrained, job.budget)))
    with tempfile.TemporaryDirectory() as folder:
        world = _Training(setup, family.open_trainer(setup, model, data.data, gpu=False, threads=1), Path(folder))
        simulate(history, world, observe=lambda event: (line := narrate(event, history)) and print(line, flush=True))
    return history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="+", help="as for yolotune run, with a model and a budget in trainings")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="the tuner's")
    given = parser.parse_args()
    runs = []
    for seed in given.seeds:
        history = search(job_from_words([*given.settings, f"seed={seed}"]))
        fresh = [trial.best for trial in completed(history, "tuned")]
        runs.append({"seed": seed, "searched": history.winner.best, "fresh": fresh, "config": history.winner.config})
        print(json.dumps(runs[-1]), flush=True)
    print(json.dumps({"mean": statistics.fmean(statistics.fmean(run["fresh"]) for run in runs), "runs": runs}))


if __name__ == "__main__":
    main()
