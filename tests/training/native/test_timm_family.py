import json
import os
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch

from tests.training.native.jobs import TIMM, publish_timm_weights, same
from yolotune.domain.details import PREDICTIONS
from yolotune.domain.errors import InputError
from yolotune.training.native import backbones, timm_family
from yolotune.training.native.classification import Head
from yolotune.training.native.features import shared_features


@pytest.fixture(autouse=True)
def published(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOTUNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(backbones, "hf_hub_download", lambda *_, **__: pytest.fail("nothing should be downloaded"))
    return publish_timm_weights()


@pytest.fixture
def computed(monkeypatch):
    """The size of each batch that a frozen backbone has been given."""
    sizes, pooled = [], Head._pooled
    monkeypatch.setattr(Head, "_pooled", lambda self, given: (sizes.append(len(given)), pooled(self, given))[1])
    return sizes


def backbone_of(trained):
    saved = trained.saved["state_dict"].items()
    return {name.removeprefix("backbone."): tensor for name, tensor in saved if name.startswith("backbone.")}


def test_the_baseline_trains_a_head_and_leaves_the_backbone_as_published(classes, published):
    setup = classes.resolve(TIMM)
    frozen, tuned = classes.train(TIMM, setup), classes.train(TIMM, setup, {"frozen": False})
    weights = {name: tensor for name, tensor in published.state_dict().items() if not name.startswith("fc.")}
    assert not same(backbone_of(tuned), weights)
    assert same(backbone_of(frozen), weights)
    assert same(backbone_of(classes.train(TIMM, setup)), weights)
    assert frozen.saved["state_dict"]["head.0.weight"].shape == (128, published.num_features)
    assert frozen.saved["description"]["mean"] == list(timm.get_pretrained_cfg("test_resnet").mean)


def test_each_view_is_computed_once_for_all_trials_and_workers(classes, computed):
    setup, splits = classes.resolve(TIMM, epochs=4, train={"views": 3}), classes.prepared.dataset.splits
    cold = classes.train(TIMM, setup)
    assert sum(computed) == 3 * splits["train"].images + splits["val"].images
    computed.clear()
    classes.train(TIMM, setup, {"lr0": 0.01, "head_units": 16, "batch": 5}, seed=3)
    assert classes.train(TIMM, setup, stops=[1, 4]).curve == cold.curve
    assert computed == []
    classes.train(TIMM, setup, {"views": 0})
    assert sum(computed) == 4 * splits["train"].images


def test_features_are_not_shared_when_what_they_depend_on_changes(classes, computed):
    setup = classes.resolve(TIMM, epochs=1)
    before = classes.train(TIMM, setup)
    for change in ({"degrees": 5}, {"pad": False}, {"imgsz": 64}):
        computed.clear()
        classes.train(TIMM, setup, change)
        assert computed, change
    publish_timm_weights(seed=1)
    assert classes.train(TIMM, setup).curve != before.curve


def test_features_on_disk_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOTUNE_CACHE_GB", "0.0003")  # a tenth of it holds three
    for number in range(6):
        assert shared_features(str(number), lambda number=number: np.full(1000, number, float))[0] == number
    assert len(list((tmp_path / "cache" / "features").glob("*.npy"))) == 3
    assert shared_features("5", pytest.fail)[0] == 5


def test_the_export_predicts_without_yolotune_as_it_was_scored(classes, tmp_path):
    setup = classes.resolve(TIMM, train={"lr0": 0.01})
    trained, trainer = classes.train(TIMM, setup), classes.open(TIMM, setup)
    assert trainer.score(trained.weights, "val", 0).objective == pytest.approx(
        max(epoch.objective for epoch in trained.epochs), abs=1e-5
    )
    details = trainer.inspect(trained.weights, "train", tmp_path)
    assert sum(count for *_, count in details.confusion) == classes.prepared.dataset.splits["train"].images
    export = timm_family.export(setup, {}, model=TIMM, data="data")
    for name, content in {**export.files, "weights/best.pt": trained.weights.read_bytes()}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(content)
    (tmp_path / "repeat" / "yolotune.py").write_text("raise ImportError")
    expected = json.loads((tmp_path / PREDICTIONS).read_text())[0]
    picture = next((classes.scratch / "data").rglob(expected["file_name"]))
    command = [{"python": sys.executable, "PICTURE": picture}.get(word, word) for word in export.use.split()]
    printed = subprocess.run(command, cwd=tmp_path, env=os.environ, capture_output=True, check=True).stdout
    best = json.loads(printed)["predictions"][0]
    assert best["name"] == details.names[expected["category_id"] - 1]
    assert best["confidence"] == pytest.approx(expected["score"], abs=1e-4)


def test_a_transformer_is_fitted_to_the_size_and_needs_no_weights_from_scratch(classes):
    setup = classes.resolve("timm:test_vit", epochs=1, train={"pretrained": False})
    assert (setup.pretrained, setup.fixed["frozen"]) == (False, False)
    assert classes.train("timm:test_vit", setup).outcome == "completed"


def test_vgg_is_cut_after_its_convolutions():
    with torch.device("meta"):
        assert backbones.open_backbone("vgg11", 64, pretrained=False).description["features"] == 512


@pytest.mark.parametrize(
    ("model", "job", "reason"),
    [
        ("timm:resnet81", {}, "timm has no resnet81.*resnet18"),
        ("timm:resnet18.a9_in1k", {}, "no weights named"),
        ("timm:resnetv2_152", {}, "publishes no weights"),
        (TIMM, {"train": {"frozen": True, "pretrained": False}}, "would stay random"),
        (TIMM, {"train": {"frozen": False, "views": 2}}, "only a frozen backbone"),
        (TIMM, {"train": {"frozen": False}, "space": {"views": [1, 4]}}, "only a frozen backbone"),
        (TIMM, {"space": {"cos_lr": [True, False]}}, "does not fall"),
        (TIMM, {"train": {"activation": "mish"}}, "decides its architecture"),
        ("cnn:plain", {"train": {"frozen": True}}, "from scratch"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(classes, model, job, reason):
    with pytest.raises(InputError, match=reason):
        classes.resolve(model, **job)
