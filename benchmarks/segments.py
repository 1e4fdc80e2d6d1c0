"""Runs a trainer that only sleeps through the real driver on Ray, and prints what the engine adds.

growth: the cost of a trivial segment over thousands of them.
overhead: a worker's time between segments, with checkpoints of real sizes in a real S3 server.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import psutil

from tests.engine.scripted_family import INSTALLED
from tests.s3 import running_s3
from yolotune.data.synthetic import make_dataset
from yolotune.domain.job import Job
from yolotune.domain.launch import Launch
from yolotune.domain.status import Status
from yolotune.store.address import open_store
from yolotune.store.jobs import StoredJob

_PARTS = 5
_SEGMENT_SECONDS = 30


@contextmanager
def _driving(stored: StoredJob, script: dict, **settings: object) -> Iterator[subprocess.Popen]:
    with tempfile.TemporaryDirectory(dir="/tmp") as name:  # Ray's socket paths must be short
        folder = Path(name)
        (folder / "model").write_text(json.dumps({"faults": {}, "marks": name} | script))
        data = make_dataset(folder / "data", "detect", size=64, train=8, val=4, test=4)
        stored.write(Launch(job=Job(data=str(data), model=f"scripted:{folder}/model", imgsz=64, **settings)))
        (folder / "ray").mkdir()
        command = [sys.executable, "-m", "yolotune.engine.main", stored.store.address, "job", f"--scratch={folder}/ray"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [Path(__file__).parents[1], INSTALLED]))}
        # The driver ends, with all that it started, when its standard input closes.
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment) as driver:
            yield driver


def _follow(driver: subprocess.Popen, stored: StoredJob, segments: int) -> list[dict]:
    """A mark once Ray is warm, and another after each part."""
    process, marks = psutil.Process(driver.pid), []
    while len(marks) <= _PARTS:
        time.sleep(0.5)
        status = stored.read(Status) or Status()
        if driver.poll() is not None or status.state == "failed":
            raise RuntimeError(f"The driver ended early: {status.error}")
        done = status.progress.spent_epochs if status.progress else 0
        if done >= max(20, len(marks) * segments // _PARTS):
            cpu = process.cpu_times()
            marks.append({"segments": done, "wall": time.monotonic(), "driver_cpu": cpu.user + cpu.system})
            marks[-1]["driver_mb"] = process.memory_info().rss / 1e6
    return marks


def growth(segments: int, folder: Path) -> list[dict]:
    stored = StoredJob(open_store(str(folder)), "job")
    settings = {"epochs": 1, "recipe": "random", "budget": 2 * segments + 100}
    with _driving(stored, {"seconds": 0}, resources={"cpus": 1, "max_parallel": 2}, **settings) as driver:
        marks = _follow(driver, stored, segments)
    return [
        {"up_to": last["segments"], "driver_mb": round(last["driver_mb"])}
        | {
            f"{clock}_ms": round(1e3 * (last[clock] - first[clock]) / (last["segments"] - first["segments"]), 1)
            for clock in ("wall", "driver_cpu")
        }
        for first, last in pairwise(marks)
    ]


def overhead(address: str, megabytes: int, epoch_seconds: float, workers: int) -> dict:
    """From the end of one segment's last epoch to the trainer's next call, where the first left a checkpoint."""
    stored = StoredJob(open_store(address), "job")
    script = {"seconds": epoch_seconds, "checkpoint_bytes": megabytes * 10**6}
    settings = {"epochs": 9, "recipe": "asha", "budget": 6, "resources": {"cpus": 0.5, "max_parallel": workers}}
    with _driving(stored, script, **settings) as driver:
        driver.wait()
    if (status := stored.read(Status)).state != "succeeded":
        raise RuntimeError(f"The job did not succeed: {status.error}")
    history, by_worker = stored.journal().read(), defaultdict(list)
    for _, segment in history.segments:
        by_worker[segment.worker].append(segment)
    gaps = {"new": [], "continued": []}
    for segments in by_worker.values():
        for before, after in pairwise(sorted(segments, key=lambda segment: segment.epochs[0].metrics["entered"])):
            if before.outcome == "paused" and history.trials[after.trial].stage != "confirm":  # it waits for a winner
                gap = after.epochs[0].metrics["entered"] - before.epochs[-1].metrics["ended"]
                gaps["new" if after.epochs[0].epoch == 1 else "continued"].append(round(gap, 3))
    seconds = fmean(gaps["new"] + gaps["continued"])
    return {"megabytes": megabytes, "seconds": seconds, "share": seconds / (seconds + _SEGMENT_SECONDS)} | gaps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", nargs="?", choices=["growth", "overhead"], default="growth")
    parser.add_argument("--segments", type=int, default=5000, help="for growth; 1,000 or more")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[52, 400], help="yolo11n's and yolo11m's")
    parser.add_argument("--epoch-seconds", type=float, default=10, help="shorter ones leave an upload less to hide in")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--folder", action="store_true", help="store checkpoints in a folder, not in S3")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.measure == "growth":
            parts = growth(max(given.segments, 1000), Path(folder))
            print("Up to segment  Wall ms each  Driver CPU ms each  Driver MB")
            line = "{up_to:13,}  {wall_ms:12}  {driver_cpu_ms:18}  {driver_mb:9}"
        else:
            with running_s3(Path(folder)) as s3:
                parts = [
                    overhead(
                        f"{folder}/{size}" if given.folder else s3.new_address(),
                        size,
                        given.epoch_seconds,
                        given.workers,
                    )
                    for size in given.megabytes
                ]
            print(f"Checkpoint MB  Seconds between segments  Of a worker's time at {_SEGMENT_SECONDS} s segments")
            line = "{megabytes:13}  {seconds:24.2f}  {share:35.1%}"
    for part in parts:
        print(line.format(**part))
    if given.json:
        print(json.dumps({"parts": parts}))


if __name__ == "__main__":
    main()
