"""The other tuners: their own libraries, with the settings that their documentation gives.

Each is a generator for one trial. It yields the point to train, is sent the best value so far after every epoch, and
returns to end the trial. All maximise, and all are told the same values.
"""

import itertools
import json
import logging
import tempfile
import warnings
from datetime import datetime
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.search.table import Lookup, Task


def _random(task: Task, seed: int):
    rng = np.random.default_rng(seed)

    def trial(_):
        yield rng.random(len(task.axes))
        for _ in range(task.epochs - 1):
            yield

    return trial


def _ray_asha_tpe(task: Task, seed: int):
    """As ultralytics/utils/tuner.py builds them."""
    from optuna.samplers import TPESampler
    from ray import tune
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch

    sampler = TPESampler(multivariate=True, constant_liar=True, seed=seed)
    search = OptunaSearch({axis: tune.uniform(0, 1) for axis in task.axes}, "value", "max", sampler=sampler)
    asha = ASHAScheduler("epoch", "value", "max", task.epochs, min(10, task.epochs), reduction_factor=3)

    def trial(number):
        handle = SimpleNamespace(trial_id=str(number))
        config = search.suggest(handle.trial_id)
        asha.on_trial_add(None, handle)
        result = {"epoch": 1, "value": (yield [config[axis] for axis in task.axes])}
        while asha.on_trial_result(None, handle, result) == asha.CONTINUE:
            search.on_trial_result(handle.trial_id, result | {"training_iteration": result["epoch"]})
            result = {"epoch": result["epoch"] + 1, "value": (yield)}
        search.on_trial_complete(handle.trial_id, result)

    return trial


def _optuna(task: Task, seed: int, sampler, pruner=None):
    import optuna

    # The Hyperband pruner draws a trial's bracket from the study's name.
    study = optuna.create_study(study_name=f"seed-{seed}", direction="maximize", sampler=sampler, pruner=pruner)

    def trial(_):
        asked = study.ask()
        value = yield [asked.suggest_float(axis, 0, 1) for axis in task.axes]
        for epoch in range(1, task.epochs):
            if pruner:
                asked.report(value, epoch)
                if asked.should_prune():
                    study.tell(asked, state=optuna.trial.TrialState.PRUNED)
                    return
            value = yield
        study.tell(asked, value)

    return trial


def _optuna_hyperband(task: Task, seed: int):
    import optuna

    pruner = optuna.pruners.HyperbandPruner(min_resource=1, max_resource=task.epochs, reduction_factor=3)
    return _optuna(task, seed, optuna.samplers.TPESampler(multivariate=True, constant_liar=True, seed=seed), pruner)


def _optuna_gp(task: Task, seed: int):
    import optuna

    return _optuna(task, seed, optuna.samplers.GPSampler(seed=seed))


def _dehb(task: Task, seed: int):
    """It asks for a point again to promote it, and is charged only for the further epochs."""
    from dehb import DEHB
    from loguru import logger

    np.random.seed(seed)
    with tempfile.TemporaryDirectory() as folder:
        dehb = DEHB(
            dimensions=len(task.axes),
            min_fidelity=1,
            max_fidelity=task.epochs,
            eta=3,
            n_workers=1,
            seed=seed,
            save_freq="end",
            output_path=folder,
        )
        logger.remove()

    def trial(_):
        job = dehb.ask()
        epochs = round(job["fidelity"])
        value = yield job["config"]
        for _ in range(epochs - 1):
            value = yield
        dehb.tell(job, {"fitness": -value, "cost": epochs})

    return trial


def _syne_tune(method: str, task: Task, seed: int):
    from syne_tune.backend.trial_status import Trial
    from syne_tune.config_space import uniform
    from syne_tune.optimizer import baselines

    np.random.seed(seed)
    space = {axis: uniform(0, 1) for axis in task.axes}
    scheduler = getattr(baselines, method)(space, metric="loss", time_attr="epoch", max_t=task.epochs, random_seed=seed)

    def trial(number):
        handle = Trial(number, scheduler.suggest().config, datetime.now())
        scheduler.on_trial_add(handle)
        result = {"epoch": 1, "loss": -(yield [handle.config[axis] for axis in task.axes])}
        while scheduler.on_trial_result(handle, result) == "CONTINUE":
            result = {"epoch": result["epoch"] + 1, "loss": -(yield)}
        scheduler.on_trial_remove(handle)

    return trial


PEERS = {
    "random": _random,
    "ray-asha-tpe": _ray_asha_tpe,
    "optuna-hyperband": _optuna_hyperband,
    "optuna-gp": _optuna_gp,
    "dehb": _dehb,
    "research": partial(_syne_tune, "ASHACQR"),  # conformal quantile regression (Salinas et al. 2023)
}
RUNNERS_UP = {"syne-bohb": partial(_syne_tune, "BOHB"), "syne-asha-bore": partial(_syne_tune, "ASHABORE")}
"""Syne Tune's other model-based multi-fidelity methods, to check that `research` is its best."""


def run_peer(name: str, task: Task, seed: int, budget: float, workers: int) -> list[float]:
    """The regret after each epoch spent. The workers take an epoch each in turn."""
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    start, lookup, numbers = (PEERS | RUNNERS_UP)[name](task, seed), Lookup(task), itertools.count()
    rows: dict[tuple, int] = {}
    paid = np.zeros(len(task.points), dtype=int)

    def work():
        """Yields the value after each epoch that has to be trained."""
        while True:
            trial = start(next(numbers))
            point = tuple(next(trial))
            if name != "dehb" or point not in rows:
                rows[point] = lookup.take(point)
                paid[rows[point]] = 0
            row = rows[point]
            for epoch, value in enumerate(task.results[row].tolist()):
                has_diverged = np.isnan(task.curves[row, :epoch]).any()
                if epoch >= paid[row] and not has_diverged:
                    paid[row] += 1
                    yield value
                try:
                    trial.send(value)
                except StopIteration:
                    break

    turns = itertools.islice(itertools.cycle([work() for _ in range(workers)]), int(budget * task.epochs))
    return task.regret(np.maximum.accumulate([next(worker) for worker in turns])).tolist()


def remembered_peer(name: str, task: Task, seed: int, budget: float, workers: int, folder: Path) -> list[float]:
    """No peer plans for its budget, so a longer run also answers for a shorter one."""
    file = folder / f"{task.digest}-{name}-{workers}-{seed}.json"
    if not file.is_file() or len(regrets := json.loads(file.read_text())) < int(budget * task.epochs):
        regrets = run_peer(name, task, seed, budget, workers)
        folder.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".part").write_text(json.dumps(regrets))
        file.with_suffix(".part").replace(file)
    return regrets[: int(budget * task.epochs)]
