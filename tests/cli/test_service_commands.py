"""`yolotune serve` with no settings, and the client commands against it."""

import json
import os
import re
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
import yaml

from tests.models import tiny_model
from tests.processes import is_alive
from tests.server.replica import YOLOTUNE, Replica, until
from yolotune.data.synthetic import make_dataset

TINY = ["epochs=1", "imgsz=32", "budget=3", "batch=8", "device=cpu", "resources.max_parallel=1", "resources.cpus=1"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    replica = Replica(folder, HOME=str(folder), XDG_DATA_HOME=str(folder))
    try:
        until(replica.is_ready)
        printed = dict(re.findall(r"export (\w+)=(\S+)", replica.output))

        def run(*words, status=0, **environment):
            environment = os.environ | printed | environment
            done = subprocess.run([YOLOTUNE, *map(str, words)], env=environment, capture_output=True, text=True)
            assert done.returncode == status, done.stderr
            return done

        data = make_dataset(folder / "my data", "detect", train=16, val=8, size=32)
        yield SimpleNamespace(replica=replica, run=run, data=data, model=tiny_model(folder, "detect"))
    finally:
        replica.stop()


@pytest.fixture(scope="module")
def downloaded(service, tmp_path_factory):
    sent = service.run("submit", f"data={service.data}", f"model={service.model}", "name=[red]\x1b[2J", *TINY)
    job_id, out = sent.stdout.splitlines()[-1], tmp_path_factory.mktemp("out")
    assert "Uploading my data" in sent.stderr
    assert f"yolotune download {job_id}" in service.run("watch", job_id).stdout
    assert "yolo train cfg=" in service.run("download", job_id, "--out", out).stdout
    return SimpleNamespace(id=job_id, out=out)


def test_a_job_can_be_looked_at(service, downloaded):
    assert json.loads(service.run("status", downloaded.id, "--json").stdout)["state"] == "succeeded"
    assert re.search(rf"{downloaded.id} +\[red\]\?\[2J +admin +succeeded", service.run("jobs").stdout)
    assert "INFO" in service.run("logs", downloaded.id, "--follow").stdout
    assert "only a queued, running or paused job" in service.run("pause", downloaded.id, status=2).stderr


def test_tuning_the_weights_again_sends_no_dataset_and_outlives_rays_head(service, downloaded):
    sent = service.run("submit", f"data={service.data}", f"model={downloaded.out / 'weights/best.pt'}", *TINY)
    assert "Uploading best.pt" in sent.stderr and "Uploading my data" not in sent.stderr
    job_id = sent.stdout.strip()
    until(lambda: json.loads(service.run("status", job_id, "--json").stdout)["status"])
    family = psutil.Process(service.replica.process.pid).children(recursive=True)
    next(process for process in family if is_alive(process) and process.name() == "gcs_server").kill()
    assert json.loads(service.run("watch", job_id, "--json").stdout)["trials"] == 1
    assert "not this job's" in service.run("download", job_id, "--out", downloaded.out, status=2).stderr


def test_stock_ultralytics_repeats_the_download(downloaded, tmp_path):
    settings = downloaded.out / "best_hyperparameters.yaml"
    assert yaml.safe_load(settings.read_text())["epochs"] == 1
    environment = os.environ | {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(tmp_path)}
    (tmp_path / "Ultralytics").mkdir()
    (tmp_path / "Ultralytics/Arial.ttf").touch()  # or it is downloaded
    command = [
        YOLOTUNE.removesuffix("tune"),
        "train",
        f"cfg={settings}",
        f"project={tmp_path}",
        "plots=False",
        "amp=False",
    ]
    subprocess.run(command, env=environment, cwd=tmp_path, check=True, capture_output=True)
    assert list(tmp_path.glob("*/weights/best.pt"))


def test_the_administrator_issues_and_revokes_tokens(service):
    assert "of 5" in service.run("admin", "user", "ada", "max_gpu_hours=5", "dashboard=True").stdout
    assert "Did you mean max_gpus?" in service.run("admin", "user", "ada", "max_gpu=1", status=2).stderr
    issued = json.loads(service.run("admin", "token", "ada", "--json").stdout)
    assert service.run("jobs", "--json", YOLOTUNE_TOKEN=issued["token"]).stdout == "[]\n"
    service.run("admin", "revoke", "ada", issued["id"])
    assert "revoked" in service.run("jobs", YOLOTUNE_TOKEN=issued["token"], status=2).stderr


def test_a_port_in_use_is_reported(service):
    assert "--port" in service.run("serve", "--port", service.replica.port, status=2).stderr


@pytest.mark.parametrize("module", ["yolotune.client", "yolotune.local.run", "yolotune_server.serve"])
def test_neither_the_client_nor_the_api_starts_with_a_heavy_library(module):
    script = f"import sys, {module}; sys.exit(len({{'torch', 'ray', 'ultralytics', 'scipy.stats'}} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_everything_listens_on_loopback_and_ends_with_the_service(service):
    family = [main := psutil.Process(service.replica.process.pid), *main.children(recursive=True)]
    listening = {c.laddr.ip for p in family if is_alive(p) for c in p.net_connections() if c.status == "LISTEN"}
    assert len(family) > 3 and listening <= {"127.0.0.1", "::ffff:127.0.0.1"}
    service.replica.kill()
    until(lambda: not any(map(is_alive, family)))
    assert "is not available" in service.run("jobs", status=1).stderr
