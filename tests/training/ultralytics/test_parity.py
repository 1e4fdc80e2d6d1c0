"""In stock's layout, a trial is stock training, bit for bit, however it is paused."""

import json
import pickle
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace
from unittest.mock import patch

import pytest
import torch
from PIL import Image

from tests.models import narrowed, tiny_rtdetr
from tests.training.ultralytics.jobs import CHECKOUT, SIZES, TASKS, best_weights, same, train
from yolotune.data.synthetic import make_dataset
from yolotune.domain.details import LABELS
from yolotune.training.protocol import CHECKPOINT, WEIGHTS
from yolotune.training.ultralytics import checkpoint, trainer
from yolotune.training.ultralytics.packing import load_packed

# isort: split
import ultralytics

# Five batches an epoch and a step every third, so that pauses fall between steps. The mosaic closes before epoch 3.
UNEVEN = {"batch": 4, "nbs": 12, "close_mosaic": 2, "warmup_epochs": 1.4, "conf": 0.0001, "max_det": 20}


def assert_equals_stock(case, tmp_path, settings, config=None):
    settings = settings | {"channels_last": False}  # test_layout.py compares the default with this
    stock = case.train_stock(tmp_path / "stock", epochs=4, seed=1, **settings | (config or {}))
    setup = case.resolve(train=settings)
    worker = case.open(setup)
    arguments = setup.arguments(config or setup.baseline)

    _, first = train(worker, arguments, tmp_path / "paused", stops=[1])
    train(worker, arguments | {"lr0": 0.02, "batch": 6, "scale": 0.1}, tmp_path / "other", stops=[1], seed=5)
    outcomes, rest = train(worker, arguments, tmp_path / "paused", stops=[2, 3, 4])
    final = {}
    with pytest.MonkeyPatch.context() as patch:
        export = checkpoint.export
        patch.setattr(
            checkpoint,
            "export",
            lambda run, path: (final.update(deepcopy(run.ema.ema.state_dict())), export(run, path)),
        )
        assert train(worker, arguments, tmp_path / "whole", stops=[4]) == (["completed"], first + rest)

    assert outcomes == ["paused", "paused", "completed"]
    assert same(final, stock.ema.ema.state_dict())
    assert same(best_weights(tmp_path / "whole"), best_weights(stock.wdir))
    assert same(best_weights(tmp_path / "paused"), best_weights(stock.wdir))
    for ours, theirs in zip(first + rest, stock.epochs_seen, strict=True):
        assert ours.objective == theirs["fitness"]
        shared = [value for name, value in theirs.items() if name.startswith("metrics/")]
        assert list(ours.metrics.values())[: len(shared)] == shared  # stock has no precision, recall or F1 for classify
    return rest[-1], stock


@pytest.mark.parametrize("task", TASKS)
def test_baseline_equals_stock_with_or_without_pauses(case, tmp_path, task):
    assert_equals_stock(case(task), tmp_path, UNEVEN)


@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb"])
def test_yolo26_equals_stock_on_its_nms_free_head(case, tmp_path, task):
    assert_equals_stock(case(task, yolo26=True), tmp_path, UNEVEN | {"nms": False})


def test_rtdetr_equals_stock_and_is_scored_as_stock_scores_it(case, tmp_path):
    data = make_dataset(tmp_path / "data", "detect", **SIZES)
    for file in data.parent.rglob("*.jpg"):
        Image.open(file).resize((100, 60)).save(file)  # RT-DETR stretches what YOLO pads
    job = replace(case(), model=tiny_rtdetr(tmp_path), data=data)
    assert_equals_stock(job, tmp_path, UNEVEN)

    setup = job.resolve(epochs=12, train={"batch": 4, "nbs": 4, "mosaic": 0, "warmup_epochs": 0})
    worker, weights = job.open(setup), tmp_path / WEIGHTS
    train(worker, setup.fixed | {"lr0": 0.005}, tmp_path, stops=[12])
    with patch("ultralytics.data.utils.check_font"):
        options = {"device": "cpu", "batch": 8, "plots": False, "project": tmp_path, "channels_last": False}
        stock = ultralytics.YOLO(weights).val(data=data, **options)
    assert 0 < worker.score(weights, "val", 1).metrics["mAP50"] == pytest.approx(stock.box.map50, abs=1e-6)
    worker.inspect(weights, "test", tmp_path)
    left, top, width, height = json.loads((tmp_path / LABELS).read_text())["annotations"][0]["bbox"]
    centre = min((data.parent / "labels" / "test").glob("*.txt")).read_text().split()[1:3]
    assert [(left + width / 2) / 100, (top + height / 2) / 60] == pytest.approx(list(map(float, centre)), abs=0.01)


