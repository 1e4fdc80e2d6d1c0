"""CPU time and memory of every endpoint, page, client call and command, at a usual size and at ten times it.

A real `yolotune serve` reads made-up jobs from a folder store. It has no Ray, so queued jobs stay queued and nothing
trains. `benchmarks.datasets` times large datasets, and `benchmarks.segments` a running driver.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

import httpx

from benchmarks.report import made_up_job
from benchmarks.service import peak_megabytes
from tests.server.replica import YOLOTUNE, Replica, until
from tests.server.rows import NOW, job_record
from yolotune import Client
from yolotune.data.archive import pack
from yolotune.data.synthetic import make_dataset
from yolotune.domain.status import Status
from yolotune.report import files
from yolotune.report.progress import progress_of
from yolotune.report.verdict import conclude
from yolotune.store.folder import FolderStore
from yolotune.store.jobs import StoredJob
from yolotune_server.api import jobs, monitoring, uploads, users
from yolotune_server.api.requests import SESSION
from yolotune_server.records.registry import Registry
from yolotune_server.records.tables import Change
from yolotune_server.web.routes import ROUTERS

TRIALS, JOBS, WATCHERS = 1000, 200, 5
_OTHER_LARGE = 3
_TOKEN = "benchmark"
_MODEL = (Path(__file__).parents[1] / "tuner/yolotune/training/ultralytics/pico.yaml").read_bytes()
_SECONDS = 10
"""How often a page asks for a running job's report."""


def store_job(store: FolderStore, job_id: str, trials: int, finished: bool) -> None:
    stored = StoredJob(store, job_id)
    journal = stored.journal()
    for number, (seconds, batch) in enumerate(list(made_up_job(trials))[: None if finished else -1]):
        journal.append(batch, seconds)
        if number % 10 == 0:
            store.write(f"{stored.logs}/{number:020}.log", f"Trial {number} paused after epoch 4.\n".encode() * 30)
    history = stored.journal().read()
    stored.write(Status(attempt=1, state="succeeded" if finished else "stopped", progress=progress_of(history, [])))
    if finished:
        files.store_report(stored, history)
        store.write(f"{stored.artifacts}/{files.RESULT}", conclude(history).model_dump_json().encode())


def fill(folder: Path, times: int) -> None:
    """A few large jobs, a small queued one for each watcher, and others of which a tenth are queued."""
    store, ended = FolderStore(folder / "store"), {"outcome": "succeeded", "ended": NOW, "attempt": 1}
    with patch("os.fsync"):
        store_job(store, "finished", TRIALS * times, finished=True)
        store_job(store, "paused", TRIALS * times, finished=False)
        store_job(store, "small0", 60, finished=False)
    for number in range(1, WATCHERS * times):
        shutil.copytree(folder / "store/jobs/small0", folder / f"store/jobs/small{number}", copy_function=os.link)
    for number in range(_OTHER_LARGE):
        shutil.copytree(folder / "store/jobs/paused", folder / f"store/jobs/job{number + 1}", copy_function=os.link)
    shutil.copytree(folder / "store/jobs/finished", folder / "out/.yolotune/jobs/finished", copy_function=os.link)
    (folder / "out/.yolotune/job.json").write_text('{"id": "finished"}')
    records = [job_record("finished", "admin", **ended), job_record("paused", "admin", wish="pause", attempt=1)]
    records += [job_record(f"small{n}", "admin", -n, attempt=1) for n in range(WATCHERS * times)]
    records += [
        job_record(f"job{n}", "admin", -n, **(ended if n % 10 else {})) for n in range(JOBS * times - len(records))
    ]
    Registry(store).change(lambda _: Change(jobs={record.id: record for record in records}))
    pack(str(make_dataset(folder / "shapes", "detect", train=8, val=4)), folder / "shapes.tar", cache=folder / "cache")


