"""Times yolotune and model.tune(), with and without Ray, to the same accuracy.

Each tuner's winner is retrained by stock Ultralytics on fresh seeds and scored on the test split, which no tuner sees.
Our budget grows, a separate run each time, until our mean accuracy is at least every peer's.
"""

import argparse
import hashlib
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, stdev

from rich.console import Console
from rich.table import Table

from benchmarks.end_to_end.tuners import PEERS, Problem, open_problem, retrain, run_ours, run_peer
from benchmarks.stock import in_new_process
from yolotune.domain.errors import InputError

_FRESH = 1000
"""The first of the seeds that no tuner trains with."""


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.end_to_end", description=__doc__)
    add = parser.add_argument
    add("--data", required=True)
    add("--model", required=True)
    add("--imgsz", type=int, required=True)
    add("--epochs", type=int, required=True)
    add("--seeds", type=int, default=3, help="of each tuner")
    add("--iterations", type=int, default=30, help="of each peer")
    add("--repeats", type=int, default=3, help="stock trainings of each winner")
    add("--budgets", type=float, nargs="*", default=[1.5, 3, 6, 12, 24], help="ours, in full trainings of search")
    add("--train", type=json.loads, default={}, help="arguments fixed for every tuner, as JSON")
    add("--work", type=Path, help="keeps each finished run, so that the same command continues")
    add("--json", action="store_true")
    given = parser.parse_args()
    if min(given.seeds, given.iterations, given.repeats, *given.budgets) < 1:
        parser.error("seeds, iterations, repeats and budgets start at 1")
    return given


def _measure(given: argparse.Namespace, problem: Problem, work: Path) -> tuple[list[float], dict, dict]:
    def once(name: str, run: Callable, *arguments):
        if not (file := work / f"{name}.json").is_file():
            file.with_suffix(".part").write_text(json.dumps(run(*arguments)))
            file.with_suffix(".part").replace(file)
        return json.loads(file.read_text())

    def judged(name: str, run: Callable[[int], dict]) -> list[dict]:
        runs = []
        for seed in range(given.seeds):
            found = once(f"{name}-{seed}", run, seed)
            fresh = [_FRESH + seed * given.repeats + repeat for repeat in range(given.repeats)]
            runs.append(found | {"scores": once(f"{name}-{seed}-scores", retrain, problem, found["winner"], fresh)})
        return runs

    baseline = once("baseline", retrain, problem, {}, [_FRESH + repeat for repeat in range(max(3, given.repeats))])
    peers = {name: judged(name, lambda seed, n=name: run_peer(n, problem, seed, given.iterations)) for name in PEERS}
    ours = {}
    for budget in sorted(given.budgets):
        ours[f"{budget:g}"] = runs = judged(f"yolotune-{budget:g}", lambda seed, b=budget: run_ours(problem, seed, b))
        if _accuracy(runs) >= max(map(_accuracy, peers.values())):
            break
    return baseline, peers, ours


def _accuracy(runs: list[dict]) -> float:
    return fmean(score for run in runs for score in run["scores"])


def _seconds(runs: list[dict], which: str = "seconds") -> float:
    return fmean(run[which] for run in runs)


def speedup(baseline: list[float], peer: list[dict], ours: list[list[dict]]) -> float | None:
    """At the least of our budgets that matches the peer; nothing is interpolated."""
    if _accuracy(peer) <= fmean(baseline):
        return None
    matching = (runs for runs in ours if _accuracy(runs) >= _accuracy(peer))
    return next((round(_seconds(peer) / _seconds(runs), 2) for runs in matching), 0.0)


def _show(baseline: list[float], peers: dict, ours: dict, speedups: dict) -> None:
    def row(runs: list[dict]) -> list[str]:
        means = [fmean(run["scores"]) for run in runs]
        spread = f"{stdev(means):.3f}" if len(means) > 1 else ""
        return [f"{_accuracy(runs):.3f}", spread, f"{_seconds(runs):.0f}"]

    table = Table("Tuner", "Test fitness", "Deviation over seeds", "Seconds", "Confirmation (s)", "Our speed-up")
    table.add_row("baseline", f"{fmean(baseline):.3f}")
    for name, runs in peers.items():
        table.add_row(name, *row(runs), "", "no gain to match" if speedups[name] is None else f"{speedups[name]:.1f}x")
    for budget, runs in ours.items():
        table.add_row(f"yolotune, {budget} trainings", *row(runs), f"{_seconds(runs, 'confirmation_seconds'):.0f}")
    Console(width=120, markup=False).print(table)


def main() -> None:
    given = _arguments()
    same = {
        name: getattr(given, name) for name in ("data", "model", "imgsz", "epochs", "iterations", "repeats", "train")
    }
    with tempfile.TemporaryDirectory() as folder:
        work = (given.work or Path(folder)) / hashlib.sha256(json.dumps(same).encode()).hexdigest()[:12]
        work.mkdir(parents=True, exist_ok=True)
        try:
            problem = in_new_process(open_problem, given, Path(folder))
        except InputError as error:
            raise SystemExit(str(error)) from None
        baseline, peers, ours = _measure(given, problem, work)
    speedups = {name: speedup(baseline, runs, list(ours.values())) for name, runs in peers.items()}
    _show(baseline, peers, ours, speedups)
    if given.json:
        print(json.dumps({"speedup": speedups, "settings": same, "baseline": baseline, **peers, "yolotune": ours}))


if __name__ == "__main__":
    main()
