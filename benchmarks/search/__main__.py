"""Runs our recipe and the peers on tables of learning curves, and prints regrets and speed-ups."""

import argparse
import json
import os
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from rich.console import Console
from rich.table import Table

from benchmarks.search.figures import OURS, REFERENCE, Regrets, plot, summarise
from benchmarks.search.ours import run_ours
from benchmarks.search.peers import PEERS, RUNNERS_UP, remembered_peer
from benchmarks.search.table import Task, held_out, read_tasks
from yolotune.settings import Settings


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    add = parser.add_argument
    add("--curves", type=Path, nargs="+", required=True, help="parquet files")
    add("--seeds", type=int, default=10)
    add("--our-seeds", type=int, help="if not the same; each of our budgets is a run of its own")
    add("--slow-seeds", type=int, default=3, help="at most this many for research, which is by far the slowest")
    add("--budgets", type=float, nargs="+", default=[1, 1.5, 2.5, 4, 5, 7, 10, REFERENCE])
    add("--workers", type=int, default=1, help="simulated")
    add("--peers", nargs="*", choices=PEERS | RUNNERS_UP, default=list(PEERS))
    add("--held-out", action="store_true", help="only the tasks on which no design was chosen")
    add("--job", type=json.loads, default={}, help='changes to our job, as in \'{"options": {"eta": 4}}\'')
    add("--processes", type=int, default=os.cpu_count())
    add("--cache", type=Path, default=Settings().cache / "benchmarks", help="keeps the peers' runs, never ours")
    add("--plot", type=Path, help="a picture to write")
    add("--json", action="store_true")
    given = parser.parse_args()
    given.budgets = sorted(set(given.budgets))
    if given.budgets[0] < 1 or min(given.seeds, given.slow_seeds, given.workers) < 1:
        parser.error("budgets, seeds and workers start at 1")
    if missing := [file for file in given.curves if not file.is_file()]:
        parser.error(f"--curves: there is no file {missing[0]}")
    return given


def _run(name: str, task: Task, seed: int, given: argparse.Namespace) -> list[float]:
    if name == OURS:
        return [run_ours(task, seed, budget, given.workers, **given.job) for budget in given.budgets]
    regrets = remembered_peer(name, task, seed, given.budgets[-1], given.workers, given.cache)
    return [regrets[int(budget * task.epochs) - 1] for budget in given.budgets]


def _measure(tasks: list[Task], given: argparse.Namespace) -> Regrets:
    regrets = {}
    for name in [OURS, *given.peers]:
        seeds = {OURS: given.our_seeds, "research": min(given.seeds, given.slow_seeds)}.get(name) or given.seeds
        Console(stderr=True).print(f"{name}: {len(tasks)} tasks, {seeds} seeds")
        runs = Parallel(given.processes)(delayed(_run)(name, t, seed, given) for t in tasks for seed in range(seeds))
        regrets[name] = np.reshape(runs, (len(tasks), seeds, -1))
    return regrets


def _show(title: str, summary: dict, budgets: list[float]) -> None:
    columns = ["Tuner", *(f"{budget:g}" for budget in budgets), "Speed-up (95%)"]
    table = Table(*columns, title=f"Regret by full trainings: {title}", box=None)
    for name, regret in summary["regret"].items():
        ratio = ""
        if name in summary["speedup"]:
            ratio = "{:.1f}x ({:.1f} to {:.1f})".format(summary["speedup"][name], *summary["speedup_interval"][name])
        table.add_row(name, *(f"{value:.3f}" for value in regret), ratio)
    Console(width=120, markup=False).print(table)


def main() -> None:
    given = _arguments()
    tables = {file.stem: read_tasks(file) for file in given.curves}
    unseen = [task for table in tables.values() for task in held_out(table)]
    tasks = unseen if given.held_out else [task for table in tables.values() for task in table]
    if not tasks:
        raise SystemExit("--curves: there are no such tasks.")
    regrets = _measure(tasks, given)
    groups = tables | {"held out": unseen, "all": tasks}
    summaries = {}
    for title, group in groups.items():
        if rows := [row for row, task in enumerate(tasks) if any(task is member for member in group)]:
            summaries[title] = summarise({name: runs[rows] for name, runs in regrets.items()}, given.budgets)
            if title != "all" or (len(tables) > 1 and not given.held_out):
                _show(title, summaries[title], given.budgets)
    if given.plot:
        plot({title: summaries[title] for title in tables if title in summaries}, given.budgets, given.plot)
    if given.json:
        raw = {name: runs.tolist() for name, runs in regrets.items()}
        facts = {"budgets": given.budgets, "workers": given.workers, "tasks": [task.name for task in tasks]}
        print(json.dumps(summaries["all"] | facts | {"groups": summaries, "runs": raw}))


if __name__ == "__main__":
    main()
