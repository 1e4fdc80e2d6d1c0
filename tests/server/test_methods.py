"""The published methods through REST, with real training at a toy size."""

import secrets

import pytest

from tests.models import tiny_model
from tests.server.replica import Replica, until
from yolotune import Client
from yolotune.data.synthetic import make_dataset

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

TOY = {"epochs": 2, "imgsz": 64, "budget": 7, "confirm_seeds": 1, "resources": {"cpus": 1, "max_parallel": 1}}
LEARNS = {"epochs": 4, "nbs": 4, "warmup_epochs": 0, "mosaic": 0}
"""Or the harmonic mean stays at zero while the loss does not fall, and the job is stopped."""
CASES = {
    "optimizer-random": ({}, {"optimizers", "search"}, "Change in each setting"),
    "compare-models": ({"space": {"model": ["cnn:plain", "yolov8n-cls.yaml"]}}, {"compare"}, "Confusion, cnn:plain"),
    "de-mfo-bo": (
        {"options": {"optimizers": ["Adam"], "population": 4, "generations": 1}, "budget": 8} | LEARNS,
        {"explore", "validate", "refine"},
        "Time by stage",
    ),
    "genetic": ({"model": "torchvision:retinanet_tiny"}, {"evolve"}, "The chromosome"),
    "factorial": ({"options": {"early": True}, "budget": 9}, {"design", "check", "further"}, "On further datasets"),
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("methods"), secrets.token_hex(16)
    replica = Replica(folder, YOLOTUNE_STORE=str(folder / "store"), YOLOTUNE_TOKEN=token)
    try:
        until(replica.is_ready)
        yield Client(replica.url, token, quiet=True)
    finally:
        replica.stop()


@pytest.mark.parametrize("recipe", CASES)
def test_a_method_runs_to_its_confirmation_and_its_report(client, recipe, tmp_path):
    settings, stages, figure = CASES[recipe]
    task = "classify" if recipe == "compare-models" else "detect"
    job = {"data": make_dataset(tmp_path / "data", task, train=16, val=8, test=8, size=64), "recipe": recipe}
    job["model"] = "cnn:plain" if task == "classify" else tiny_model(tmp_path, task)
    if recipe == "factorial":
        job["further_data"] = {"other": make_dataset(tmp_path / "other", task, train=8, val=4, size=64)}
    job_id = client.submit(**job | TOY | settings).id
    result = client.wait(job_id)
    assert {trial["stage"] for trial in client.trials(job_id)} == {"baseline", "confirm", *stages}
    assert result.comparison.tuned and result.spent.full_trainings <= (TOY | settings)["budget"]
    assert figure in (client.download(job_id, tmp_path / "out") / "report.html").read_text()
