"""`yolotune run` and `yolotune.tune`, with embedded Ray and real training."""

import csv
import ipaddress
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import yaml

import yolotune
from tests.models import tiny_model
from tests.processes import is_alive, wait_for
from tests.s3 import running_s3
from yolotune.data.synthetic import make_dataset
from yolotune.domain.status import Status
from yolotune.local.folder import open_job, read_history

BIN = Path(sys.executable).parent
JOB = {"epochs": 6, "imgsz": 64, "budget": 7, "confirm_seeds": 2, "nbs": 8, "batch": 8, "device": "cpu"}


def command(inputs, out, **changes):
    settings = inputs | JOB | {"resources.max_parallel": 1, "resources.cpus": 1} | changes
    return [BIN / "yolotune", "run", *(f"{key}={value}" for key, value in settings.items()), "--out", out]


def call(words, **options):
    return subprocess.run(words, capture_output=True, text=True, **options)


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    return {
        "data": make_dataset(folder / "my data", "detect", train=48, val=12, test=12),
        "model": tiny_model(folder, "detect"),
    }


@pytest.fixture(scope="module")
def finished(inputs, tmp_path_factory):
    """An unbroken run, traced where strace is installed."""
    out = tmp_path_factory.mktemp("finished") / "out"
    before = snapshot(inputs["data"].parent)
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto", "-o", out.parent / "trace"]
    (out.parent / "ultralytics.py").write_text("raise SystemError('workers must not import from the working folder')")
    run = call([*(trace if shutil.which("strace") else []), *command(inputs, out)], cwd=out.parent)
    assert run.returncode == 0, run.stderr
    assert snapshot(inputs["data"].parent) == before
    assert "Plan: maximise mAP50-95 within 7 full trainings" in run.stderr and "yolo train cfg=" in run.stdout
    return out


def test_a_job_leaves_its_five_files_and_keeps_to_its_budget(finished):
    result = json.loads((finished / "result.json").read_text())
    rows = list(csv.DictReader((finished / "trials.csv").read_text().splitlines()))
    assert sum(int(row["epochs_trained"]) for row in rows) == result["spent"]["epochs"] <= 7 * 6
    assert result["trials"] == len(rows) - 4 > 2
    assert result["comparison"]["split"] == "test" and len(result["comparison"]["tuned"]) == 2
    report = (finished / "report.html").read_text()
    assert f'class="verdict {result["verdict"]}"' in report and "Predictions side by side" in report
    assert (finished / "weights/best.pt").stat().st_size > 10_000


def test_nothing_listens_or_calls_beyond_loopback(finished):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    found = re.findall(r'inet_addr\("(.*?)"\)|inet_pton\(AF_INET6, "(.*?)"', (finished.parent / "trace").read_text())
    addresses = {ipaddress.ip_address((v4 or v6).removeprefix("::ffff:")) for v4, v6 in found}
    assert addresses and all(address.is_loopback for address in addresses), addresses


def test_stock_ultralytics_repeats_the_exported_trial(finished, inputs, tmp_path):
    settings = yaml.safe_load((finished / "best_hyperparameters.yaml").read_text())
    assert (settings["data"], settings["model"]) == (str(inputs["data"]), str(inputs["model"]))
    shutil.copytree(inputs["data"].parent, tmp_path / "data")
    stock = [BIN / "yolo", "train", f"cfg={finished}/best_hyperparameters.yaml", f"data={tmp_path}/data/data.yaml"]
    environment = os.environ | {"YOLO_OFFLINE": "true", "YOLO_CONFIG_DIR": str(tmp_path)}
    (tmp_path / "Ultralytics").mkdir()
    (tmp_path / "Ultralytics/Arial.ttf").touch()  # or it would be downloaded
    run = call(
        [*stock, "plots=False", "device=cpu", f"project={tmp_path}", "name=stock"], env=environment, cwd=tmp_path
    )
    assert run.returncode == 0, run.stdout + run.stderr
    used = yaml.safe_load((tmp_path / "stock/args.yaml").read_text())
    best = json.loads((finished / "result.json").read_text())["best"]["config"]
    assert {name: used[name] for name in [*best, "epochs", "nbs"]} == best | {"epochs": 6, "nbs": 8}


