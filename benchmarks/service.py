"""The service's four speed targets, on a real `yolotune serve` with embedded Ray and SeaweedFS."""

import argparse
import io
import json
import re
import secrets
import statistics
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image

from tests.s3 import running_s3
from tests.server.replica import Replica, until
from tests.server.rows import job_record
from yolotune import Client
from yolotune.data.synthetic import make_dataset
from yolotune.domain import events
from yolotune.domain.measurements import Epoch
from yolotune.domain.status import Status
from yolotune.report.progress import progress_of
from yolotune.store.address import open_store
from yolotune.store.jobs import StoredJob
from yolotune_server.records.registry import Registry
from yolotune_server.records.tables import Change

TARGETS = {"first_epoch_seconds": 20, "status_p95_ms": 20, "list_p95_ms": 50, "api_peak_mb": 300}
_REQUESTS = 300


def first_epoch(client: Client, folder: Path) -> tuple[str, float]:
    """From the start of `submit`, so packing, uploading and checking the dataset count. No node has it cached."""
    data = make_dataset(folder / "shapes", "detect", train=160, val=48, size=64)
    model = files("yolotune").joinpath("training/ultralytics/pico.yaml")
    started = time.perf_counter()
    job_id = client.submit(data=data, model=str(model), imgsz=64).id
    while not ((job := client.status(job_id)).status and job.status.progress and job.status.progress.spent_epochs):
        assert job.is_active, job.error
        time.sleep(0.2)
    seconds = time.perf_counter() - started
    client.cancel(job_id)
    until(lambda: client.status(job_id).ended)
    return job_id, seconds


def grow(stored: StoredJob, trials: int) -> None:
    """Appends made-up trials to a real job's journal, and writes the status that its driver would."""
    journal = stored.journal()
    history = journal.read()
    config = history.setup.space.decode([0.5] * len(history.setup.space.dimensions))
    curve = [Epoch(epoch=number, objective=number / 100) for number in range(1, 11)]
    while len(history.trials) < trials:
        batch = []
        for number in range(start := max(history.trials) + 1, start + min(20, trials - len(history.trials))):
            batch.append(events.TrialCreated(trial=number, stage="screen", config=config, seed=0, target=10))
            batch.append(events.SegmentFinished(trial=number, outcome="paused", epochs=curve))
        journal.append(batch, history.seconds)
        for event in batch:
            history.apply(event)
    stored.write(stored.read(Status).model_copy(update={"progress": progress_of(history, [])}))


def latencies(http: httpx.Client, path: str, requests: int = _REQUESTS) -> dict[str, float]:
    times = []
    for _ in range(requests + 1):
        started = time.perf_counter()
        http.get(path).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    return {"first": times[0], "median": statistics.median(times[1:]), "p95": float(np.percentile(times[1:], 95))}


def large_archive(path: Path, size: float) -> None:
    """A real dataset, of uncompressed pictures of noise."""
    rng = np.random.default_rng(0)
    with tarfile.open(path, "w") as tar:

        def add(name: str, content: bytes) -> None:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))

        add("data.yaml", b"train: images/train\nval: images/val\nnames: [thing]\n")
        for number in range(max(10, int(size / 3e6) + 1)):
            picture, split = io.BytesIO(), "val" if number % 5 == 0 else "train"
            Image.fromarray(rng.integers(0, 256, (1000, 1000, 3), dtype=np.uint8)).save(picture, "BMP")
            add(f"images/{split}/{number}.bmp", picture.getvalue())
            add(f"labels/{split}/{number}.txt", b"0 0.5 0.5 0.2 0.2\n")


def peak_megabytes(pid: int) -> float:
    """The kernel's own high-water mark, which misses no spike."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def upload(client: Client, archive: Path, pid: int) -> dict[str, float]:
    started, checker = time.perf_counter(), 0.0
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(client.upload_dataset, archive)
        while not sending.done():
            for child in psutil.Process(pid).children():
                with suppress(psutil.Error, OSError, TypeError):  # it has just ended
                    if "yolotune_server.service.inspection" in child.cmdline():
                        checker = max(checker, peak_megabytes(child.pid))
            time.sleep(0.2)
    seconds = time.perf_counter() - started
    return {"gb": sending.result().size / 1e9, "seconds": seconds, "api_mb": peak_megabytes(pid), "check_mb": checker}


def measure(folder: Path, trials: int, jobs: int, upload_gb: float) -> dict:
    (folder / "s3").mkdir()
    with running_s3(folder / "s3") as s3:
        token, store = secrets.token_hex(16), open_store(s3.new_address())
        replica = Replica(folder / "service", YOLOTUNE_STORE=store.address, YOLOTUNE_TOKEN=token)
        try:
            until(replica.is_ready)
            client = Client(replica.url, token, quiet=True)
            job_id, seconds = first_epoch(client, folder)
            grow(StoredJob(store, job_id), trials)
            others = [job_record(f"job{n}", "admin", -n, outcome="succeeded") for n in range(jobs - 1)]
            Registry(store).change(lambda _: Change(jobs={record.id: record for record in others}))
            with httpx.Client(base_url=replica.url, headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:
                runs = {
                    "status": latencies(http, f"/v1/jobs/{job_id}"),
                    "list": latencies(http, "/v1/jobs"),
                    "trials": latencies(http, f"/v1/jobs/{job_id}/trials", 20),
                }
            large_archive(folder / "large.tar", upload_gb * 1e9)
            runs["upload"] = upload(client, folder / "large.tar", replica.process.pid)
        finally:
            replica.stop()
    figures = (seconds, runs["status"]["p95"], runs["list"]["p95"], runs["upload"]["api_mb"])
    return dict(zip(TARGETS, figures, strict=True)) | {"trials": trials, "jobs": jobs, "runs": runs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5000)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--upload-gb", type=float, default=2, help="needs four times this much free disk")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        result = measure(Path(scratch), arguments.trials, arguments.jobs, arguments.upload_gb)
    names = (
        "Submit to first epoch (s)",
        f"Job status at {arguments.trials:,} trials, p95 (ms)",
        f"A page of 100 of {arguments.jobs:,} jobs, p95 (ms)",
        f"API's peak memory, {arguments.upload_gb:g} GB upload (MB)",
    )
    print(f"{'':<44}{'Measured':>9}{'Target':>9}")
    for name, (key, target) in zip(names, TARGETS.items(), strict=True):
        print(f"{name:<44}{result[key]:>9.1f}{target:>9}")
    if arguments.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
