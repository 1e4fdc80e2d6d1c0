import shutil

import pytest
import torch

from tests.training.ultralytics.jobs import TASKS
from yolotune.domain.errors import InputError
from yolotune.training.ultralytics import family, models


@pytest.mark.parametrize("task", TASKS)
def test_each_default_models_architecture_is_for_its_task(tmp_path, task):
    name = family.default_model(task)
    assert name in models.downloads.GITHUB_ASSETS_NAMES
    assert family.model_task(family.fetch_model(name.replace(".pt", ".yaml"), tmp_path)) == task


def test_a_built_in_architecture_keeps_its_scale_when_copied(tmp_path):
    copy = shutil.copy(family.fetch_model("yolo11s.yaml", tmp_path / "cache"), tmp_path)
    assert models.read_model(tmp_path / copy).architecture["scale"] == "s"


def test_named_weights_are_downloaded_once(tmp_path, trained, monkeypatch):
    asked = []

    def download(url, file, **_):
        asked.append(url)
        shutil.copy(trained.best, file)

    monkeypatch.setattr(models.downloads, "safe_download", download)
    assert family.fetch_model("yolo11n.pt", tmp_path) == family.fetch_model("yolo11n", tmp_path)
    assert [url.rpartition("/")[2] for url in asked] == ["yolo11n.pt"]
    assert family.model_task(family.fetch_model("yolo11n.pt", tmp_path)) == "detect"


def test_a_failed_download_says_what_to_do(tmp_path, monkeypatch):
    def fail(**_):
        raise ConnectionError

    monkeypatch.setattr(models.downloads, "safe_download", fail)
    with pytest.raises(InputError, match="could not be downloaded"):
        family.fetch_model("yolo11n.pt", tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [("yollo11n.pt", "Did you mean yolo11n.pt"), ("runs/best.pt", "Check the path"), ("best.onnx", ".pt or .yaml")],
)
def test_unknown_models_are_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        family.fetch_model(name, tmp_path)


def test_files_that_are_not_supported_models_are_refused(tmp_path, case):
    (tmp_path / "text.pt").write_text("not weights")
    torch.save({"weight": torch.ones(1)}, tmp_path / "state.pt")
    for file in (tmp_path / "text.pt", tmp_path / "state.pt", case().data):
        with pytest.raises(InputError, match="not an Ultralytics model"):
            family.model_task(file)
    with pytest.raises(InputError, match="WorldDetect, which is not supported"):
        family.model_task(family.fetch_model("yolov8n-world.yaml", tmp_path))
