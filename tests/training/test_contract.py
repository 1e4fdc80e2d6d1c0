"""What the engine relies on in every model family. A new family is one more line in `settings`."""

import json
import math
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import timm
import torch
from safetensors.torch import save_file
from torch.optim.optimizer import register_optimizer_step_post_hook

from tests.models import tiny_model, tiny_rtdetr
from tests.training.opened import SEED, Opened
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError
from yolotune.domain.fidelity import Fidelity
from yolotune.domain.request import job_from_keywords, job_from_words
from yolotune.domain.usage import SETTINGS
from yolotune.engine.repeat import train_once
from yolotune.report.files import settings_yaml
from yolotune.training.protocol import WEIGHTS, Inspector
from yolotune_server.service.model_files import check_model_file

ULTRALYTICS = ["yolo", "yolo-cls", "rtdetr"]
OURS = ["timm-frozen", "timm-tuned", "cnn", "ssd", "fasterrcnn", "retinanet", "own"]
every_family = pytest.mark.parametrize("name", ULTRALYTICS + OURS)

WITHOUT_YOLOTUNE = """
import json, os, runpy, shlex, sys
sys.modules["yolotune"] = None
for folder, command in json.loads(sys.argv[1]).items():
    os.chdir(folder)
    program, *sys.argv = shlex.split(command)
    if program == "yolo":
        from ultralytics.cfg import entrypoint
        entrypoint(shlex.join([program, *sys.argv, "save=False"]))
    elif sys.argv[0] == "-c":
        exec(sys.argv.pop(1), {})
    else:
        sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))
        runpy.run_path(sys.argv[0], run_name="__main__")
    print("used", folder)
"""
"""Runs each export's command in one process, since importing torch takes longer than they do."""


