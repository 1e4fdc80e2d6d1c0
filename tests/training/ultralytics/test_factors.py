"""The settings that stock lacks: each changes training, is refused where a model lacks it, and can be repeated."""

import subprocess
import sys
from dataclasses import replace

import pytest
import torch
import yaml
from PIL import Image

from tests.models import tiny_rtdetr
from tests.training.ultralytics.jobs import SIZES, best_weights, same, train
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError
from yolotune.domain.families.ultralytics import FACTORS
from yolotune.domain.usage import SETTINGS
from yolotune.training.protocol import CHECKPOINT, WEIGHTS
from yolotune.training.ultralytics import additions, architecture, family
from yolotune.training.ultralytics.models import read_model
from yolotune.training.ultralytics.packing import load_packed

# isort: split
import ultralytics
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import DetectionModel

QUICK = {"batch": 10, "nbs": 10, "max_det": 20}
STUCK = {
    "optimizer": "SGD",
    "lr0": 1e-6,
    "lrf": 1.0,
    "warmup_epochs": 0,
    "freeze": 4,
    "lr_patience": 1,
    "lr_factor": 0.5,
}


def described(name, tmp_path):
    return read_model(family.fetch_model(name, tmp_path)).architecture


def test_every_factor_of_the_table_is_implemented():
    assert set(FACTORS) == set(additions.ADDED)
    assert FACTORS["activation"].choices == tuple(architecture.ACTIVATIONS)


def test_the_neck_turns_yolov3_into_yolov3_spp_and_back(tmp_path):
    plain, pooled = described("yolov3.yaml", tmp_path), described("yolov3-spp.yaml", tmp_path)
    assert architecture.changed(plain, {"neck": "spp"})["head"] == pooled["head"]
    assert architecture.changed(pooled, {"neck": "fpn"})["head"] == plain["head"]


@pytest.mark.parametrize("name", ["yolov5n.yaml", "yolo26n.yaml", "yolo12n.yaml"])
def test_the_other_neck_differs_by_the_pooling_alone(tmp_path, name):
    own = described(name, tmp_path)
    other = architecture.changed(own, {"neck": "fpn" if architecture.own_neck(own) == "spp" else "spp"})
    models = [DetectionModel(each, verbose=False).model for each in (own, other)]
    pooling = [[layer for layer in model if "SPP" in layer.type] for model in models]
    rest = [[layer.np for layer in model if layer.np and "SPP" not in layer.type] for model in models]
    assert sorted(map(len, pooling)) == [0, 1]
    assert rest[0] == rest[1]


@pytest.mark.parametrize(("model", "own"), [("yolo", "ciou"), ("yolo26", "ciou"), ("rtdetr", "giou")])
def test_each_factor_changes_training_unless_it_is_the_models_own(case, tmp_path, model, own):
    job = case(yolo26=model == "yolo26")
    job = replace(job, data=make_dataset(tmp_path / "data", "detect", train=4, val=2, size=64))
    job = replace(job, model=tiny_rtdetr(tmp_path)) if model == "rtdetr" else job
    setup = job.resolve(train={"batch": 2, "nbs": 2, "warmup_epochs": 0})
    worker = job.open(setup)

    def weights(**config):
        train(worker, setup.arguments(config), folder := tmp_path / str(config), stops=[1])
        return load_packed(folder / CHECKPOINT)["model"]

    stock = weights()
    assert same(stock, weights(activation="silu", neck="fpn", box_loss=own))
    others = [weights(box_loss=loss) for loss in FACTORS["box_loss"].choices if loss != own]
    others += [stock, weights(activation="mish"), weights(neck="spp")]
    assert not any(same(first, second) for place, first in enumerate(others) for second in others[:place])


@pytest.mark.parametrize(
    ("task", "name", "value", "reason"),
    [
        ("detect", "anchors", "clustered", "without anchors"),
        ("detect", "pad", True, "only classifiers"),
        ("obb", "box_loss", "giou", "ProbIoU"),
        ("classify", "box_loss", "giou", "predicts no boxes"),
        ("classify", "neck", "spp", "only a backbone"),
    ],
)
def test_a_factor_that_the_model_lacks_is_refused(case, task, name, value, reason):
    for job in ({"train": {name: value}}, {"space": {name: {"choices": [value]}}}):
        with pytest.raises(InputError, match=reason):
            case(task).resolve(**job)


def test_factors_that_could_not_be_honoured_are_refused(case, trained, tmp_path):
    with pytest.raises(InputError, match="would no longer load"):
        replace(case(), model=trained.best).resolve(train={"neck": "spp"})
    with pytest.raises(InputError, match="limits and pareto measure only"):
        case().resolve(space={"neck": {"choices": ["fpn", "spp"]}}, limits={"size_mb": 5})
    for job in ({"space": {"box": [1, 9]}}, {"train": {"cls": 2}}):
        with pytest.raises(InputError, match="fixed gains"):
            replace(case(), model=tiny_rtdetr(tmp_path)).resolve(**job)
    with pytest.raises(InputError, match="without pad"):
        case("classify").resolve(space={"degrees": [0, 20]})
    assert case("classify").resolve(space={"degrees": [0, 20]}, train={"pad": True}).space.dimensions


