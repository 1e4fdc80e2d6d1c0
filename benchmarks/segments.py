"""Runs thousands of trivial segments through the real driver on Ray, and prints the cost of one as the job grows."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import psutil

from tests.engine.scripted_family import INSTALLED
from yolotune.data.synthetic import make_dataset
from yolotune.domain.job import Job
from yolotune.domain.launch import Launch
from yolotune.domain.status import Status
from yolotune.store.folder import FolderStore
from yolotune.store.jobs import StoredJob

_PARTS = 5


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


def measure(segments: int, folder: Path) -> list[dict]:
    (folder / "model").write_text(json.dumps({"faults": {}, "marks": str(folder), "seconds": 0}))
    data = make_dataset(folder / "data", "detect", size=64, train=8, val=4, test=4)
    settings = {"epochs": 1, "imgsz": 64, "recipe": "random", "budget": 2 * segments + 100}
    job = Job(data=str(data), model=f"scripted:{folder}/model", resources={"cpus": 1, "max_parallel": 2}, **settings)
    stored = StoredJob(FolderStore(folder / "store"), "job")
    stored.write(Launch(job=job))
    (folder / "ray").mkdir()
    command = [sys.executable, "-m", "yolotune.engine.main", stored.store.address, "job"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [Path(__file__).parents[1], INSTALLED]))}
    # The driver ends, with all that it started, when its standard input closes.
    command += ["--scratch", str(folder / "ray")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment) as driver:
        marks = _follow(driver, stored, segments)
    return [
        {"up_to": last["segments"], "driver_mb": round(last["driver_mb"])}
        | {
            f"{clock}_ms": round(1e3 * (last[clock] - first[clock]) / (last["segments"] - first["segments"]), 1)
            for clock in ("wall", "driver_cpu")
        }
        for first, last in pairwise(marks)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=5000, help="1,000 or more")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # Ray's socket paths must be short
        parts = measure(max(given.segments, 1000), Path(folder))
    print("Up to segment  Wall ms each  Driver CPU ms each  Driver MB")
    for part in parts:
        print("{up_to:13,}  {wall_ms:12}  {driver_cpu_ms:18}  {driver_mb:9}".format(**part))
    if given.json:
        print(json.dumps({"parts": parts}))


if __name__ == "__main__":
    main()
