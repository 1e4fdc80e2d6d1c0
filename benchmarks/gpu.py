"""Trials per hour on one GPU, beside `model.tune()`; the rate of augmentation; and each opt-in speed-up's accuracy.

It makes its own data, uses neither Ray nor the network, and ends within 8 minutes: a part that overruns its time is
stopped and reported as missing. A trial trains yolo11n from scratch at 640 px. Stock gets cache=ram, 8 loader workers,
no plots, no saving, and validation in the last epoch only. Our trials validate every epoch and export their weights,
on workers that are warm, as they are for all but a job's first trials. As many share the GPU as a job would pack on it.
Each opt-in is measured one trial at a time, on the same seeds.
"""

import argparse
import json
import os
import signal
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from multiprocessing import get_context
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks import augmentation
from benchmarks.stock import FAST, quiet_stock
from yolotune.data.prepare import prepare
from yolotune.data.synthetic import make_dataset
from yolotune.domain.job import Job
from yolotune.engine.gpu_meter import GpuMeter
from yolotune.engine.packing import MOST_PER_GPU, Load, trials_per_gpu
from yolotune.settings import Settings
from yolotune.training.protocol import Run

SPAWN = get_context("spawn")
MODEL = "yolo11n.yaml"
SECONDS = 460
MOST_CORES = 16  # that a job reserves with a GPU
SHARES = {"data": 0.1, "stock": 0.3, "alone": 0.2, "packed": 0.22, "augmentation": 0.1}
"""The most of the time that each part may take."""
OPT_INS = [("gpu_augment", True, 0.35), ("compile", True, 0.65), ("compile", "reduce-overhead", 1.0)]
"""Each with its part of the time that is then left. The second compilation finds the first one's kernels."""
LEARNING_RATE = 0.002
TRAIN = {"optimizer": "AdamW", "warmup_bias_lr": 0.0, "warmup_epochs": 1.0, "nbs": 16, "close_mosaic": 1}
"""A step for every batch, so that so short a trial learns enough for its accuracy to mean something."""


@dataclass(frozen=True)
class Size:
    imgsz: int
    train: int
    val: int
    epochs: int
    trials: int


FULL, TOY = Size(640, 512, 128, 6, 2), Size(64, 32, 8, 2, 1)


@dataclass(frozen=True)
class Bench:
    size: Size
    folder: Path
    cores: int

    def data(self):
        source = str(self.folder / "made" / "data.yaml")
        return prepare(source, task="detect", imgsz=self.size.imgsz, seed=0, cache=Settings().cache)


# Each part runs in a process of its own, and yields its findings as it goes.


