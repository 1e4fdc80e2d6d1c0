"""Times a steady epoch and a 2-epoch trial against stock Ultralytics and its `model.tune()`.

Both sides train the same model on the same pictures, with the same threads, one after the other in new processes.
Stock gets its fastest ordinary settings: cache=ram, no plots, no saving, no loggers and, when tuning, validation in
the last epoch only. Our trial validates both epochs and exports its weights. Our worker is warm, as it is for all but
a job's first trial; what warming costs is shown separately.
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

from rich.console import Console
from rich.table import Table

from yolotune.data.prepare import Prepared, prepare
from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.settings import Settings
from yolotune.training.protocol import Run

STEADY = {"optimizer": "AdamW", "lr0": 0.002, "warmup_bias_lr": 0.0, "close_mosaic": 0}
TRIAL = {"optimizer": "AdamW", "warmup_bias_lr": 0.0}
SPACE = {"lr0": (1e-3, 1e-2)}  # so that a trial's work does not depend on what it drew


def _gaps(moments: list[float]) -> list[float]:
    return [later - earlier for earlier, later in pairwise(moments)]


def _inputs(data: str, name: str, imgsz: int) -> tuple[Path, Prepared]:
    from yolotune.training.ultralytics import family

    cache = Settings().cache
    model = family.fetch_model(name, cache)
    return model, prepare(data, task=family.model_task(model), imgsz=imgsz, seed=0, cache=cache)


def _ours(model: Path, data: Prepared, imgsz: int, repeats: int, folder: Path) -> dict:
    began = time.perf_counter()
    from yolotune.training.ultralytics import family

    # isort: split
    import torch
    from ultralytics.utils import NUM_THREADS  # what stock uses

    def open_job(**job):
        setup = family.resolve(Job(data="benchmark", imgsz=imgsz, **job), model, data.data, data.dataset)
        return setup, family.open_trainer(setup, model, data.data, gpu=torch.cuda.is_available(), threads=NUM_THREADS)

    setup, trainer = open_job(epochs=2, train=TRIAL, space=SPACE)
    moments = [began]
    for number in range(1 + repeats):
        run = Run(setup.arguments({"lr0": 0.01 / (1 + number)}), number, 2, folder / f"trial-{number}", True)
        if (outcome := trainer.train(run, lambda _: True)) != "completed":
            raise RuntimeError(f"Our trial ended as {outcome}.")
        moments.append(time.perf_counter())
    cold, *trials = _gaps(moments)

    setup, trainer = open_job(epochs=repeats + 2, train=STEADY)
    ends: list[float] = []
    trainer.train(Run(setup.fixed, 0, setup.epochs, folder / "steady"), lambda _: not ends.append(time.perf_counter()))
    return {
        "epoch_seconds": _gaps(ends)[:repeats],
        "trial_seconds": trials,
        "first_trial_seconds": cold,
        "threads": NUM_THREADS,
        "device": torch.cuda.get_device_name() if torch.cuda.is_available() else "cpu",
        "versions": setup.versions,
    }


def _stock(model: Path, data: Path, imgsz: int, repeats: int, folder: Path) -> dict:
    from matplotlib import font_manager

    (folder / "Ultralytics").mkdir()
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # only plots use them, but stock would download them
        shutil.copyfile(font_manager.findfont("DejaVu Sans"), folder / "Ultralytics" / font)
    os.environ.update(YOLO_CONFIG_DIR=str(folder), YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    os.chdir(folder)
    os.dup2(2, 1)  # its progress bars
    from ultralytics import YOLO, settings

    settings.update(dict.fromkeys(["sync", "raytune", "clearml", "comet", "dvc", "mlflow", "wandb"], False))
    fast = {"data": str(data), "imgsz": imgsz, "cache": "ram", "plots": False, "save": False, "project": str(folder)}
    ends: list[float] = []
    steady = YOLO(model)
    steady.add_callback("on_fit_epoch_end", lambda _: ends.append(time.perf_counter()))
    steady.train(epochs=repeats + 2, **STEADY, **fast)  # the first epoch is slow to start, and the last one saves

    tuned = YOLO(model)
    began = time.perf_counter()
    tuned.tune(iterations=repeats, epochs=2, val=False, space=dict(SPACE), name="tune", **TRIAL, **fast)
    seconds = time.perf_counter() - began
    trials = [json.loads(line) for line in (folder / "tune" / "tune_results.ndjson").read_text().splitlines()]
    if len(trials) != repeats or any(trial.get("failed_datasets") for trial in trials):
        raise RuntimeError("model.tune() had trials that failed, so its time means nothing.")
    return {"epoch_seconds": _gaps(ends)[:repeats], "tune_seconds": seconds, "tune_trials": repeats}


def _in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--imgsz", type=int, required=True)
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 101), metavar="N", help="epochs and trials")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    try:
        model, data = _in_new_process(_inputs, given.data, given.model, given.imgsz)
    except InputError as error:
        parser.error(str(error))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours = _in_new_process(_ours, model, data, given.imgsz, given.repeats, folder)
        stock = _in_new_process(_stock, model, data.export(folder / "data"), given.imgsz, given.repeats, folder)

    seconds = {
        "stock-epoch": (statistics.mean(stock["epoch_seconds"]), statistics.mean(ours["epoch_seconds"])),
        "stock-tune-trial": (stock["tune_seconds"] / stock["tune_trials"], statistics.mean(ours["trial_seconds"])),
    }
    speedup = {peer: round(theirs / mine, 2) for peer, (theirs, mine) in seconds.items()}
    title = f"{model.name} at {given.imgsz} px on {ours['device']}, threads: {ours['threads']}"
    caption = f"Our first trial, imports included: {ours['first_trial_seconds']:.1f} s"
    table = Table("Peer", "Stock (s)", "yolotune (s)", "Speed-up", title=title, caption=caption)
    for peer, (theirs, mine) in seconds.items():
        table.add_row(peer, f"{theirs:.2f}", f"{mine:.2f}", f"{speedup[peer]:.2f}x")
    Console(markup=False).print(table)
    if given.json:
        print(json.dumps({"speedup": speedup, "settings": vars(given), "yolotune": ours, "stock": stock}))


if __name__ == "__main__":
    main()
