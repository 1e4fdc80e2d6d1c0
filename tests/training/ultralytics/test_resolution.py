import os
import subprocess
import sys
from dataclasses import replace

import pytest
import yaml

from tests.training.ultralytics.jobs import best_weights, same, train
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError
from yolotune.training.protocol import CHECKPOINT
from yolotune.training.ultralytics import family
from yolotune.training.ultralytics.packing import load_packed


@pytest.mark.parametrize("warmup_epochs", [0.5, 0.0])
def test_a_long_schedule_resolves_auto_as_stock_does(case, tmp_path, warmup_epochs):
    """Twenty iterations an epoch cross auto's limit at 501 epochs. Both runs are ended after the first."""
    settings = {"batch": 1, "nbs": 1, "warmup_epochs": warmup_epochs, "momentum": 0.8, "lr0": 0.3}
    settings["channels_last"] = False

    def end_early(trainer):
        trainer.add_callback("on_train_epoch_end", lambda _: setattr(trainer, "stop", True))

    stock = case("classify").train_stock(tmp_path, before=end_early, epochs=501, seed=1, **settings)
    setup = case("classify").resolve(epochs=501, train=settings)
    train(case("classify").open(setup), setup.arguments(setup.baseline), tmp_path / "ours", stops=[1])

    assert setup.baseline["optimizer"] == type(stock.optimizer).__name__ == "MuSGD"
    assert same(load_packed(tmp_path / "ours" / CHECKPOINT)["ema"], stock.ema.ema.state_dict())
    assert case("classify").resolve(epochs=500, train=settings).baseline["optimizer"] == "AdamW"


def test_settings_that_auto_ignores_reach_only_the_trials(case):
    setup = case().resolve(train={"lr0": 0.03, "optimizer": "auto", "device": "cpu", "cache": "disk", "plots": True})
    assert setup.fixed == {"optimizer": "AdamW", "lr0": 0.03, "momentum": 0.9, "warmup_bias_lr": 0.0, "batch": 16}
    assert setup.arguments(setup.baseline)["lr0"] == 0.001429
    assert "optimizer=auto ignores lr0=0.03" in setup.notes[0]
    assert "lr0" not in setup.space.dimensions
    assert "optimizer" in setup.space.dimensions


def test_a_named_optimizer_keeps_stocks_defaults(case):
    setup = case().resolve(train={"optimizer": "adamw"}, imgsz=50)
    assert setup.baseline == {"optimizer": "AdamW", "lr0": 0.01, "momentum": 0.937, "warmup_bias_lr": 0.1}
    assert setup.imgsz == 64


@pytest.mark.parametrize(
    ("task", "objective", "name"),
    [
        ("detect", None, "mAP50-95"),
        ("detect", "metrics/mAP50(B)", "mAP50"),
        ("obb", "RECALL", "recall"),
        ("detect", "ap50/Square", "AP50/square"),
        ("detect", {"mAP50": 0.1, "map50-95": 0.9, "recall": 0}, "0.1 mAP50 + 0.9 mAP50-95"),
        ("segment", None, "mAP50-95(B) + mAP50-95(M)"),
        ("segment", "AP/disc", "AP(M)/disc"),
        ("pose", "mAP50(b)", "mAP50(B)"),
        ("classify", None, "0.5 top1 + 0.5 top5"),
        ("classify", "metrics/accuracy_top1", "top1"),
    ],
)
def test_objectives_are_read(case, task, objective, name):
    assert case(task).resolve(objective=objective).objective.name == name


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"objective": "mAP5O"}, "Did you mean mAP50"),
        ({"objective": "mAP50(M)"}, "not a metric"),
        ({"objective": "AP/sqare"}, "Did you mean AP/square"),
        ({"objective": "AP/disc", "val_objects": [0, 3, 3]}, "no validation picture shows disc"),
        ({"objective": "AP/disc", "train": {"classes": [1]}}, "not a metric"),
        ({"objective": "AP/disc", "train": {"single_cls": True}}, "not a metric"),
        ({"objective": {"mAP50": 0}}, "no metric has a weight"),
        ({"objective": {"mAP50": -1}}, "more of it is better"),
        ({"train": {"classes": [3]}}, "classes 0 to 2"),
        ({"train": {"task": "pose"}}, "train.task"),
        ({"space": {"freeze": [0, 5]}}, "freeze all"),
    ],
)
def test_what_does_not_fit_the_data_or_model_is_refused(case, job, message):
    with pytest.raises(InputError, match=message):
        case().resolve(**job)


@pytest.mark.parametrize("task", ["detect", "classify"])
def test_a_class_that_the_test_split_lacks_cannot_be_the_objective(case, tmp_path, task):
    job = replace(case(task), data=make_dataset(tmp_path, task, train=3, val=3, test=1))
    for labels in tmp_path.glob("labels/test/*.txt"):
        labels.write_text("0 0.5 0.5 0.2 0.2\n")
    measure = "top1" if task == "classify" else "AP"
    assert job.resolve(objective=f"{measure}/disc").objective.name == f"{measure}/disc"
    with pytest.raises(InputError, match="no test picture shows square"):
        job.resolve(objective=f"{measure}/square")


def test_a_model_for_another_task_is_refused(case):
    with pytest.raises(InputError, match="it is for pose, but the labels are for detect"):
        replace(case(), model=case("pose").model).resolve()


def test_the_yolo_command_repeats_a_trial(case, tmp_path):
    setup = case().resolve(epochs=2, train={"batch": 4, "nbs": 8, "channels_last": False})
    config = setup.space.decode([0.02, *[0.3] * (len(setup.space.dimensions) - 1)])
    train(case().open(setup), setup.arguments(config), tmp_path / "ours", stops=[2], seed=7)
    settings = family.stock_settings(setup, config, model=str(case().model), data=str(case().data))
    (tmp_path / "best.yaml").write_text(yaml.safe_dump(settings))
    (tmp_path / "Ultralytics").mkdir()
    (tmp_path / "Ultralytics" / "Arial.ttf").touch()  # or stock downloads it
    script = """
from ultralytics.cfg import entrypoint
from ultralytics.utils import SETTINGS, torch_utils
torch_utils.NUM_THREADS = 1  # sums depend on the count
SETTINGS.update(raytune=False)  # importing Ray after seeding draws a random number, which changes the augmentation
entrypoint()
"""
    command = [sys.executable, "-c", script]
    command += ["train", "cfg=best.yaml", "seed=7", "plots=False", "device=cpu", f"project={tmp_path}"]
    subprocess.run(command, check=True, cwd=tmp_path, env=os.environ | {"YOLO_CONFIG_DIR": str(tmp_path)})
    assert same(best_weights(tmp_path / "train" / "weights"), best_weights(tmp_path / "ours"))
