"""The default recipe with one thing changed at a time, on the tasks that are not held out."""

import argparse
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.search.ours import run_ours
from benchmarks.search.table import Task, held_out, read_tasks
from yolotune.search import ladder
from yolotune.search.samplers import gp


def _prior(task: Task, quantile: float, seed: int) -> list[dict]:
    """A configuration that ends at about that quantile of the table, another for each seed."""
    order = np.argsort(task.results[:, -1])
    row = order[(int(quantile * len(order)) + seed) % len(order)]
    return [dict(zip(task.axes, task.points[row].tolist(), strict=True))]


ABLATIONS = {
    "as shipped": {},
    "random proposals": {"recipe": "asha"},
    "TPE proposals": {"options": {"searcher": "tpe"}},
    "no screening": {"recipe": "bo"},
    "several ladders": {"recipe": "hyperband-bo"},
    "30% in full trainings": {"options": {"refine": 0.3}},
    "no additive kernel": {"patch": (gp, {"_ADDITIVE": 0.0, "_JOINT": 6.5})},
    "rungs 3 times apart": {"patch": (ladder, {"_STEEPNESS": 1.0})},
    "a good prior": {"quantile": 0.95},
    "a wrong prior": {"quantile": 0.05},
    "a wrong prior that never fades": {"quantile": 0.05, "patch": (gp, {"_fading": lambda _: 0.25})},
}


def _regret(task: Task, seed: int, budget: float, quantile: float | None = None, **job) -> float:
    module, values = job.pop("patch", (None, {}))
    ladder._plan.cache_clear()
    with patch.multiple(module, **values) if module else nullcontext():
        return run_ours(task, seed, budget, priors=_prior(task, quantile, seed) if quantile else (), **job)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--curves", type=Path, nargs="+", required=True)
    parser.add_argument("--budget", type=float, default=5)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=ABLATIONS, default=list(ABLATIONS))
    given = parser.parse_args()
    tables = [read_tasks(file) for file in given.curves]
    tasks = [task for table in tables for task in table if not any(task is other for other in held_out(table))]
    for name in given.only:
        change = ABLATIONS[name]
        runs = np.array([[_regret(t, seed, given.budget, **change) for seed in range(given.seeds)] for t in tasks])
        error = np.sqrt(runs.var(axis=1).sum() / given.seeds) / len(tasks)
        print(f"{name:32}{runs.mean():.3f}, give or take {error:.3f}", flush=True)


if __name__ == "__main__":
    main()