def test_a_plateau_cuts_the_rate_and_ends_the_trial_across_pauses(case, tmp_path, monkeypatch):
    losses = iter([3.0, 2.0, 2.0, 2.5, 2.0])
    monkeypatch.setattr(additions, "watched_loss", lambda _: next(losses))
    setup = case().resolve(epochs=9, train=QUICK | STUCK | {"loss_patience": 3})
    worker, rates = case().open(setup), []
    for stop in (1, 2, 3, 4):
        train(worker, setup.fixed, tmp_path, stops=[stop])
        rates.append(load_packed(tmp_path / CHECKPOINT)["optimizer"]["param_groups"][0]["lr"] / STUCK["lr0"])
    outcomes, epochs = train(worker, setup.fixed, tmp_path, stops=[9])
    assert (rates, outcomes, epochs[-1].epoch) == ([1, 1, 1, 0.5], ["completed"], 5)


def test_a_winner_with_the_models_own_factors_is_repeated_by_stock_and_no_other_is(case):
    space = {"activation": {"choices": ["silu", "mish"]}, "lr_patience": [0, 5], "lr_factor": [0.1, 0.5]}
    setup = case().resolve(space=space, train={"gpu_augment": True})
    plain, other = (
        family.export(setup, {"activation": name, "lr_patience": 0, "lr_factor": 0.3}, model="m.pt", data="d")
        for name in ("silu", "mish")
    )
    assert (plain.train, plain.files) == (f"yolo train cfg={SETTINGS}", {})
    get_cfg(overrides=plain.settings)
    with pytest.raises(SyntaxError, match="activation"):
        get_cfg(overrides=other.settings)


WITHOUT_YOLOTUNE = """
import os, runpy, sys
sys.modules["yolotune"] = sys.modules["ray"] = None
import ultralytics.data.utils, ultralytics.utils.torch_utils
ultralytics.data.utils.check_font = lambda *_: None  # a download
ultralytics.utils.torch_utils.NUM_THREADS = 1
for folder, command in zip(sys.argv[1::2], sys.argv[2::2]):
    os.chdir(folder)
    sys.argv = [*command.split()[1:], "device=cpu", "plots=false", f"project={folder}", "name=again"]
    sys.path.insert(0, os.path.abspath(os.path.dirname(sys.argv[0])))
    runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_the_exported_command_repeats_the_trial_without_yolotune(case, trained, tmp_path):
    wide = make_dataset(tmp_path / "wide", "classify", **SIZES)
    for file in wide.rglob("*.jpg"):
        Image.open(file).resize((90, 50)).save(file)
    unsteady = {"optimizer": "SGD", "lr0": 1.0, "warmup_epochs": 0, "lr_patience": 1, "lr_factor": 0.5}
    trials = [
        (case(), {"activation": "leaky_relu", "neck": "spp", "box_loss": "giou"}),
        (replace(case(), model=trained.best), {"activation": "mish"}),
        (replace(case(), model=tiny_rtdetr(tmp_path)), {"box_loss": "diou"}),
        (
            replace(case("classify"), data=wide),
            {"pad": True, "degrees": 20, "shear": 11, "loss_patience": 2} | unsteady,
        ),
    ]
    commands = []
    for number, (job, settings) in enumerate(trials):
        setup, folder = (
            job.resolve(epochs=8 if job.task == "classify" else 2, train=QUICK | settings | {"channels_last": False}),
            tmp_path / str(number),
        )
        worker = job.open(setup)
        _, epochs = train(worker, setup.fixed, folder, stops=[1, 8])
        export = family.export(setup, {}, model=str(job.model), data=str(job.data))
        (folder / "repeat").mkdir()
        for name, content in {SETTINGS: yaml.safe_dump(export.settings | {"seed": 1}).encode(), **export.files}.items():
            (folder / name).write_bytes(content)
        commands += [str(folder), export.train]
    assert len(epochs) < 8, "the classifier should meet a plateau"
    done = subprocess.run([sys.executable, "-c", WITHOUT_YOLOTUNE, *commands], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for number in "0123":
        assert same(best_weights(tmp_path / number), best_weights(tmp_path / number / "again" / "weights"))
        assert b"yolotune" not in (tmp_path / number / WEIGHTS).read_bytes()
    assert len((folder / "again" / "results.csv").read_text().splitlines()) == 1 + len(epochs)

    file = next(wide.glob("val/*/*.jpg"))
    assert len(ultralytics.YOLO(tmp_path / "2" / WEIGHTS).predict(file, conf=0, device="cpu")[0].boxes) > 0

    # Stock's prediction pads as scoring does, from the steps that the weights carry.
    model = ultralytics.YOLO(folder / WEIGHTS)
    model.predict(file, device="cpu")
    seen = model.predictor.transforms(Image.open(file))
    assert seen.shape == (3, 64, 64)
    assert seen[:, :10].max() == 0 < seen[:, 32].max()
    with worker._scoring(folder / WEIGHTS) as (_, _, batches):
        assert any(torch.equal(seen, picture) for batch in batches("val") for picture in batch["img"])
