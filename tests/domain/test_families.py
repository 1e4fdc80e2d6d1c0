import subprocess
import sys
from pathlib import Path

import pytest

from yolotune.domain.errors import InputError
from yolotune.domain.families import profile_of
from yolotune.domain.job import Job
from yolotune.domain.request import job_from_keywords
from yolotune.domain.usage import Usage

RACE = ["timm:resnet18", "cnn:plain", "yolov8n-cls.pt"]


def check(**job):
    return job_from_keywords({"data": "d"} | job)


@pytest.mark.parametrize(
    ("model", "family"),
    [
        (None, "ultralytics"),
        ("runs/12:30/best.pt", "ultralytics"),
        ("monday:best.pt", "ultralytics"),
        ("https://example.com/best.pt", "ultralytics"),
        ("TIMM:resnet18", "timm"),
        ("torchvision:ssd", "torchvision"),
        ("mine:small", "mine"),
    ],
)
def test_a_name_tells_its_family(model, family):
    assert profile_of(model).name == family


def test_names_get_one_spelling_and_the_first_contestant_is_the_baseline():
    job = check(
        space={"model": ["Timm:ResNet18", "CNN:Plain"], "layers": {"low": 1, "high": 3, "when": {"model": "cnn:PLAIN"}}}
    )
    assert job.models == RACE[:2] and job.model == RACE[0]
    assert job.space["layers"].integer and job.space["layers"].when == {"model": ["cnn:plain"]}
    assert check(space={"model": RACE}).model == RACE[0]
    assert check(space={"model": ["yolo11s.pt", "yolo11m.pt"]}).model is None


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"model": "timm:hf-hub:someone/model"}, "not a timm model"),
        ({"model": "timm:local-dir:/srv"}, "not a timm model"),
        ({"model": "cnn:fancy"}, "such as cnn:plain"),
        ({"model": "cnn:plain", "mosaic": 0}, "cnn:plain has no mosaic, because only ultralytics models have it"),
        ({"model": "cnn:plain", "cache": True}, "only ultralytics models have it"),
        ({"model": "cnn:plain", "time": 2}, "budget=8h"),
        ({"model": "timm:resnet18", "split": "test"}, "ranked on val"),
        ({"head_units": 64}, "only timm and cnn models have it, such as timm:resnet18"),
        ({"model": "torchvision:faster_rcnn"}, "torchvision:fasterrcnn"),
        ({"model": "cnn:plain", "kernal_size": 3}, "Did you mean kernel_size"),
        ({"model": "cnn:plain", "batch": -1}, "whole number"),
        ({"model": "cnn:plain", "resources": {"gpus": 2}}, "one GPU at most"),
        ({"space": {"model": RACE}, "layers": 3}, r"timm:resnet18 has no layers.*when: \{model: \[cnn:plain\]\}"),
        ({"space": {"model": RACE, "layers": [1, 3]}}, r"when: \{model: \[cnn:plain\]\}"),
        ({"space": {"model": RACE, "optimizer": ["SGD", "MuSGD"]}}, "'MuSGD' is not valid"),
        ({"space": {"model": RACE}, "warm_start": [{"model": "cnn:plain", "views": 2}]}, "has no views"),
        ({"further_data": {"../up": "e"}}, "further_data"),
        ({"further_data": {"other": "e"}, "classes": [1]}, "other classes"),
    ],
)
def test_what_a_models_family_lacks_is_refused(job, message):
    with pytest.raises(InputError, match=message):
        check(**job)


def test_a_condition_on_a_conditional_setting_counts():
    frozen = {"choices": [True, False], "when": {"model": RACE[0]}}
    assert check(space={"model": RACE, "frozen": frozen, "views": {"low": 1, "high": 4, "when": {"frozen": True}}})


def test_a_job_is_checked_without_torch_and_without_a_users_trainer():
    code = """
import sys
from yolotune.domain.request import job_from_words
from yolotune.local.run import check_recipe
from yolotune_server.service.admission import screened
from yolotune_server.settings import ServerSettings
screened(job_from_words(["data=" + "d" * 64, "model=scripted:plain", "anything=1"]), ServerSettings())
check_recipe(job_from_words(["data=d", "recipe=compare-models"]))
print(sorted({"torch", "plotly", "tests"} & set(sys.modules)))
"""
    path = f"import sys; sys.path.append({str(Path(__file__).parents[1] / 'engine/installed')!r})"
    run = subprocess.run([sys.executable, "-c", path + code], capture_output=True, text=True)
    assert run.stdout == "[]\n", run.stderr


def test_a_job_without_further_datasets_is_written_as_before():
    assert "further_data" not in Job(data="d").model_dump_json()
    assert Job(data="d").differences(Job(data="d", further_data={"a": "e"}))


def test_commands_name_the_jobs_files_wherever_its_folder_is():
    usage = Usage(train="python repeat/train.py cfg=best_hyperparameters.yaml", files=["repeat/train.py"])
    assert usage.within(Path("a b;c")).train == "python 'a b;c/repeat/train.py' cfg='a b;c/best_hyperparameters.yaml'"
