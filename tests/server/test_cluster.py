"""The service end to end: two replicas, a real S3 server, and Ray nodes with fake GPUs that share no cache."""

import base64
import json
import os
import re
import secrets
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx
import psutil
import pytest
import yaml

from tests.models import tiny_model
from tests.s3 import BUCKET, running_s3
from tests.server.nodes import RayNodes
from tests.server.replica import Replica, until
from yolotune import Client, InputError
from yolotune.data.synthetic import make_dataset
from yolotune.domain.events import DriverStarted, JobSucceeded, SegmentFinished
from yolotune.store.address import open_store
from yolotune.store.jobs import StoredJob

TINY = {"imgsz": 64, "recipe": "random", "space": {"lr0": [0.002, 0.02]}, "workers": 0, "batch": 4, "nbs": 4}
TINY |= {"optimizer": "AdamW", "warmup_epochs": 0, "mosaic": 0}  # or it learns too little, and is stopped


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with ExitStack() as stack:
        s3 = stack.enter_context(running_s3(tmp_path_factory.mktemp("s3")))
        ray = RayNodes(folder)
        stack.callback(ray.close)
        token, address = secrets.token_hex(16), s3.new_address()
        settings = {"YOLOTUNE_STORE": address, "YOLOTUNE_RAY_ADDRESS": ray.address, "YOLOTUNE_TOKEN": token}
        settings |= ray.environment | {"YOLOTUNE_S3_SOURCES": f"s3://{BUCKET}/open"}
        replicas = [Replica(folder / name, **settings) for name in ("first", "second")]
        for replica in replicas:
            stack.callback(replica.kill)
        raylets = {name: ray.add(name, num_cpus=1, num_gpus=1) for name in ("left", "right")}
        until(lambda: all(replica.is_ready() for replica in replicas))

        admin, tokens = Client(replicas[0].url, token, quiet=True), {"admin": token}
        for name in ("ada", "bob"):
            admin.admin.set_user(name, dashboard=name == "ada")
            tokens[name] = admin.admin.issue_token(name).token
        data = make_dataset(folder / "data", "detect", train=16, val=8, test=8, size=64)
        yield SimpleNamespace(
            s3=s3,
            ray=ray,
            raylets=raylets,
            replicas=replicas,
            tokens=tokens,
            admin=admin,
            store=open_store(address),
            ada=Client(replicas[0].url, tokens["ada"], quiet=True),
            bob=Client(replicas[1].url, tokens["bob"], quiet=True),
            job={"data": data, "model": tiny_model(folder, "detect"), **TINY},
        )


def request(lab, user, method, path, **options):
    headers = {"Authorization": f"Bearer {lab.tokens[user]}"} | options.pop("headers", {})
    return httpx.request(method, lab.replicas[0].url + path, headers=headers, timeout=240, trust_env=False, **options)


def training(client, job_id):
    """The trials that are in the middle of a segment."""
    detail = client.status(job_id)
    assert detail.state != "failed", detail.error
    return detail.status.progress.running if detail.status and detail.status.progress else []


def events_of(lab, job_id):
    return [event for batch in StoredJob(lab.store, job_id).journal().batches() for event in batch.events]


def drivers_of(lab, job_id):
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if {"yolotune.engine.main", job_id} <= set(process.cmdline()):
                found.append(process)
    return found


def reserved_by_ray(lab):
    groups = request(lab, "admin", "GET", "/ray/api/v0/placement_groups").json()["data"]["result"]["result"]
    return [group for group in groups if group["state"] != "REMOVED"]


@pytest.fixture(scope="module")
def finished(lab):
    """A job that uploaded its dataset, and the events that were streamed while it ran."""
    job = lab.ada.submit(**lab.job, name="Shapes <v1>", epochs=1, budget=4)
    stream = request(lab, "ada", "GET", f"/v1/jobs/{job.id}/events").text
    return SimpleNamespace(id=job.id, result=lab.ada.wait(job.id), stream=stream)


