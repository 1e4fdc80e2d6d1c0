"""How long the report and a job's page take for a job of many trials. The job is made up; nothing is trained."""

import argparse
import json
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
import structlog
import uvicorn
from playwright.sync_api import sync_playwright

from yolotune.domain import events
from yolotune.domain.dataset import Dataset, SplitSize
from yolotune.domain.job import Job
from yolotune.domain.measurements import Epoch, Evaluation
from yolotune.domain.objective import Objective
from yolotune.domain.plan import Placement, Plan, PlanRow
from yolotune.domain.setup import Setup
from yolotune.domain.space import Space
from yolotune.report.files import REPORT, store_report
from yolotune.store.folder import FolderStore
from yolotune.store.jobs import StoredJob
from yolotune_server.api.app import create_app
from yolotune_server.api.requests import SESSION
from yolotune_server.controller.cluster import Cluster, ExistingHead
from yolotune_server.records.tables import Change, JobRecord
from yolotune_server.service.whole import Service
from yolotune_server.settings import ServerSettings

RUNGS = (4, 12, 36)
WORKERS = 8
SPACE = Space(
    dimensions={"optimizer": ["SGD", "AdamW"], "lr0": {"low": 1e-4, "high": 1e-1, "log": True}}
    | {f"setting_{number}": [0.0, 1.0] for number in range(1, 19)}
)
TARGETS = {"report_seconds": 10, "report_mb": 8, "page_seconds": 2, "tables_seconds": 2}