@pytest.mark.parametrize(
    "name",
    [
        "v3/yolov3-tiny.yaml",
        *(
            pytest.param(name, marks=pytest.mark.long)
            for name in ("v3/yolov3.yaml", "v5/yolov5.yaml", "v8/yolov8.yaml", "11/yolo11.yaml", "26/yolo26.yaml")
        ),
    ],
)
def test_each_generation_equals_stock(case, tmp_path, name):
    assert_equals_stock(replace(case(), model=narrowed(tmp_path, name)), tmp_path, UNEVEN | {"batch": 7})


def test_tuned_settings_equal_stock_and_losses_have_no_gains(case, tmp_path):
    config = {"optimizer": "SGD", "lr0": 0.02, "momentum": 0.85, "warmup_bias_lr": 0.05, "cos_lr": True, "box": 5.0}
    config |= {"cls": 2.0, "mixup": 0.5, "cutmix": 0.5, "multi_scale": 0.3, "cls_pw": 0.5, "bgr": 0.2}
    last, stock = assert_equals_stock(case(), tmp_path, UNEVEN | {"batch": 2, "nbs": 6}, config)
    gains = {"box_loss": 5.0, "cls_loss": 2.0, "dfl_loss": 1.5}
    assert last.train_loss == pytest.approx(sum(float(stock.tloss[name]) / gains[name] for name in gains), abs=1e-4)
    val_loss = sum(stock.epochs_seen[-1][f"val/{name}"] / gains[name] for name in gains)
    assert last.val_loss == pytest.approx(val_loss, abs=1e-4)


def test_class_filters_and_rect_equal_stock_on_pictures_of_many_shapes(case, trained, tmp_path):
    data = make_dataset(tmp_path / "data", "detect", **SIZES)
    for number, file in enumerate(sorted(data.parent.rglob("*.jpg"))):
        Image.open(file).resize((30 + number * 37 % 120, 70)).save(file)
    settings = UNEVEN | {"classes": [0, 2], "single_cls": True, "rect": True}
    last, _ = assert_equals_stock(replace(case(), data=data, model=trained.best), tmp_path, settings)
    assert last.objective > 0


def test_fine_tuning_equals_stock(case, trained, tmp_path):
    last, _ = assert_equals_stock(replace(case(), model=trained.best), tmp_path, UNEVEN | {"freeze": 2})
    assert last.objective > 0.01, "the metrics that were compared should not be all zero"


def test_another_process_starts_and_continues_exactly(case, tmp_path):
    setup = case().resolve(train=UNEVEN)
    worker = case().open(setup)
    train(worker, setup.fixed, tmp_path / "whole", stops=[3])
    train(worker, setup.fixed, tmp_path / "moved", stops=[1])
    script = (
        "import pickle, sys; from tests.training.ultralytics.jobs import train\n"
        "case, setup, folder = pickle.load(sys.stdin.buffer); worker = case.open(setup)\n"
        "for name in ('cold', 'moved'): train(worker, setup.fixed, folder / name, stops=[3])"
    )
    job = pickle.dumps((case(), setup, tmp_path))
    subprocess.run([sys.executable, "-c", script], input=job, check=True, cwd=CHECKOUT)
    whole, *others = (load_packed(tmp_path / name / CHECKPOINT) for name in ("whole", "cold", "moved"))
    for other in others:
        assert same(whole["model"], other["model"])
        assert same(whole["ema"], other["ema"])


def test_pauses_change_nothing_with_loader_workers(case, tmp_path):
    setup = case().resolve(train=UNEVEN)
    cpu = torch.device("cpu")
    worker = trainer.UltralyticsTrainer(setup, case().model, case().data, device=cpu, threads=1, loader_workers=2)
    _, whole = train(worker, setup.fixed, tmp_path / "whole", stops=[4])
    _, paused = train(worker, setup.fixed, tmp_path / "paused", stops=[1, 3, 4])
    assert paused == whole
    assert same(best_weights(tmp_path / "whole"), best_weights(tmp_path / "paused"))


def test_seeds_change_the_initial_weights_and_the_order(case, tmp_path):
    plain = {"batch": 4, "lr0": 1e-12, "optimizer": "AdamW", "warmup_bias_lr": 0.0, "mosaic": 0.0}
    setup = case().resolve(train=plain)
    worker = case().open(setup)
    for seed in (1, 2):
        train(worker, setup.fixed, tmp_path / str(seed), stops=[1], seed=seed)
    first, second = (load_packed(tmp_path / name / CHECKPOINT) for name in "12")
    assert not torch.allclose(first["model"]["model.0.conv.weight"], second["model"]["model.0.conv.weight"], atol=0.01)
    assert first["mosaic_buffer"] != second["mosaic_buffer"]
