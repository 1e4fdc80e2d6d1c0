"""Augmented images per CPU-second, beside stock Ultralytics with cache=ram.

Both sides load the same pictures with the default augmentation, in turns, on one thread. The time is the processor's,
from picking pictures to a finished batch, and includes that of loader processes. "Host share" is what is left for the
processor when the device augments: labels, laying out the mosaic, and one more copy, as into pinned memory.
"""

import argparse
import gc
import json
import statistics
import tempfile
import time
from itertools import chain, islice, repeat
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

from yolotune.data.prepare import prepare
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError
from yolotune.settings import Settings

TASKS = ("detect", "segment", "pose", "obb", "classify")
BATCH = 16


def _cpu_seconds() -> float:
    """Loader processes live as long as the measurement does."""
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def _let_loaders_finish() -> None:
    """What they load ahead must count in their own side's turn."""
    children, idle = psutil.Process().children(), 0
    while idle < 3:
        time.sleep(0.1)
        idle = 0 if any(child.status() == psutil.STATUS_RUNNING for child in children) else idle + 1


def _for_ever(loader):
    for epoch, each in enumerate(repeat(loader)):
        each.epoch = epoch
        yield from each


def measure(data: Path, task: str, imgsz: int, *, images: int, rounds: int, workers: int = 0, gpu: bool = False):
    """For each way of loading, the median over the rounds of images per CPU-second, and of images per second."""
    from yolotune.training.ultralytics.containment import contained
    from yolotune.training.ultralytics.loader import EpochLoader
    from yolotune.training.ultralytics.pictures import Pictures
    from yolotune.training.ultralytics.resolution import read_data

    # isort: split
    import cv2
    import numpy as np
    import torch
    from ultralytics.cfg import get_cfg
    from ultralytics.data.build import build_dataloader, build_yolo_dataset
    from ultralytics.data.dataset import ClassificationDataset

    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    device = torch.device("cuda" if gpu else "cpu")
    args, cached = (get_cfg(overrides={"task": task, "imgsz": imgsz, "cache": cache}) for cache in (False, "ram"))

    def ours(**options):
        dataset = Pictures(described, 0, 1).dataset("train", args, BATCH, 32)
        order = build_dataloader(dataset, BATCH, 0, device="cpu")
        return EpochLoader(order, seed=0, workers=workers, restart_epoch=None, device=device, **options)

    def host_share(dataset):
        slot, pinned = np.empty((2, BATCH * dataset.most_bytes(on_device=True)), np.uint8)
        order = np.random.default_rng(0).permutation(len(dataset)).tolist()
        indices = chain.from_iterable(repeat(order))
        while True:
            arrays = dataset.arrays(list(islice(indices, BATCH)), lambda size: slot[:size], on_device=True)
            pinned[: arrays["img"].size] = arrays["img"]
            yield {"img": torch.empty(BATCH)}

    with contained():
        described = read_data(data, task)
        if task == "classify":
            stock = ClassificationDataset(described["train"], cached, augment=True)
        else:
            stock = build_yolo_dataset(cached, described["train"], BATCH, described)
        streams = {"stock": _for_ever(build_dataloader(stock, BATCH, workers, device=device))}
        streams["yolotune"] = _for_ever(ours())
        if task != "classify" and gpu:
            streams["device augments"] = _for_ever(ours(augment_on_device=True))
        elif task != "classify" and not workers:
            streams["host share"] = host_share(ours().dataset)
        rates = {name: [] for name in streams}
        gc.collect()  # an earlier task's loader processes must not end during a turn
        for _ in range(1 + rounds):  # the first fills the mosaic's buffer
            for name, stream in streams.items():
                seen, cpu, wall = 0, _cpu_seconds(), time.perf_counter()
                while seen < images:
                    seen += len(next(stream)["img"].to(device, non_blocking=True))
                if gpu:
                    torch.cuda.synchronize()
                wall = time.perf_counter() - wall
                if workers:
                    _let_loaders_finish()
                rates[name].append((seen / (_cpu_seconds() - cpu), seen / wall))
    medians = {name: map(statistics.median, zip(*turns[1:], strict=True)) for name, turns in rates.items()}
    return {name: {"per_cpu_second": cpu, "per_second": wall} for name, (cpu, wall) in medians.items()}


def show(results: dict, title: str) -> None:
    table = Table("Task", "Loader", "Images per CPU-second", "Speed-up", "Images per second", title=title)
    for task, rates in results.items():
        for name, rate in rates.items():
            rate["speedup"] = round(rate["per_cpu_second"] / rates["stock"]["per_cpu_second"], 2)
            figures = f"{rate['per_cpu_second']:.0f}", f"{rate['speedup']:.2f}x", f"{rate['per_second']:.0f}"
            table.add_row(task, name, *figures)
    Console(markup=False).print(table)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is too small. Give 1 or more.")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", nargs="+", choices=TASKS, help="all five, or detect with --data")
    parser.add_argument("--data", help="a dataset; without one, 160 generated pictures")
    parser.add_argument("--imgsz", type=positive, default=640)
    parser.add_argument("--images", type=positive, default=160, help="in each round")
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--workers", type=int, default=0, choices=range(65), metavar="N", help="loader processes")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for task in given.task or (TASKS[:1] if given.data else TASKS):
            try:
                if given.data:
                    data = prepare(given.data, task=task, imgsz=given.imgsz, seed=0, cache=Settings().cache).data
                else:
                    data = make_dataset(Path(folder, task), task, train=160, val=3, size=given.imgsz)
            except InputError as error:
                parser.error(str(error))
            sizes = {"images": given.images, "rounds": given.rounds, "workers": given.workers}
            results[task] = measure(data, task, given.imgsz, **sizes)
    show(results, f"{given.data or 'Generated pictures'} at {given.imgsz} px, loader processes: {given.workers}")
    if given.json:
        print(json.dumps({"settings": vars(given), "results": results}))


if __name__ == "__main__":
    main()