@pytest.fixture(scope="module")
def settings(tmp_path_factory, own_trainer):
    """Each family's smallest job. The timm model's weights come from an administrator's library."""
    folder = tmp_path_factory.mktemp("contract")
    boxes, classes = (
        {"data": make_dataset(folder / task, task, train=12, val=6, test=6), "batch": 4}
        for task in ("detect", "classify")
    )
    (folder / "weights").mkdir()
    torch.manual_seed(0)
    save_file(timm.create_model("test_resnet").state_dict(), folder / "weights/test_resnet.r160_in1k.safetensors")
    stock = {"nbs": 4, "optimizer": "AdamW", "warmup_epochs": 1, "close_mosaic": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YOLOTUNE_LIBRARY", str(folder))
        patch.setenv("YOLOTUNE_CACHE", str(folder / "cache"))
        patch.setattr("yolotune.training.native.backbones.hf_hub_download", lambda *_, **__: pytest.fail("a download"))
        yield {
            "yolo": boxes | stock | {"model": tiny_model(folder, "detect"), "activation": "mish", "box_loss": "giou"},
            "yolo-cls": classes | stock | {"model": tiny_model(folder, "classify"), "pad": True},
            "rtdetr": boxes | stock | {"model": tiny_rtdetr(folder)},
            "timm-frozen": classes | {"model": "timm:test_resnet", "frozen": True, "views": 2},
            "timm-tuned": classes | {"model": "timm:test_resnet", "frozen": False},
            "cnn": classes | {"model": "cnn:plain", "layers": 2},
            "ssd": boxes | {"model": "torchvision:ssd_tiny"},
            "fasterrcnn": boxes | {"model": "torchvision:fasterrcnn_tiny", "anchors": "clustered"},
            "retinanet": boxes | {"model": "torchvision:retinanet_tiny", "box_loss": "giou"},
            "own": classes | {"model": own_trainer},
        }


@pytest.fixture(scope="module")
def unbroken(settings, tmp_path_factory):
    """A family's baseline, trained in one go."""

    @cache
    def train(name):
        job, folder = Opened(**settings[name], limits={"size_mb": 1000}), tmp_path_factory.mktemp(name)
        trainer = job.open()
        outcome, epochs = job.train(trainer, folder)
        assert (outcome, [epoch.epoch for epoch in epochs]) == ("completed", [1, 2, 3])
        return SimpleNamespace(job=job, trainer=trainer, epochs=epochs, weights=folder / WEIGHTS)

    return train


def tensors(weights):
    saved = torch.load(weights, weights_only=False)
    return saved["model"].state_dict() if "model" in saved else saved.get("state_dict", saved)


def assert_same_weights(first, second):
    torch.testing.assert_close(tensors(first), tensors(second), rtol=0, atol=0)


def losses(epochs):
    return [epoch.train_loss for epoch in epochs]


@every_family
def test_a_paused_trial_trains_exactly_as_an_unbroken_one(unbroken, name, tmp_path):
    whole = unbroken(name)
    job = whole.job
    first = job.train(whole.trainer, tmp_path / "a", stop=1)
    _, other = job.train(whole.trainer, tmp_path / "other", stop=1, seed=SEED + 1)
    assert losses(other) != losses(first[1])
    second = job.train(whole.trainer, tmp_path / "a", goes_on=False)
    (tmp_path / "b").mkdir()
    shutil.copy(tmp_path / "a/checkpoint.pt", tmp_path / "b")  # all that travels to another worker
    third = job.train(job.open(), tmp_path / "b")
    assert [outcome for outcome, _ in (first, second, third)] == ["paused", "paused", "completed"]
    assert first[1] + second[1] + third[1] == whole.epochs
    assert_same_weights(tmp_path / "b" / WEIGHTS, whole.weights)


@every_family
def test_a_short_schedule_is_complete_and_a_smaller_size_is_trained_at(unbroken, settings, name, tmp_path):
    whole = unbroken(name)
    no_phases = {phase: 0 for phase in ("warmup_epochs", "close_mosaic") if phase in whole.job.setup.fixed}
    config, fidelity = whole.job.setup.baseline | no_phases, Fidelity(schedule=1, imgsz=96)
    outcome, epochs = whole.job.train(whole.trainer, tmp_path / "short", config, fidelity=fidelity)
    assert (outcome, len(epochs)) == ("completed", 1)
    alike = Opened(**settings[name] | {"epochs": 1, "imgsz": 96})
    assert alike.train(alike.open(), tmp_path / "alike", config)[1] == epochs
    short, same = (tmp_path / folder / WEIGHTS for folder in ("short", "alike"))
    assert_same_weights(short, same)
    assert whole.trainer.score(short, "val", 0) == alike.open().score(same, "val", 0)


@every_family
def test_divergence_is_an_outcome_and_leaves_the_trainer_sound(unbroken, name, tmp_path):
    whole = unbroken(name)

    def overflow(optimizer, *_):
        for group in optimizer.param_groups:
            for weights in group["params"]:
                weights.data.mul_(math.inf)

    with register_optimizer_step_post_hook(overflow):
        assert whole.job.train(whole.trainer, tmp_path / "bad") == ("diverged", [])
    assert whole.job.train(whole.trainer, tmp_path / "good", stop=1) == ("paused", whole.epochs[:1])


@every_family
def test_a_plateau_cuts_the_learning_rate_and_then_ends_the_trial(unbroken, name, tmp_path, monkeypatch):
    whole = unbroken(name)
    monkeypatch.setattr("yolotune.domain.plateau._stale", lambda seen: iter(range(1, len(seen) + 1)))
    config = whole.job.setup.baseline | {"lr_patience": 1, "loss_patience": 2}
    outcome, epochs = whole.job.train(whole.trainer, tmp_path, config)
    assert (outcome, len(epochs)) == ("completed", 2)
    assert epochs[0] == whole.epochs[0] and epochs[1].train_loss != whole.epochs[1].train_loss


@every_family
def test_the_best_epoch_is_kept_and_every_model_gets_the_same_resamples(unbroken, name, tmp_path):
    whole = unbroken(name)
    setup, best = whole.job.setup, max(epoch.objective for epoch in whole.epochs)
    assert whole.trainer.score(whole.weights, "val", 0).objective == pytest.approx(best, abs=0.005)
    scored = whole.trainer.score(whole.weights, "test", 5)
    assert scored.objective == pytest.approx(setup.objective.score(scored.metrics))
    assert len(scored.resamples) == 5 and scored == whole.trainer.score(whole.weights, "test", 5)
    assert isinstance(whole.trainer, Inspector) == (name != "own")
    if name != "own":
        details = whole.trainer.inspect(whole.weights, "test", tmp_path)
        shown = sum(count for true, _, count in details.confusion if true < len(details.names))
        assert (details.names, shown) == (setup.dataset.classes, setup.dataset.splits["test"].objects)


@every_family
def test_the_probe_times_an_epoch_and_measures_the_model(unbroken, name):
    whole = unbroken(name)
    pace = whole.trainer.probe()
    assert pace.batch == 4 and pace.epoch_seconds > 0
    (variant,) = pace.variants
    assert variant.measures["latency_ms"] > 0
    assert variant.measures["size_mb"] == pytest.approx(whole.weights.stat().st_size / 1e6, rel=0.1, abs=0.03)


@pytest.mark.parametrize(
    ("name", "factor", "levels"),
    [(name, "anchors", ["stock", "clustered"]) for name in [*ULTRALYTICS, "timm-frozen", "timm-tuned", "cnn", "own"]]
    + [(name, "neck", ["fpn", "spp"]) for name in ["yolo-cls", *OURS]]
    + [(name, "box_loss", ["giou", "ciou"]) for name in ["yolo-cls", "cnn", "ssd", "fasterrcnn"]],
)
def test_a_factor_that_the_family_lacks_is_refused_with_the_reason(settings, name, factor, levels):
    for given in ({factor: levels[1]}, {"space": {factor: levels}}):
        with pytest.raises(InputError, match=rf"^(train|space)\.{factor}: .*because \w"):
            Opened(**settings[name] | given)


@pytest.mark.parametrize("name", ULTRALYTICS)
def test_weights_pass_the_services_guards_against_pickled_code(unbroken, name, monkeypatch):
    whole = unbroken(name)
    monkeypatch.setattr("ultralytics.nn.tasks.SAFE_LOAD", True)
    assert whole.trainer.score(whole.weights, "test", 0).metrics
    check_model_file(whole.weights, WEIGHTS)


def write_export(whole, folder):
    export = whole.job.export(whole.job.setup.baseline)
    files = {SETTINGS: settings_yaml(export.settings), "weights/best.pt": whole.weights.read_bytes(), **export.files}
    for file, content in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(content)
    return export


@pytest.mark.parametrize("name", OURS)
def test_the_exported_settings_repeat_the_trial(unbroken, name, tmp_path):
    whole = unbroken(name)
    assert write_export(whole, tmp_path).train == f"yolotune train {SETTINGS}"
    job = job_from_words([str(tmp_path / SETTINGS), f"seed={SEED}", "device=cpu"])
    assert_same_weights(train_once(job, tmp_path / "again", lambda _: None), whole.weights)


def test_the_exported_settings_of_a_searched_freeze_are_accepted_either_way(settings, tmp_path):
    job = Opened(data=settings["cnn"]["data"], model="timm:test_resnet", epochs=1, space={"frozen": [True, False]})
    for frozen in (True, False):
        repeat = job_from_keywords(job.export({"frozen": frozen}).settings)
        assert train_once(repeat, tmp_path / str(frozen), lambda _: None).is_file()


def test_the_exported_weights_are_used_without_yolotune(unbroken, tmp_path):
    commands = {}
    for name in ULTRALYTICS + OURS:
        whole = unbroken(name)
        picture = next(Path(whole.job.job.data.removesuffix("data.yaml")).rglob("test*.jpg"))
        use = write_export(whole, tmp_path / name).use
        commands[str(tmp_path / name)] = use.replace("PICTURES", "PICTURE").replace("PICTURE", str(picture))
    run = subprocess.run([sys.executable, "-c", WITHOUT_YOLOTUNE, json.dumps(commands)], capture_output=True, text=True)
    assert run.stdout.count("used /") == len(commands), run.stderr