class Meter:
    """The CPU time of the service and of its caller, and the peak memory of whichever does the work."""

    def __init__(self, pid: int) -> None:
        self.rows: dict[str, dict[str, float]] = {}
        self._pid = pid

    def _service_seconds(self) -> float:
        return time.clock_gettime(~self._pid << 3 | 2)  # as clock_getcpuclockid makes a process's clock

    @contextmanager
    def measuring(self, name: str) -> Iterator[dict[str, float]]:
        Path(f"/proc/{self._pid}/clear_refs").write_text("5")  # resets the peak
        before, caller = self._service_seconds(), {"ms": 0.0}
        yield caller
        ms = 1000 * (self._service_seconds() - before) + caller["ms"]
        self.rows[name] = {"ms": ms, "mb": caller.get("mb") or peak_megabytes(self._pid)}

    def call(self, name: str, function: Callable[[], object]) -> None:
        with self.measuring(f"Client.{name}") as caller:
            before = time.process_time()
            function()
            caller["ms"] = 1000 * (time.process_time() - before)

    def command(self, *words: str, **options: object) -> None:
        with self.measuring(f"yolotune {' '.join(words[: 1 + (words[0] == 'admin')])}") as caller:
            child = subprocess.Popen(
                [YOLOTUNE, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
            )
            peak = 0.0
            while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:  # its rusage would include our own memory
                with suppress(OSError, TypeError):
                    peak = peak_megabytes(child.pid)
                time.sleep(0.02)
            child.returncode = ended[1]
            assert not child.returncode, words
            caller |= {"ms": 1000 * (ended[2].ru_utime + ended[2].ru_stime), "mb": peak}


def request_everything(meter: Meter, http: httpx.Client, archive: bytes) -> set[str]:
    """Returns the routes that were asked for. A request that changes nothing is timed again, once warm."""
    asked = set()

    def ask(route: str, note: str = "", query: object = None, body: object = None, **values: object) -> httpx.Response:
        method, path = route.replace(":path", "").split()
        sent = {"content": body} if isinstance(body, bytes) else {"json": body} if "/v1/" in path else {"data": body}
        asked.add(route)
        for again in ("", ", again") if method == "GET" else ("",):
            with meter.measuring(f"{route}{note and f' ({note})'}{again}"):
                answer = http.request(method, path.format(**values), params=query, **sent)
            assert answer.status_code < 400 or path == "/readyz", answer.text
        return answer

    data = ask("POST /v1/datasets", body=archive).json()["id"]
    model = ask("POST /v1/models", query={"name": "pico.yaml"}, body=_MODEL).json()["id"]
    ask("POST /datasets", body=archive)
    ask("POST /models", query={"name": "pico.yaml"}, body=_MODEL)
    for path in ("/healthz", "/readyz", "/metrics", "/sign-in", "/", "/datasets", "/jobs/new"):
        ask(f"GET {path}")
    for name in ("jobs", "datasets", "models", "me", "cluster", "users"):
        ask(f"GET /v1/{name}")
    for path, upload in (("/v1/datasets/{id}", data), ("/datasets/{id}", data), ("/v1/models/{id}", model)):
        ask(f"GET {path}", id=upload)
    ask("GET /static/{name}", name="plotly.js")
    for part in ("", "/result", "/logs", "/artifacts", "/artifacts/{name:path}"):
        ask(f"GET /v1/jobs/{{id}}{part}", id="finished", name=files.REPORT)
    for part in ("", "/log", "/report"):
        ask(f"GET /jobs/{{id}}{part}", "finished", id="finished")
    with meter.measuring(f"The trials of {_OTHER_LARGE} large jobs at once"), ThreadPoolExecutor() as pool:
        for answer in pool.map(http.get, [f"/v1/jobs/job{number + 1}/trials" for number in range(_OTHER_LARGE)]):
            answer.raise_for_status()
    for part in ("/report", "/trials/{number}", "/files/{name:path}"):
        ask(f"GET /jobs/{{id}}{part}", "paused", id="paused", number=7, name=files.TRIALS)
    ask("GET /jobs/{id}/log", "of one trial", {"trial": 7}, id="paused")
    ask("GET /v1/jobs/{id}/trials", id="paused")
    ask("GET /v1/jobs/{id}/events", id="paused")
    ask("GET /compare", query={"a": "paused", "b": "finished"})

    job = ask("POST /v1/jobs", body={"data": data}).json()["id"]
    ask("GET /v1/jobs/{id}/inputs/{kind}", id=job, kind="dataset")
    ask("POST /jobs/new", body={"data": data})
    ask("POST /v1/jobs/{id}/pause", id=job)
    ask("POST /v1/jobs/{id}/extend", body={"budget": 30}, id=job)
    ask("POST /jobs/{id}/{action}", id=job, action="pause")
    ask("POST /v1/jobs/{id}/resume", id=job)
    ask("POST /v1/jobs/{id}/cancel", id=job)
    ask("DELETE /v1/jobs/{id}", id=job)
    ask("DELETE /v1/datasets/{id}", id=data)
    ask("DELETE /v1/models/{id}", id=model)
    ask("PATCH /v1/users/{name}", body={}, name="ada")
    token = ask("POST /v1/users/{name}/tokens", name="ada").json()["id"]
    ask("DELETE /v1/users/{name}/tokens/{id}", name="ada", id=token)
    ask("POST /sign-out")
    ask("POST /sign-in", body={"token": _TOKEN})
    return asked


def watch(meter: Meter, http: httpx.Client, watchers: int) -> None:
    """Each follows a job of its own by events, while its page loads the report, as a browser's would."""
    with meter.measuring(f"Nobody watching, for {_SECONDS} s"):
        time.sleep(_SECONDS)
    with ExitStack() as streams:
        for number in range(watchers):
            streams.enter_context(http.stream("GET", f"/v1/jobs/small{number}/events?journal=false"))
        for again in ("", ", again"):
            with meter.measuring(f"Everyone watching, for {_SECONDS} s{again}"):
                end = time.monotonic() + _SECONDS
                for number in range(watchers):
                    for part in ("/report", *[""] * (_SECONDS // 2)):
                        http.get(f"/jobs/small{number}{part}").raise_for_status()
                time.sleep(max(0, end - time.monotonic()))


def call_everything(meter: Meter, url: str, folder: Path) -> None:
    client = Client(url, _TOKEN, quiet=True)
    meter.call("jobs", lambda: list(client.jobs()))
    for name in ("status", "wait", "result", "trials", "dataframe"):
        meter.call(name, partial(getattr(client, name), "finished"))
    meter.call("logs", lambda: list(client.logs("finished")))
    meter.call("submit", partial(client.submit, data=folder / "shapes.tar"))
    job, settings = next(client.jobs()).id, {"URL": url, "TOKEN": _TOKEN, "CACHE": str(folder / "cache")}
    run = partial(meter.command, cwd=folder, env=os.environ | {f"YOLOTUNE_{k}": v for k, v in settings.items()})
    lines = ["--help", "report out", "submit data=shapes.tar", "jobs", "uploads", "admin users", "admin user ada"]
    lines += [f"{name} finished" for name in ("status", "watch", "logs")]
    lines += [f"pause {job}", f"extend {job} 30", f"resume {job}", f"cancel {job}", "delete paused"]
    for line in lines:
        run(*line.split())


def measure(folder: Path, times: int) -> tuple[dict[str, dict[str, float]], set[str]]:
    fill(folder, times)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings = {"STORE": str(folder / "store"), "TOKEN": _TOKEN}
        settings["RAY_ADDRESS"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        service = Replica(folder / "service", **{f"YOLOTUNE_{name}": value for name, value in settings.items()})
        try:
            until(lambda: "YOLOTUNE_URL" in service.output and (folder / "store/service/bulletin.json").exists())
            meter = Meter(service.process.pid)
            headers = {"Authorization": f"Bearer {_TOKEN}", "Origin": service.url}
            with httpx.Client(
                base_url=service.url, headers=headers, cookies={SESSION: _TOKEN}, timeout=300, trust_env=False
            ) as http:
                http.get("/openapi.json").raise_for_status()
                asked = request_everything(meter, http, (folder / "shapes.tar").read_bytes())
                watch(meter, http, WATCHERS * times)
            call_everything(meter, service.url, folder)
        finally:
            service.stop()
    routers = (jobs.router, uploads.router, users.router, monitoring.router, monitoring.probes, *ROUTERS)
    routes = {f"{method} {route.path}" for router in routers for route in router.routes for method in route.methods}
    return meter.rows, routes - asked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10], help="the sizes, as multiples of the usual")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    sizes = {}
    for times in arguments.times:
        print(f"x{times}: {TRIALS * times:,} trials in a job, {JOBS * times:,} jobs, {WATCHERS * times} watching")
        with tempfile.TemporaryDirectory() as scratch:
            sizes[times], missed = measure(Path(scratch), times)
    print(f"{'':<56}" + "".join(f"{f'x{times} CPU ms':>12}{'MB':>6}" for times in sizes))
    for name in sorted(sizes[times], key=lambda name: -sizes[times][name]["ms"]):
        print(f"{name:<56}" + "".join(f"{rows[name]['ms']:>12.1f}{rows[name]['mb']:>6.0f}" for rows in sizes.values()))
    if missed:
        print(f"Not timed: {', '.join(sorted(missed))}")
    if arguments.json:
        print(json.dumps(sizes))


if __name__ == "__main__":
    main()
