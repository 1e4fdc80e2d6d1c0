"""A real job through the commands, environment and probes of the rendered chart."""

import shutil
import socket
import ssl
from contextlib import closing

import httpx
import psutil
import pytest
import torch
from ultralytics.nn.tasks import DetectionModel

from tests.deploy.pods import Release
from tests.deploy.tools import run
from tests.models import tiny_model
from tests.server.replica import until
from tests.server.test_cluster import TINY, training
from yolotune.data.synthetic import make_dataset
from yolotune.domain.events import DriverStarted, SegmentFinished, SegmentLost
from yolotune.store.folder import FolderStore
from yolotune.store.jobs import StoredJob

pytestmark = [pytest.mark.long, pytest.mark.timeout(1500)]


@pytest.fixture
def release(tmp_path):
    ray = {"graceSeconds": 60, "workerGroups": [{"name": "gpu", "cpus": 1, "max": 1}]}
    with closing(Release(tmp_path, ray=ray, library={"existingClaim": "library"})) as release:
        yield release


def rclone(release, store, *arguments):
    """With the settings of docs/operations.md."""
    keys = {key: release.secret("yolotune-store", key) for key in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    remote = {"PROVIDER": "SeaweedFS", "ENV_AUTH": "true", "ENDPOINT": f"http://{store.address}:8333"}
    settings = {f"RCLONE_S3_{name}": value for name, value in remote.items()}
    return run("rclone", *arguments, env=keys | settings | {"HOME": str(release.folder)})


def start_store(release):
    store = release.start_store()
    store.wait_until_ready()
    return store


def terminate_while_training(client, job_id, pods):
    until(lambda: any(1 <= trial.epoch <= trial.target - 8 for trial in training(client, job_id)))
    for pod in pods:
        pod.terminate()
    for pod in pods:
        pod.wait()


def events_in(backup, job_id, kind):
    batches = StoredJob(FolderStore(backup / "service"), job_id).journal().batches()
    return [event for batch in batches for event in batch.events if isinstance(event, kind)]


def test_no_port_of_the_store_serves_a_stranger(release):
    store = start_store(release)
    listening = [each.laddr for each in store.process.net_connections() if each.status == psutil.CONN_LISTEN]
    assert {port for address, port in listening if address != "127.0.0.1"} == {8333, 18333}
    assert httpx.put(f"http://{store.address}:8333/yolotune/x", trust_env=False).status_code == 403
    assert httpx.get(f"http://{store.address}:8333/yolotune", trust_env=False).status_code == 403

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    with (
        pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"),
        context.wrap_socket(socket.create_connection((store.address, 18333), timeout=30)) as grpc,
    ):
        grpc.recv(1)


def test_a_job_outlasts_a_terminated_worker_and_a_backup_and_restore(release, tmp_path):
    make_dataset(tmp_path / "library/datasets/shapes", "detect", train=16, val=8, test=8, size=64)
    (tmp_path / "library/weights").mkdir()
    torch.manual_seed(0)
    model = DetectionModel(str(tiny_model(tmp_path, "detect")), verbose=False)
    torch.save({"model": model, "train_args": {}}, tmp_path / "library/weights/yolo11n.pt")

    store, head, api = start_store(release), release.start_head(), release.start_api()
    head.wait_until_ready()
    api.wait_until_ready()
    helm_test = release.start("test", release.objects["Pod", "yolotune-test"])
    assert helm_test.wait() == 0, helm_test.log
    assert httpx.get(f"http://{head.address}:8265/api/jobs/", trust_env=False).status_code == 401

    release.client().admin.set_user("ada")
    ada = release.client(release.client().admin.issue_token("ada").token)
    job = ada.submit(data="s3://library/shapes", model="yolo11n.pt", epochs=12, budget=3, **TINY)
    until(lambda: training(ada, job.id) or ((status := ada.status(job.id).status) and status.held))

    worker = release.start_worker()
    terminate_while_training(ada, job.id, [worker])
    worker = release.start_worker()
    worker.wait_until_ready()
    terminate_while_training(ada, job.id, [worker, api, head])  # as maintenance and upgrades do

    backup = tmp_path / "backup"
    rclone(release, store, "sync", "--ignore-times", ":s3:yolotune", backup)
    paused = [segment for segment in events_in(backup, job.id, SegmentFinished) if segment.outcome == "paused"]
    assert {segment.worker.partition(":")[0] for segment in paused if segment.epochs} == {
        pod.folder.name for pod in release.pods if pod.folder.name.startswith("worker")
    }
    store.terminate()
    store.wait()
    shutil.rmtree(tmp_path / "yolotune-store")
    store = start_store(release)
    rclone(release, store, "sync", "--ignore-times", backup, ":s3:yolotune")

    release.start_head().wait_until_ready()
    release.start_api()
    release.start_worker()
    ada.wait(job.id)
    assert (ada.download(job.id, tmp_path / "out") / "weights/best.pt").read_bytes()[:2] == b"PK"

    rclone(release, store, "sync", "--ignore-times", ":s3:yolotune", backup)
    assert len(events_in(backup, job.id, DriverStarted)) == 2
    assert not events_in(backup, job.id, SegmentLost)
    trained = [
        (each.trial, epoch.epoch) for each in events_in(backup, job.id, SegmentFinished) for epoch in each.epochs
    ]
    for trial in {trial for trial, _ in trained}:
        assert [epoch for number, epoch in trained if number == trial] == list(range(1, 13))
