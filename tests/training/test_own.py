"""The manual's own trainer, as its user meets it: through the command line, with embedded Ray."""

import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.training.opened import Opened
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError
from yolotune.domain.families import settings_of
from yolotune.domain.history import History
from yolotune.engine.creation import check_unchanged

YOLOTUNE = Path(sys.executable).with_name("yolotune")


@pytest.fixture
def data(tmp_path):
    return make_dataset(tmp_path / "data", "classify", train=24, val=9, test=9, size=32)


def test_it_is_paused_confirmed_and_exported_with_the_command_that_repeats_it(own_trainer, data, tmp_path):
    job = [f"data={data}", f"model={own_trainer}", "epochs=8", "imgsz=32", "budget=7", "confirm_seeds=2", "device=cpu"]
    out = tmp_path / "my job"
    words = [YOLOTUNE, "run", *job, "recipe=asha", "resources.max_parallel=1", "resources.cpus=1", "--out", out]
    run = subprocess.run(words, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    result = json.loads((out / "result.json").read_text())
    rows = list(csv.DictReader((out / "trials.csv").read_text().splitlines()))
    assert "cut" in {row["state"] for row in rows} and all(row["hidden"].isdecimal() for row in rows)
    assert (result["objective"], result["comparison"]["split"]) == ("top1", "test") and result["comparison"]["interval"]
    assert result["usage"]["train"] in (out / "report.html").read_text()

    command = shlex.split(run.stdout.partition("Train with these settings:")[2].splitlines()[0])
    assert command == ["yolotune", "train", str(out / "best_hyperparameters.yaml")]
    stage = "baseline" if result["exported"] == "baseline" else "confirm"
    seed = max((row for row in rows if row["stage"] == stage), key=lambda row: float(row["objective"]))["seed"]
    again = [YOLOTUNE, *command[1:], f"seed={seed}", "device=cpu", "--out", tmp_path / "again"]
    assert subprocess.run(again, capture_output=True, text=True).stdout.strip() == str(tmp_path / "again/best.pt")
    torch.testing.assert_close(torch.load(tmp_path / "again/best.pt"), torch.load(out / "weights/best.pt"))


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"hiden": 3}, "Did you mean hidden"),
        ({"hidden": 2.5}, "whole number"),
        ({"hidden": "/etc/passwd"}, "whole number"),
        ({"objective": "top5"}, "does not report top5"),
        ({"model": "mpl:small"}, "needs a trainer named mpl.*Did you mean mlp"),
    ],
)
def test_what_it_does_not_have_is_refused(own_trainer, data, job, message):
    with pytest.raises(InputError, match=message):
        Opened(**{"data": data, "model": own_trainer} | job)


def test_a_driver_that_continues_a_job_knows_its_settings_as_the_first_did(own_trainer, data, monkeypatch):
    job = Opened(data=data, model=own_trainer)
    monkeypatch.delitem(sys.modules, "perceptron")
    assert not settings_of(own_trainer)
    check_unchanged(job.created.asked or job.job, History(job.created), job.inputs)
    assert "hidden" in settings_of(own_trainer)


@pytest.mark.parametrize("file", ["trials.csv", "best_hyperparameters.yaml"])
def test_a_warm_start_from_its_results_keeps_its_own_settings(own_trainer, data, tmp_path, file):
    job, best = {"data": data, "model": own_trainer}, {"lr0": 0.02, "hidden": 11}
    exported = Opened(**job, patience=2).export(best).settings
    (tmp_path / "best_hyperparameters.yaml").write_text(json.dumps(exported))
    (tmp_path / "trials.csv").write_text(
        "trial,stage,state,epochs_trained,objective,seed,seconds,fidelity,proxy_objective,size_mb,lr0,hidden\n"
        "2,search,completed,3,0.5,0,1.5,full,,0.1,0.02,11\n"
    )
    (start,) = Opened(**job, warm_start=str(tmp_path / file)).job.warm_start
    assert best.items() <= start.items()
