"""The image's pins, Compose, the workflow, the join recipes and the monitoring files."""

import json
import os
import re
import subprocess
import sys
import tomllib

import pytest
import yaml
from fastapi.testclient import TestClient
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.tools import ROOT, image_environment, render, run, tool
from yolotune.store.folder import FolderStore
from yolotune_server.api.app import create_app
from yolotune_server.controller.cluster import Cluster, ExistingHead
from yolotune_server.service.whole import Service
from yolotune_server.settings import ServerSettings

MONITORING = ROOT / "deploy/monitoring"


def queries():
    groups = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["spec"]["groups"]
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    return groups, [target["expr"] for panel in panels for target in panel["targets"]]


def test_the_pins_satisfy_the_project():
    pins = dict(re.findall(r"^(\S+)==(\S+)$", (ROOT / "deploy/requirements.txt").read_text(), re.M))
    for needed in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        pin = pins.get(canonicalize_name(needed.name))
        assert pin and pin in needed.specifier, f"Run deploy/pin-requirements, for {needed}."
    assert "opencv-python" not in pins


def test_pytorch_builds_no_kernels_in_the_image_which_has_no_compiler(monkeypatch):
    from torch._native.common_utils import check_native_jit_disabled

    monkeypatch.setattr(os, "environ", image_environment("/opt/yolotune"))
    assert check_native_jit_disabled.__wrapped__()


def test_compose_accepts_its_file_and_publishes_on_loopback_only():
    config = json.loads(run("docker-compose", "--file", ROOT / "deploy/compose.yaml", "config", "--format=json"))
    service = config["services"]["yolotune"]
    assert service["build"]["context"] == str(ROOT)
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]


def test_actionlint_accepts_the_workflow():
    assert run("actionlint", ROOT / ".github/workflows/image.yaml") == ""


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_slurm_worker_starts_ray_with_a_token_and_no_calls_home(tmp_path):
    """`ray` is replaced by a script that prints what it was given, which Ray's own parser then reads."""
    from ray.scripts.scripts import start

    show = "import json, os, sys; print(json.dumps([sys.argv[2:], dict(os.environ)]))"
    (tmp_path / "ray").write_text(f"#!{sys.executable}\n{show}")
    (tmp_path / "ray").chmod(0o755)
    given = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path), "SLURM_CPUS_PER_TASK": "8"}
    command = ["bash", "deploy/worker.sbatch", "head:6379"]
    assert b"RAY_AUTH_TOKEN" in subprocess.run(command, cwd=ROOT, env=given, capture_output=True).stderr
    given |= {"RAY_AUTH_TOKEN": "secret", "SLURM_GPUS_ON_NODE": "1"}
    arguments, environment = json.loads(subprocess.check_output(command, cwd=ROOT, env=given))
    options = start.make_context("start", arguments).params
    assert [options[name] for name in ("address", "num_cpus", "num_gpus", "block")] == ["head:6379", 8, 1, True]
    assert (environment["RAY_AUTH_MODE"], environment["RAY_USAGE_STATS_ENABLED"]) == ("token", "0")
    assert (tmp_path / environment["HOME"] / "ray_bootstrap_config.yaml").exists()
    assert environment["YOLOTUNE_USER_HOME"] == str(tmp_path)


def test_alerts_and_panels_use_only_metrics_and_labels_that_we_export(tmp_path):
    service = Service(FolderStore(tmp_path), ServerSettings(token="secret"))
    service.users.set_up_admin()
    app = create_app(service, Cluster(ExistingHead("never looked for")))
    http = TestClient(app, headers={"Authorization": "Bearer secret"})
    http.get("/v1/me")
    exported = {"up": {"job"}}
    for name, labels in re.findall(r"^(\w+)(\S*) ", http.get("/metrics").text, re.M):
        exported[name] = set(re.findall(r'(\w+)="', labels))
    groups, panels = queries()
    for query in panels + [rule["expr"] for group in groups for rule in group["rules"]]:
        labels = {*re.findall(r'(\w+)=~?"', query), *re.findall(r"by \((\w+)\)", query)} - {"namespace"}
        bare = re.sub(r"by \(\w+\)|\{.*?\}|\[\w+\]", "", query)
        names = set(re.findall(r"\b[a-z]\w*\b(?! *\()", bare))
        assert names and names <= set(exported), query
        assert all(labels <= exported[name] for name in names), query


def test_prometheus_loads_the_alerts_and_the_panels_queries(tmp_path):
    groups, panels = queries()
    groups.append({"name": "panels", "rules": [{"record": "panel", "expr": query} for query in panels]})
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": groups}))
    (tmp_path / "prometheus.yml").write_text("rule_files: [rules.yaml]")
    command = [tool("prometheus"), "--web.listen-address=127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as prometheus:
        is_ready = any("Server is ready" in line for line in prometheus.stderr)  # it exits on a bad rule
        prometheus.kill()
    assert is_ready


def test_the_service_monitor_finds_the_api():
    monitor = yaml.safe_load((MONITORING / "service-monitor.yaml").read_text())["spec"]
    services = [each for (kind, _), each in render().items() if kind == "Service"]
    (found,) = (
        each for each in services if monitor["selector"]["matchLabels"].items() <= each["metadata"]["labels"].items()
    )
    assert found["spec"]["ports"][0]["name"] == monitor["endpoints"][0]["port"]
    assert found["metadata"]["labels"][monitor["jobLabel"]] == "yolotune"
