"""How long a decision takes at 1,000 trials, and how busy 64 simulated workers are kept."""

import argparse
import json
import time

import numpy as np

from benchmarks.search.ours import planned_job, simulated_job
from benchmarks.search.table import Task
from yolotune.domain.events import SegmentFinished, TrialCreated
from yolotune.domain.measurements import Epoch
from yolotune.search.samplers.table import SEARCHERS
from yolotune.search.scheduler import next_work

_SETTINGS, _EPOCHS = 18, 50


def _bowl() -> Task:
    points = np.random.default_rng(0).random((5000, _SETTINGS))
    epochs = np.arange(1, _EPOCHS + 1)
    return Task("bowl", points, np.outer(1 - ((points - 0.4) ** 2).mean(axis=1), epochs / (epochs + 3)), warmup=3.0)


def _decision_seconds(task: Task, searcher: str) -> float:
    """The slowest of five, the ladder's bookkeeping included, after 1,000 random trials."""
    history = planned_job(task, 0, 300, options={"searcher": searcher})
    for number, (point, curve) in enumerate(zip(task.points[:1000].tolist(), task.curves, strict=False), 1):
        config = history.setup.space.decode(point)
        history.apply(TrialCreated(trial=number, stage="screen", config=config, seed=0, target=4))
        epochs = [Epoch(epoch=epoch, objective=value) for epoch, value in enumerate(curve[:4], 1)]
        history.apply(SegmentFinished(trial=number, outcome="paused", epochs=epochs))
    seconds = []
    for _ in range(7):
        began = time.process_time()
        next_work(history, history.apply, workers=64)
        seconds.append(time.process_time() - began)
    assert len(history.searched) == 1006
    return max(seconds[2:])  # the first starts the baseline, and the second imports the sampler's library


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budgets", type=float, nargs="+", default=[640], help="for the 64 workers")
    given, task = parser.parse_args(), _bowl()
    figures = {f"decision_seconds_{name}": _decision_seconds(task, name) for name in SEARCHERS}
    for budget in given.budgets:
        history = simulated_job(task, 0, budget, workers=64, options={"first_rung": 12})
        figures[f"workers_64_budget_{budget:g}"] = {
            "busy": history.worker_seconds / (64 * history.seconds),
            "busy_before_confirmation": (history.worker_seconds - _EPOCHS) / (64 * (history.seconds - _EPOCHS)),
            "trials": len(history.searched),
            "repeated": len(history.searched) - len({str(trial.config) for trial in history.searched}),
        }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