def test_a_dataset_is_uploaded_tuned_and_downloaded(lab, finished, tmp_path):
    out = lab.ada.download(finished.id, tmp_path / "out")
    assert json.loads((out / "result.json").read_text())["trials"] == finished.result.trials == 2
    assert len(lab.ada.trials(finished.id)) == len((out / "trials.csv").read_text().splitlines()) - 1 == 4
    assert (out / "weights/best.pt").read_bytes()[:2] == b"PK" and (out / "report.html").stat().st_size
    settings = yaml.safe_load((out / "best_hyperparameters.yaml").read_text())
    assert settings["data"] == str(lab.job["data"])
    assert (out / settings["model"]).read_bytes() == lab.job["model"].read_bytes()
    assert "rial" in "".join(lab.ada.logs(finished.id))
    for node in ("head", "left", "right"):
        assert len(list(lab.ray.cache(node).glob("fetched/*/archive"))) == 1
    ada = until(lambda: next((user for user in lab.admin.admin.users() if user.name == "ada"), None))
    assert ada.gpu_hours > 0 and ada.storage_gb > 0


def test_another_machine_gets_the_dataset_with_the_results(lab, finished, tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOTUNE_CACHE", str(tmp_path / "cache"))
    out = lab.admin.download(finished.id, tmp_path / "out")
    assert yaml.safe_load((out / "best_hyperparameters.yaml").read_text())["data"].startswith(str(out / "dataset"))
    assert len([path for path in (out / "dataset/images").rglob("*") if path.is_file()]) == 32


def test_events_resume_after_the_last_id(lab, finished):
    def ids(stream):
        return [int(number) for number in re.findall(r"^id: (\d+)$", stream, re.MULTILINE)]

    batches = len(list(StoredJob(lab.store, finished.id).journal().batches()))
    assert ids(finished.stream) == list(range(1, batches + 1))
    states = [json.loads(data)["state"] for data in re.findall(r"event: job\ndata: (.*)", finished.stream)]
    assert "running" in states and states[-1] == "succeeded"
    resumed = request(lab, "ada", "GET", f"/v1/jobs/{finished.id}/events", headers={"Last-Event-ID": "3"})
    assert ids(resumed.text) == list(range(4, batches + 1))


def test_the_dashboard_is_read_only_and_for_those_allowed(lab, finished):
    link = lab.ada.status(finished.id).dashboard
    assert link == f"{lab.replicas[0].url}/ray/#/jobs/ada-Shapes--v1-{finished.id}-1"
    challenge = httpx.get(link, trust_env=False)
    assert challenge.status_code == 401 and challenge.headers["www-authenticate"].startswith("Basic")
    password = {"Authorization": "Basic " + base64.b64encode(f"ada:{lab.tokens['ada']}".encode()).decode()}
    page = request(lab, "ada", "GET", "/ray/", headers=password)
    script = re.search(r'src="\./(static/js/[^"]+)"', page.text)[1]
    for path in (script, "nodes?view=summary", "logical/actors", "api/jobs/", f"api/jobs/{link.rpartition('/')[2]}"):
        answer = request(lab, "ada", "GET", f"/ray/{path}")
        assert answer.status_code == 200 and "set-cookie" not in answer.headers, path
        assert lab.ray.environment["RAY_AUTH_TOKEN"] not in answer.text
    assert request(lab, "bob", "GET", "/ray/").status_code == 403
    assert request(lab, "ada", "GET", "/v1/jobs", headers=password).status_code == 401
    assert request(lab, "admin", "POST", "/ray/api/jobs/", json={"entrypoint": "true"}).status_code == 405
    assert request(lab, "admin", "GET", "/ray/worker/traceback?pid=1").status_code == 403


def test_a_small_job_given_more_budget_runs_behind_a_huge_one_and_gpus_are_freed(lab, finished):
    source = open_store(f"s3://{BUCKET}/open/shapes")
    for path in (path for path in lab.job["data"].parent.rglob("*") if path.is_file()):
        source.upload(str(path.relative_to(lab.job["data"].parent)), path)
    huge = lab.bob.submit(
        **lab.job | {"data": f"{source.address}/data.yaml"}, epochs=100_000, budget=1000, patience=0
    ).id
    until(lambda: len(training(lab.bob, huge)) == 2)  # alone, it has the whole cluster

    lab.ada.extend(finished.id, 6)
    assert lab.ada.wait(finished.id).trials > finished.result.trials
    assert lab.bob.status(huge).state == "running"

    lab.admin.admin.set_user("bob", max_gpus=0)
    until(lambda: "limit of 0 GPUs" in str(lab.bob.status(huge).waiting) and not reserved_by_ray(lab))
    lab.admin.admin.set_user("bob", max_gpus=1)
    until(lambda: training(lab.bob, huge))

    lab.bob.pause(huge)
    until(lambda: lab.bob.status(huge).state == "paused" and not reserved_by_ray(lab))
    kept = sum(row["epochs_trained"] for row in lab.bob.trials(huge))
    assert kept == lab.bob.status(huge).status.progress.spent_epochs > 0 and not drivers_of(lab, huge)
    lab.bob.resume(huge)
    until(lambda: training(lab.bob, huge) and lab.bob.status(huge).status.progress.spent_epochs > kept)

    lab.bob.cancel(huge)
    until(lambda: lab.bob.status(huge).ended and not reserved_by_ray(lab))
    assert lab.bob.status(huge).state == "cancelled"
    assert not list(lab.store.list(StoredJob(lab.store, huge).checkpoints))
    lab.admin.admin.set_user("bob", max_gpus=None)
    lab.bob.delete(huge)
    assert not list(lab.store.list(StoredJob(lab.store, huge).folder))


def test_an_s3_dataset_is_checked_when_it_is_copied(lab):
    open_store(f"s3://{BUCKET}/open").write("broken.zip", b"PK\x03\x04 and no more")
    with pytest.raises(InputError, match="there is nothing at"):
        lab.bob.submit(data=f"s3://{BUCKET}/open/absent")
    job = lab.bob.submit(data=f"s3://{BUCKET}/open/broken.zip")
    assert "not a whole zip" in until(lambda: lab.bob.status(job.id).error)


def test_replicas_that_race_on_a_key_make_one_job(lab):
    body = {"data": lab.bob.upload_dataset(lab.job["data"]).id, "model": "yolo11n.yaml", "resources": {"gpus": 2}}
    headers = {"Authorization": f"Bearer {lab.tokens['bob']}", "Idempotency-Key": "once"}

    def submit(replica):
        return httpx.post(f"{replica.url}/v1/jobs", json=body, headers=headers, timeout=60, trust_env=False).json()

    with ThreadPoolExecutor() as pool:
        (job_id,) = {answer["id"] for answer in pool.map(submit, lab.replicas * 2)}
    assert "resources.gpus" in until(lambda: lab.bob.status(job_id).error)  # the driver's refusal reaches the user


def test_a_job_survives_the_loss_of_the_api_its_driver_a_node_and_s3(lab):
    job = lab.ada.submit(**lab.job, epochs=8, budget=7, confirm_seeds=1, patience=0).id
    for replica in lab.replicas:
        replica.kill()
    for replica in lab.replicas:
        replica.start()

    until(lambda: training(lab.ada, job) and any(row["epochs_trained"] for row in lab.ada.trials(job)))
    recorded = events_of(lab, job)
    for driver in drivers_of(lab, job):
        driver.kill()
    until(lambda: lab.ada.status(job).status.attempt == 2 and len(training(lab.ada, job)) == 2)

    os.kill(lab.raylets["left"], signal.SIGKILL)
    lab.s3.kill()
    until(lambda: not lab.replicas[0].is_ready())
    lab.s3.start()

    assert lab.ada.wait(job).spent.epochs == 56
    events = events_of(lab, job)
    kinds = Counter(type(event) for event in events)
    assert events[: len(recorded)] == recorded and kinds[JobSucceeded] == 1 and kinds[DriverStarted] >= 2
    epochs = [(e.trial, epoch.epoch) for e in events if isinstance(e, SegmentFinished) for epoch in e.epochs]
    assert len(epochs) == len(set(epochs)) == 56
    until(lambda: not drivers_of(lab, job) and not reserved_by_ray(lab))


def test_no_secret_is_in_a_log_a_record_or_ray(lab, finished):
    hidden = [*lab.tokens.values(), lab.ray.environment["RAY_AUTH_TOKEN"], os.environ["AWS_SECRET_ACCESS_KEY"]]
    texts = [(replica.log + replica.output).encode() for replica in lab.replicas]
    texts += [lab.store.read(entry.key) for entry in lab.store.list("")]
    texts += [path.read_bytes() for path in lab.ray.scratch.glob("ray/session_latest/logs/**/*") if path.is_file()]
    texts.append(request(lab, "admin", "GET", "/ray/api/jobs/").content)
    assert not [secret for secret in hidden if any(secret.encode() in text for text in texts)]
    lines = [json.loads(line) for replica in lab.replicas for line in replica.log.splitlines()]
    assert {"request", "driver submitted"} <= {line["event"] for line in lines}
    assert not [line for line in lines if line["level"] == "error"]