def _data(bench: Bench):
    size = bench.size
    make_dataset(bench.folder / "made", "detect", train=size.train, val=size.val, test=3, size=size.imgsz)
    bench.data()
    import torch

    yield {"gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None, "torch": str(torch.__version__)}


def _stock(bench: Bench):
    folder = bench.folder / "stock"
    data = bench.data().export(folder / "data")
    quiet_stock(folder)
    from ultralytics import YOLO, settings

    # On a GPU, stock downloads this model once, to check half precision with it. Any weights pass the check.
    (folder / "weights").mkdir()
    settings.update(weights_dir=str(folder / "weights"))
    YOLO("yolo26n.yaml").save(folder / "weights" / "yolo26n.pt")
    given = {"data": str(data), "imgsz": bench.size.imgsz, "epochs": bench.size.epochs, "workers": min(8, bench.cores)}
    for number in range(bench.size.trials):
        space = {"lr0": (LEARNING_RATE, 1.01 * LEARNING_RATE)}
        place = {"project": str(folder), "name": f"tune-{number}", "seed": number, "lr0": LEARNING_RATE}
        model = YOLO(MODEL)
        began = time.perf_counter()
        model.tune(iterations=1, val=False, space=space, **given, **place, **TRAIN, **FAST)
        seconds = time.perf_counter() - began
        trial = json.loads((folder / place["name"] / "tune_results.ndjson").read_text())
        if trial.get("failed_datasets"):
            raise RuntimeError("A trial of model.tune() failed, so its time means nothing.")
        yield {"seconds": seconds, "score": trial["fitness"]}


def _ours(bench: Bench, gpu: bool, threads: int, seeds: list[int], switches: dict, together=None):
    from yolotune.training.ultralytics import family

    model, data, size = family.fetch_model(MODEL, Settings().cache), bench.data(), bench.size
    job = Job(data="benchmark", imgsz=size.imgsz, epochs=size.epochs, train=TRAIN | {"lr0": LEARNING_RATE} | switches)
    setup = family.resolve(job, model, data.data, data.dataset)
    trainer = family.open_trainer(setup, model, data.data, gpu=gpu, threads=threads)
    meter = GpuMeter()

    def trial(seed: int, stop: int) -> dict:
        scores = []

        def on_epoch(epoch) -> bool:
            meter.epoch_ended()
            scores.append(epoch.objective)
            return True

        with tempfile.TemporaryDirectory(dir=bench.folder) as folder, meter.running():
            began = time.perf_counter()
            outcome = trainer.train(Run(setup.arguments(setup.baseline), seed, stop, Path(folder), True), on_epoch)
            seconds = time.perf_counter() - began
        if outcome not in ("completed", "paused"):
            raise RuntimeError(f"Our trial ended as {outcome}.")
        return {"seconds": seconds, "score": scores[-1], "load": meter.load and asdict(meter.load)}

    warming = trial(seed=99, stop=1)["seconds"]
    if together is not None:
        together.wait()
    for seed in seeds:
        yield trial(seed, size.epochs) | {"warming_seconds": warming}


def _augmentation(bench: Bench, gpu: bool):
    sizes = {"images": 2 * bench.size.train, "rounds": 2, "workers": 2 if gpu else 0}
    yield augmentation.measure(bench.data().data, "detect", bench.size.imgsz, gpu=gpu, **sizes)


def _child(findings: Path, part, *arguments) -> None:
    os.setsid()  # so that its loaders and stock's trainings can be ended with it
    os.dup2(2, 1)
    for finding in part(*arguments):
        with findings.open("a") as file:
            print(json.dumps(finding), file=file)


class Parts:
    def __init__(self, bench: Bench, seconds: float):
        self._bench, self._seconds, self._end = bench, seconds, time.monotonic() + seconds
        self.problems: dict[str, str] = {}

    def left(self) -> float:
        return max(self._end - time.monotonic(), 0)

    def run(self, name: str, part, *each_ones_arguments: tuple, seconds: float | None = None) -> list[dict]:
        """In one process for each tuple of arguments, side by side. Gives what they had found when they ended."""
        print(f"Measuring: {name}", file=sys.stderr, flush=True)
        seconds = min(self.left(), SHARES[name] * self._seconds if seconds is None else seconds)
        findings, end = self._bench.folder / f"{name}.ndjson", time.monotonic() + seconds
        findings.touch()
        processes = [
            SPAWN.Process(target=_child, args=(findings, part, self._bench, *each)) for each in each_ones_arguments
        ]
        try:
            for process in processes:
                process.start()
            while time.monotonic() < end and {process.exitcode for process in processes} in ({None}, {None, 0}):
                time.sleep(0.1)
            if any(codes := [process.exitcode for process in processes]):
                self.problems[name] = "failed; its error is above"
            elif None in codes:
                self.problems[name] = f"was stopped after {seconds:.0f} s"
        finally:
            for process in filter(lambda process: process.pid, processes):
                process.kill()
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.join()
        return [json.loads(line) for line in findings.read_text().splitlines()]


def _row(trials: list[dict], at_once: int = 1) -> dict | None:
    """Trials that run side by side are timed by the slowest."""
    if len(trials) < at_once:
        return None
    seconds = (max if at_once > 1 else statistics.mean)([trial["seconds"] for trial in trials])
    return {"at_once": at_once, "trials_per_hour": 3600 * at_once / seconds, "trials": trials}


def _measure(bench: Bench, parts: Parts, gpu: bool, packed: int | None) -> dict:
    seeds = list(range(bench.size.trials))
    rows = {"model.tune()": _row(parts.run("stock", _stock, ()))}
    alone = parts.run("alone", _ours, (gpu, bench.cores, seeds, {}))
    rows["yolotune"] = rows["one trial at a time"] = _row(alone)
    load = alone[-1]["load"] if alone else None
    if gpu and not load and not packed:
        parts.problems["packing"] = "had no reading of the GPU's load, so a job too would run one trial at a time"
    if (count := packed or (trials_per_gpu(Load(**load), bench.cores) if load else 1)) > 1:
        together = SPAWN.Barrier(count)
        workers = [(gpu, bench.cores, [seed], {}, together) for seed in range(count)]  # all cores each, as in a job
        rows["yolotune"] = _row(parts.run("packed", _ours, *workers), count)
    rates = parts.run("augmentation", _augmentation, (gpu,))
    for setting, value, share in OPT_INS:
        name, arguments = f"{setting}={value}".lower(), (gpu, bench.cores, seeds, {setting: value})
        rows[name] = _row(parts.run(name, _ours, arguments, seconds=share * parts.left()))
    stock = rows["model.tune()"]
    for row in filter(None, rows.values()):
        row["speedup"] = stock and round(row["trials_per_hour"] / stock["trials_per_hour"], 2)
    return {"trials": rows, "load": load, "augmentation": rates[0] if rates else None}


def _show(found: dict, title: str) -> None:
    table = Table("Tuner", "At once", "Trials per hour", "Speed-up", "mAP50-95 of each seed", title=title)
    for name, row in found["trials"].items():
        if row is None:
            table.add_row(name, "", "missing")
            continue
        speedup = f"{row['speedup']:.2f}x" if row["speedup"] else ""
        scores = " ".join(f"{trial['score']:.3f}" for trial in row["trials"])
        table.add_row(name, str(row["at_once"]), f"{row['trials_per_hour']:.0f}", speedup, scores)
    Console(markup=False).print(table)
    if found["augmentation"]:
        augmentation.show({"detect": found["augmentation"]}, "Augmentation")
    for name, problem in found["problems"].items():
        print(f"Not complete: {name} {problem}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--toy", action="store_true", help="a size that a CPU can run, and no compiling, to check the benchmark"
    )
    packings = range(1, MOST_PER_GPU + 1)
    parser.add_argument(
        "--packed", type=int, choices=packings, metavar="N", help="trials at once, in place of the rule"
    )
    parser.add_argument("--seconds", type=augmentation.positive, default=SECONDS, help="more, for a slow GPU")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the parts are ended too
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(CUDA_VISIBLE_DEVICES=first_gpu, YOLOTUNE_CACHE=f"{folder}/cache")
        if given.toy:
            os.environ["TORCHDYNAMO_DISABLE"] = "1"  # compiling takes minutes at any size
        bench = Bench(TOY if given.toy else FULL, Path(folder), 1 if given.toy else min(cores, MOST_CORES))
        parts = Parts(bench, given.seconds)
        if not (machine := parts.run("data", _data, ())):
            sys.exit(f"Making the data {parts.problems['data']}.")
        if not (gpu := machine[0]["gpu"]) and not given.toy:
            parser.error("torch sees no GPU. Give --toy to check the benchmark on the CPU.")
        found = _measure(bench, parts, bool(gpu), given.packed) | {"problems": parts.problems}
    _show(found, f"yolo11n at {bench.size.imgsz} px on {gpu or 'the CPU'}, cores: {bench.cores}")
    if given.json:
        print(json.dumps({**machine[0], "cores": bench.cores, "size": asdict(bench.size), **found}))
    sys.exit(1 if parts.problems else 0)


if __name__ == "__main__":
    main()
