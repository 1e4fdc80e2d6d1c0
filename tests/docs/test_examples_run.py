"""The manual's examples, with real Ray, training and a real service. Only each job's size is changed."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

import yolotune
from tests.docs.pages import commands, examples, shell_examples
from tests.docs.test_examples import job_examples
from tests.server.replica import Replica, until
from yolotune.cli.main import app
from yolotune.domain import request
from yolotune.domain.families import ULTRALYTICS, profile_of, settings_of
from yolotune.domain.space import Choice
from yolotune.search.recipes import check_recipe, tailored
from yolotune.settings import Settings

pytestmark = pytest.mark.long
_LOCAL = ("run", "demo", "check", "report", "train", "serve")


def toy(job):
    """Two epochs of tiny pictures, at the least budget, from weights that need no download."""
    space = job.space and job.space | ({"imgsz": Choice(choices=[32, 64])} if "imgsz" in job.space else {})
    train = job.train
    for model in tailored(job).models or ["yolo11n.pt"]:
        if profile_of(model) is ULTRALYTICS and re.fullmatch(r"yolo[\w-]+\.pt", model):
            stand_in(model)
        elif profile_of(model) is not ULTRALYTICS and "pretrained" in settings_of(model):
            train = train | {"pretrained": False}
    small = {"epochs": 2, "imgsz": 64, "space": space, "train": train, "confirm_seeds": 1}
    small["limits"] = dict.fromkeys(job.limits, 1e6)
    small["resources"] = job.resources.model_copy(update={"gpus": None, "cpus": 1.0, "max_parallel": 1})
    for budget in range(3, 100):
        with suppress(yolotune.InputError):
            check_recipe(smaller := job.model_copy(update=small | {"budget": float(budget)}))
            return smaller
    raise AssertionError("No budget is enough.")


def stand_in(name):
    """Untrained weights, where the published ones would have been downloaded to."""
    from ultralytics import YOLO

    if not (path := Settings().cache / "models" / name).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        YOLO(name.replace(".pt", ".yaml")).save(path)


@pytest.fixture(autouse=True)
def _toy_jobs(desk, monkeypatch):
    validate = request._validate
    monkeypatch.setattr(request, "_validate", lambda *arguments: toy(validate(*arguments)))
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(desk))


@pytest.fixture
def service(tmp_path, monkeypatch):
    environment = {"YOLOTUNE_STORE": str(tmp_path / "store"), "YOLOTUNE_CACHE": str(Settings().cache)}
    replica = Replica(tmp_path / "service", YOLOTUNE_TOKEN="secret", **environment)
    try:
        until(replica.is_ready)
        monkeypatch.setenv("YOLOTUNE_URL", replica.url)
        monkeypatch.setenv("YOLOTUNE_TOKEN", "secret")
        yield replica
    finally:
        replica.stop()


def stock(*words):
    """It would download the weights and a font that it does not find here."""
    for weights in Settings().cache.glob("models/*.pt"):
        shutil.copy(weights, ".")
    Path("Ultralytics").mkdir(exist_ok=True)
    Path("Ultralytics/Arial.ttf").touch()
    subprocess.run([Path(sys.executable).with_name("yolo"), *words, "plots=False", "workers=0"], check=True)


def install_trainers(page, monkeypatch):
    """As `pip install .` would, where the page shows a module and its entry point."""
    for project in (example for example in examples("toml") if example.page == page):
        for name, target in tomllib.loads(project.text)["project"]["entry-points"]["yolotune.trainers"].items():
            module, _, kind = target.partition(":")
            (source,) = (example.text for example in examples("python") if f"class {kind}(" in example.text)
            (site := Path(f"site/{module}-1.dist-info").absolute()).mkdir(parents=True)
            (site / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
            (site / "entry_points.txt").write_text(f"[yolotune.trainers]\n{name} = {target}\n")
            site.with_name(f"{module}.py").write_text(source)
            monkeypatch.syspath_prepend(site.parent)
            monkeypatch.setenv("PYTHONPATH", str(site.parent), prepend=os.pathsep)


def call(*words):
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.mark.parametrize("example", shell_examples(), ids=str)
def test_the_commands_succeed(example, request):
    install_trainers(example.page, request.getfixturevalue("monkeypatch"))
    printed = ""
    for program, command, *rest in commands(example.text, ("yolotune", "yolo")):
        if program == "yolo":
            stock(command, *rest)
            continue
        if command not in _LOCAL or command == "serve":
            request.getfixturevalue("service")
        if "TOKEN_ID" in rest:
            rest[-1] = yolotune.Client().admin.issue_token(rest[-2]).id
        if command != "serve":
            printed = call(command, *(printed.split()[-1] if word == "ID" else word for word in rest))


@pytest.mark.parametrize("example", job_examples(), ids=str)
def test_a_job_in_yaml_succeeds(example):
    Path("job.yaml").write_text(example.text)
    call("run", "job.yaml", *([] if "data:" in example.text else ["data=cells/data.yaml"]), "--out", "out")
    assert Path("out/result.json").exists()


@pytest.mark.parametrize("example", [each for each in examples("python") if ").tune(" not in each.text], ids=str)
def test_python_succeeds(example, request):
    """But for the call of Ultralytics' own tuner, which a page shows for comparison."""
    names = {"__name__": "example", "yolotune": yolotune}
    if "Client" in example.text:
        names |= {"url": request.getfixturevalue("service").url, "token": "secret"}
    if "job_id" in example.text:
        names["job_id"] = yolotune.Client().submit(data="cells/data.yaml").id
    exec(compile(example.text, str(example), "exec"), names)