def test_after_ctrl_c_and_kills_nothing_is_left_and_the_result_is_that_of_an_unbroken_run(finished, inputs, tmp_path):
    out = tmp_path / "out"

    def spent():
        with suppress(yolotune.InputError):
            status = open_job(out).read(Status)
            return status.progress.spent_epochs if status and status.progress and status.progress.running else 0
        return 0

    endings = [
        (lambda run: run.send_signal(signal.SIGINT), 130),
        (lambda run: run.kill(), -9),
        (lambda run: run.children()[0].kill(), 1),
    ]
    for step, (end, code) in enumerate(endings):
        # A shell makes its background jobs, which this test may be among, ignore Ctrl-C.
        run = psutil.Popen(command(inputs, out), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        wait_for(lambda step=step, run=run: run.children() and spent() > 2 + 8 * step)
        family = run.children(recursive=True)
        end(run)
        assert run.wait(60) == code
        wait_for(lambda family=family: not any(map(is_alive, family)), 30)
        open_job(out).write(Status())
    assert call([BIN / "yolotune", "report", out]).returncode == 0
    assert "has not finished" in (out / "report.html").read_text()
    assert call(command(inputs, out)).returncode == 0

    def curves(folder):
        trials = read_history(folder).trials.values()
        return [(t.config, t.state, [(e.objective, e.train_loss) for e in t.curve], t.evaluation) for t in trials]

    assert curves(out) == curves(finished)
    assert len(list(open_job(out).store.list(open_job(out).checkpoints))) == 2  # each side's best weights


@pytest.mark.parametrize(
    ("changes", "message"), [({"seed": 1}, "seed was 0, not 1"), ({"budget": 9}, "--extend"), ({"nbs": 4}, "train was")]
)
def test_a_different_job_in_the_same_folder_is_refused(finished, inputs, changes, message):
    run = call(command(inputs, finished, **changes))
    assert run.returncode == 2 and message in run.stderr


def test_other_pictures_under_the_same_settings_are_a_different_job(finished, inputs, tmp_path):
    other = make_dataset(tmp_path / "other", "detect", train=48, val=12, test=12, seed=1)
    run = call(command(inputs, finished, data=other))
    assert run.returncode == 2 and "pictures or labels differ" in run.stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lr": 0.1}, "Did you mean lr"),
        ({"budget": 2}, "budget: 2 full trainings is too few"),
        ({"data": "nowhere/data.yaml"}, "nowhere/data.yaml"),
        ({"device": 99}, "there is no GPU 99"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(inputs, tmp_path, changes, message):
    run = call(command(inputs, tmp_path / "out", **changes))
    assert run.returncode == 2 and message in run.stderr and "Traceback" not in run.stderr
    assert not (tmp_path / "out").exists()


def test_a_dry_run_shows_the_plan_and_its_hours(inputs, tmp_path):
    run = call([*command(inputs, tmp_path / "out"), "--dry-run"])
    assert run.returncode == 0 and re.search(r"screen.*confirm.*hours", run.stdout, re.DOTALL), run.stderr
    assert not (tmp_path / "out").exists()


def test_python_tunes_on_s3_and_finds_its_endpoint_again(tmp_path, monkeypatch):
    data = make_dataset(tmp_path / "data", "classify", train=24, val=12)
    job = {"data": data, "model": tiny_model(tmp_path, "classify"), "epochs": 2, "imgsz": 32, "device": "cpu"}
    (tmp_path / "s3").mkdir()
    with running_s3(tmp_path / "s3") as s3:
        monkeypatch.setenv("YOLOTUNE_STORE", s3.new_address())
        first = yolotune.tune(**job, budget=3, out=tmp_path / "out")
        assert first.weights.is_file() and not (tmp_path / "out/.yolotune/jobs").exists()
        del os.environ["YOLOTUNE_STORE"], os.environ["AWS_ENDPOINT_URL"]
        more = yolotune.tune(**job, budget=6, out=tmp_path / "out", extend=True)
        assert first.trials < more.trials < len(more.trial_rows()) and more.spent.full_trainings <= 6
    assert more.verdict in ("unconfirmed", "baseline_kept") and more.comparison.split == "val"


def test_the_command_line_starts_without_heavy_imports():
    heavy = "{'torch', 'ray', 'pydantic', 'numpy', 'rich.console'}"
    script = f"import sys, yolotune.cli.main; print(sorted({heavy} & set(sys.modules)))"
    assert call([sys.executable, "-c", script]).stdout.strip() == "[]"


@pytest.mark.gpu
def test_a_job_runs_on_halves_of_a_real_gpu(inputs, tmp_path):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a GPU")
    result = yolotune.tune(**inputs | JOB | {"device": 0}, resources={"gpus": 0.5}, out=tmp_path / "out")
    history = read_history(result.out)
    assert (history.placement.gpus, history.placement.workers) == (0.5, 2)
    assert all(trial.state in ("cut", "completed") for trial in history.trials.values())