def made_up_job(trials: int) -> Iterator[tuple[float, list[events.Event]]]:
    """The journal's batches, a segment in each, of a ladder and its confirmation on eight workers."""
    random, free = np.random.default_rng(0), [0.0] * WORKERS
    points = dict(enumerate(random.random((trials + 6, len(SPACE.dimensions))), 1))
    quality = {n: 0.6 - (point[1] - 0.6) ** 2 - 0.1 * point[2] - 0.03 * (point[0] < 0.5) for n, point in points.items()}

    def train(first: events.Event, trial: int, start: int, stop: int) -> tuple[float, list[events.Event]]:
        worker = int(np.argmin(free))
        free[worker] += stop - start
        scores = {
            n: round(quality[trial] * n / (n + 3) + random.normal(0, 0.01), 5) for n in range(start + 1, stop + 1)
        }
        epochs = [
            Epoch(epoch=n, objective=score, metrics=dict.fromkeys("PRmM", score), train_loss=1 / n, val_loss=1 / n)
            for n, score in scores.items()
        ]
        outcome = "completed" if stop == RUNGS[-1] else "paused"
        finished = events.SegmentFinished(
            trial=trial, outcome=outcome, epochs=epochs, seconds=stop - start, worker=str(worker)
        )
        return free[worker], [first, events.SegmentStarted(trial=trial), finished]

    yield 0.0, _opening(trials)
    alive = list(range(1, trials + 1))
    for n in alive:
        created = events.TrialCreated(trial=n, stage="screen", config=SPACE.decode(points[n]), seed=0, target=RUNGS[0])
        yield train(created, n, 0, RUNGS[0])
    for start, stop in pairwise(RUNGS):
        alive.sort(key=lambda n: -quality[n])
        yield 0.0, [events.TrialsCut(trials=alive[len(alive) // 3 :])]
        alive = alive[: len(alive) // 3]
        yield from (train(events.TrialPromoted(trial=n, target=stop), n, start, stop) for n in alive)
    winner = alive[0]
    yield 0.0, [events.SearchEnded(winner=winner)]
    for n in range(trials + 1, trials + 7):
        side = {"stage": "confirm", "config": SPACE.decode(points[winner]), "repeats": winner}
        side, quality[n] = (side, quality[winner]) if n % 2 else ({"stage": "baseline", "config": {}}, 0.5)
        yield train(events.TrialCreated(trial=n, seed=(n - trials + 1) // 2, target=RUNGS[-1], **side), n, 0, RUNGS[-1])
        score, *resamples = random.normal(quality[n] * 0.92, 0.005, 201).tolist()
        yield (
            0.0,
            [events.TrialScored(trial=n, evaluation=Evaluation(objective=score, metrics={}, resamples=resamples))],
        )
    yield 0.0, [events.JobSucceeded()]


def _opening(trials: int) -> list[events.Event]:
    splits = dict.fromkeys(("train", "val", "test"), SplitSize(images=500, objects=500))
    setup = Setup(
        dataset=Dataset(digest="0", task="detect", classes=["thing"], splits=splits, val_objects=[500]),
        epochs=RUNGS[-1],
        imgsz=640,
        pretrained=True,
        objective=Objective(weights={"mAP50-95": 1}),
        space=SPACE,
        fixed={},
        baseline={},
    )
    rows = [PlanRow(stage="screen", trials=trials // 3**n, start=(0, *RUNGS)[n], stop=RUNGS[n]) for n in range(3)]
    job = Job(data="made-up", epochs=RUNGS[-1], budget=trials, recipe="asha")
    return [
        events.JobCreated(job=job, setup=setup, model_digest="0", model_name="yolo11n.pt"),
        events.DriverStarted(placement=Placement(gpus=1, cpus=4, workers=WORKERS)),
        events.Planned(plan=Plan(budget=trials, epochs=trials * RUNGS[-1], confirm_seeds=3, rows=rows)),
    ]


def time_report(stored: StoredJob) -> dict[str, float]:
    """From the journal on disk to the files, as `yolotune report` goes."""
    began, cpu = time.perf_counter(), time.process_time()
    store_report(stored, stored.journal().read())
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    size = len(stored.store.read(f"{stored.artifacts}/{REPORT}"))
    return {"report_seconds": seconds, "report_cpu_seconds": cpu, "report_mb": size / 1e6}


def time_page(stored: StoredJob, cache: Path) -> dict[str, float]:
    """The service has not read this job before the first visit, and the browser's cache is empty."""
    service = Service(stored.store, ServerSettings(token="benchmark", cache=cache))
    service.users.set_up_admin()
    record = JobRecord(
        id=stored.id,
        owner="admin",
        created=datetime.now(UTC),
        job=Job(data="made-up"),
        dataset=None,
        outcome="succeeded",
    )
    service.registry.change(lambda _: Change.of_job(record))
    server = uvicorn.Server(uvicorn.Config(create_app(service, Cluster(ExistingHead("unused"))), log_level="error"))
    figures = {}
    with socket.create_server(("127.0.0.1", 0)) as listener, sync_playwright() as playwright:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.context.add_cookies([{"name": SESSION, "value": "benchmark", "url": url}])
        page.goto(f"{url}/healthz")
        for visit in ("", "again_", "unfinished_"):
            if visit == "unfinished_":  # with no stored report, the page is drawn from the journal
                stored.store.delete(f"{stored.artifacts}/{REPORT}")
            began, cpu = time.perf_counter(), time.process_time()
            page.goto(f"{url}/jobs/{stored.id}", wait_until="domcontentloaded")
            for name, selector in {"page": "#compare", "tables": "#verdict", "first_figure": ".main-svg"}.items():
                page.wait_for_selector(selector, state="attached")
                figures[f"{visit}{name}_seconds"] = time.perf_counter() - began
            figures[f"{visit}server_cpu_seconds"] = time.process_time() - cpu
            page.goto("about:blank")
        server.should_exit = True
        thread.join()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5000)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    with tempfile.TemporaryDirectory() as scratch:
        stored = StoredJob(FolderStore(Path(scratch, "store")), "large")
        journal = stored.journal()
        for seconds, batch in made_up_job(arguments.trials):
            journal.append(batch, seconds)
        figures = time_report(stored) | time_page(stored, Path(scratch, "cache"))
    print(f"{f'At {arguments.trials:,} trials':<34}{'Measured':>9}{'Target':>9}")
    for name, value in figures.items():
        print(f"{name.replace('_', ' '):<34}{value:>9.2f}{TARGETS.get(name, ''):>9}")
    if arguments.json:
        print(json.dumps(figures | {"trials": arguments.trials}))


if __name__ == "__main__":
    main()
