"""Times a steady epoch and a 2-epoch trial against stock Ultralytics and its `model.tune()`.

Both sides train the same model on the same pictures, with the same threads, one after the other in new processes.
Stock gets its fastest ordinary settings: cache=ram, no plots, no saving, no loggers and, when tuning, validation in
the last epoch only. Our trial validates both epochs and exports its weights. Our worker is warm, as it is for all but
a job's first trial; what warming costs is shown separately. CPU time is shown too, since other work disturbs it less.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks.stock import FAST, in_new_process, quiet_stock
from yolotune.data.prepare import Prepared, prepare
from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.settings import Settings
from yolotune.training.protocol import Run

EPOCH, TRIAL = "stock-epoch", "stock-tune-trial"
STEADY = {"optimizer": "AdamW", "lr0": 0.002, "warmup_bias_lr": 0.0, "close_mosaic": 0}
TUNED = {"optimizer": "AdamW", "warmup_bias_lr": 0.0}
SPACE = {"lr0": (1e-3, 1e-2)}  # so that a trial's work does not depend on what it drew


def _now() -> dict[str, float]:
    """`model.tune()` trains in child processes, which count once they have ended."""
    return {"seconds": time.perf_counter(), "cpu_seconds": sum(os.times()[:4])}


def _gaps(moments: list[dict[str, float]]) -> list[dict[str, float]]:
    return [{clock: later[clock] - earlier[clock] for clock in later} for earlier, later in pairwise(moments)]


def _inputs(given: argparse.Namespace) -> tuple[Path, Prepared]:
    from yolotune.training.ultralytics import family

    cache = Settings().cache
    model = family.fetch_model(given.model, cache)
    return model, prepare(given.data, task=family.model_task(model), imgsz=given.imgsz, seed=0, cache=cache)


def _ours(model: Path, data: Prepared, given: argparse.Namespace, folder: Path) -> dict:
    moments = [_now()]
    from yolotune.training.ultralytics import family

    # isort: split
    import torch
    from ultralytics.utils import NUM_THREADS  # what stock uses

    def open_job(train, **more):
        switches = {"channels_last": False} if given.bit_for_bit else {}
        job = Job(data="benchmark", imgsz=given.imgsz, train=train | switches, **more)
        setup = family.resolve(job, model, data.data, data.dataset)
        measured["versions"] = setup.versions
        return setup, family.open_trainer(setup, model, data.data, gpu=gpu, threads=NUM_THREADS)

    gpu = torch.cuda.is_available()
    measured = {"threads": NUM_THREADS, "device": torch.cuda.get_device_name() if gpu else "cpu"}
    if TRIAL in given.peers:
        setup, trainer = open_job(epochs=2, train=TUNED, space=SPACE)
        for number in range(1 + given.repeats):
            run = Run(setup.arguments({"lr0": 0.01 / (1 + number)}), number, 2, folder / f"trial-{number}", True)
            if (outcome := trainer.train(run, lambda _: True)) != "completed":
                raise RuntimeError(f"Our trial ended as {outcome}.")
            moments.append(_now())
        measured["first_trial"], *measured[TRIAL] = _gaps(moments)
    if EPOCH in given.peers:
        setup, trainer = open_job(epochs=given.repeats + 2, train=STEADY)
        ends: list[dict[str, float]] = []
        trainer.train(Run(setup.fixed, 0, given.repeats + 1, folder / "steady"), lambda _: not ends.append(_now()))
        measured[EPOCH] = _gaps(ends)
    return measured


def _stock(model: Path, data: Path, given: argparse.Namespace, folder: Path) -> dict:
    quiet_stock(folder)
    from ultralytics import YOLO

    fast = {"data": str(data), "imgsz": given.imgsz, "project": str(folder), **FAST}
    measured, repeats = {}, given.repeats
    if EPOCH in given.peers:
        ends: list[dict[str, float]] = []
        steady = YOLO(model)
        steady.add_callback("on_fit_epoch_end", lambda _: ends.append(_now()))
        steady.train(epochs=repeats + 2, **STEADY, **fast)  # the first epoch is slow to start, and the last one saves
        measured[EPOCH] = _gaps(ends)[:repeats]
    if TRIAL in given.peers:
        tuned, began = YOLO(model), _now()
        tuned.tune(iterations=repeats, epochs=2, val=False, space=dict(SPACE), name="tune", **TUNED, **fast)
        (whole,) = _gaps([began, _now()])
        trials = [json.loads(line) for line in (folder / "tune" / "tune_results.ndjson").read_text().splitlines()]
        if len(trials) != repeats or any(trial.get("failed_datasets") for trial in trials):
            raise RuntimeError("model.tune() had trials that failed, so its time means nothing.")
        measured[TRIAL] = [{clock: total / repeats for clock, total in whole.items()}]
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--imgsz", type=int, required=True)
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 101), metavar="N", help="epochs and trials")
    parser.add_argument("--peers", nargs="+", default=[EPOCH, TRIAL], choices=[EPOCH, TRIAL])
    parser.add_argument("--bit-for-bit", action="store_true", help="train ours with channels_last=False")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    # Stock takes the first GPU, and a worker takes all that it can see.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    try:
        model, data = in_new_process(_inputs, given)
    except InputError as error:
        parser.error(str(error))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = in_new_process(_ours, model, data, given, folder)
        stock = in_new_process(_stock, model, data.export(folder / "data"), given, folder)

    def mean(side: dict, peer: str, clock: str = "seconds") -> float:
        return statistics.mean(each[clock] for each in side[peer])

    speedup, by_cpu = (
        {peer: round(mean(stock, peer, clock) / mean(ours, peer, clock), 2) for peer in given.peers}
        for clock in ("seconds", "cpu_seconds")
    )
    title = f"{model.name} at {given.imgsz} px on {ours['device']}, threads: {ours['threads']}"
    caption = f"Our first trial, imports included: {ours['first_trial']['seconds']:.1f} s" if TRIAL in ours else None
    table = Table("Peer", "Stock (s)", "yolotune (s)", "Speed-up", "By CPU time", title=title, caption=caption)
    for peer in given.peers:
        seconds = (f"{mean(side, peer):.2f}" for side in (stock, ours))
        table.add_row(peer, *seconds, f"{speedup[peer]:.2f}x", f"{by_cpu[peer]:.2f}x")
    Console(markup=False).print(table)
    if given.json:
        raw = {"settings": vars(given), "yolotune": ours, "stock": stock}
        print(json.dumps({"speedup": speedup, "speedup_by_cpu_time": by_cpu} | raw))


if __name__ == "__main__":
    main()
