"""One run of each tuner, timed from the start of its process, and the stock training that judges their winners."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import yaml
from joblib import cpu_count

from benchmarks.stock import FAST, in_new_process, quiet_stock
from yolotune.data.prepare import prepare
from yolotune.domain.errors import InputError
from yolotune.settings import Settings

_OPTIMIZER = {"optimizer": "AdamW"}
"""What model.tune() trains with, and leaves out of its result."""
_CONFIRMATION = 2


@dataclass(frozen=True)
class Problem:
    data: str
    """In Ultralytics' layout, with the same splits for every tuner."""
    model: str
    imgsz: int
    epochs: int
    train: dict

    @property
    def arguments(self) -> dict:
        return {"data": self.data, "imgsz": self.imgsz, "epochs": self.epochs, **self.train}


def open_problem(given: argparse.Namespace, folder: Path) -> Problem:
    from yolotune.training.ultralytics import family

    model = family.fetch_model(given.model, Settings().cache)
    data = prepare(given.data, task=family.model_task(model), imgsz=given.imgsz, seed=0, cache=Settings().cache)
    if "test" not in data.dataset.splits:
        raise InputError(f"--data: {given.data} has no test split, and too few pictures to hold one out.")
    return Problem(str(data.export(folder / "data")), str(model.absolute()), given.imgsz, given.epochs, given.train)


def _model_tune(problem: Problem, seed: int, iterations: int, folder: Path) -> dict:
    quiet_stock(folder)
    from ultralytics import YOLO

    arguments = problem.arguments | FAST | {"seed": seed, "project": str(folder), "name": "tune"}
    YOLO(problem.model).tune(iterations=iterations, val=False, **arguments)
    trials = [json.loads(line) for line in (folder / "tune" / "tune_results.ndjson").read_text().splitlines()]
    best = yaml.safe_load((folder / "tune" / "best_hyperparameters.yaml").read_bytes())
    return {"winner": _OPTIMIZER | best, "trials": [trial["fitness"] for trial in trials]}


def _model_tune_ray(problem: Problem, seed: int, iterations: int, folder: Path) -> dict:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    quiet_stock(folder, raytune=True)  # the callback through which ASHA hears of each epoch
    import ray
    import torch
    from ultralytics import YOLO
    from ultralytics.cfg import TASK2METRIC

    from yolotune.engine.cluster import lean_start

    with lean_start():  # as quick as ours, and without the process that asks cloud metadata addresses what it runs on
        ray.init("local", num_cpus=cpu_count(), include_dashboard=False, log_to_driver=False, _temp_dir=str(folder))
    model = YOLO(problem.model)
    arguments = problem.arguments | FAST | {"seed": seed, "project": str(folder)}
    results = model.tune(use_ray=True, iterations=iterations, gpu_per_trial=int(torch.cuda.is_available()), **arguments)
    if results.num_errors:
        raise RuntimeError(f"model.tune(use_ray=True) had trials that failed: {results.errors[0]}")
    metric = TASK2METRIC[model.task]
    best = {name: value for name, value in results.get_best_result(metric, "max").config.items() if name != "data"}
    return {"winner": _OPTIMIZER | best, "trials": [result.metrics[metric] for result in results]}


PEERS = {"model.tune": _model_tune, "model.tune-ray": _model_tune_ray}


def run_peer(name: str, problem: Problem, seed: int, iterations: int) -> dict:
    with tempfile.TemporaryDirectory(prefix="peer-") as folder:
        began = time.perf_counter()
        found = in_new_process(PEERS[name], problem, seed, iterations, Path(folder))
        return found | {"seconds": time.perf_counter() - began}


def run_ours(problem: Problem, seed: int, budget: float) -> dict:
    """The whole command with an empty cache, less the confirmation: the baseline, and all that follows the search."""
    from yolotune.local.folder import read_history

    job = {"model": problem.model, "budget": budget + _CONFIRMATION, "confirm_seeds": 1, "seed": seed}
    with tempfile.TemporaryDirectory() as name:
        file, out = Path(name, "job.yaml"), Path(name, "out")
        file.write_text(yaml.safe_dump(job | problem.arguments))
        command = [sys.executable, "-c", "from yolotune.cli.main import main; main()", "run", file, "--out", out]
        began = time.perf_counter()
        subprocess.run(command, env=os.environ | {"YOLOTUNE_CACHE": f"{name}/cache"}, stdout=sys.stderr, check=True)
        seconds, history = time.perf_counter() - began, read_history(out)
    search_end = max(at for at, segment in history.segments if not history.trials[segment.trial].is_repeat)
    repeats = sum(s.seconds for at, s in history.segments if at <= search_end and history.trials[s.trial].is_repeat)
    confirmation = history.seconds - search_end + repeats / history.placement.workers
    return {
        "winner": history.setup.arguments(history.winner.config),
        "trials": [trial.best for trial in history.searched],
        "seconds": seconds - confirmation,
        "confirmation_seconds": confirmation,
    }


def retrain(problem: Problem, settings: dict, seeds: list[int]) -> list[float]:
    """Stock's fitness on the test split, of the best epoch of a stock training on each seed."""
    with tempfile.TemporaryDirectory() as folder:
        return in_new_process(_retrain, problem, settings, seeds, Path(folder))


def _retrain(problem: Problem, settings: dict, seeds: list[int], folder: Path) -> list[float]:
    quiet_stock(folder)
    from ultralytics import YOLO

    scores = []
    for seed in seeds:
        model = YOLO(problem.model)
        model.train(**settings | problem.arguments | {"seed": seed, "plots": False, "project": str(folder)})
        scores.append(float(model.val(data=problem.data, split="test", plots=False, project=str(folder)).fitness))
    return scores
