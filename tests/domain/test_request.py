from pathlib import Path

import numpy as np
import pytest

from yolotune.domain.errors import InputError
from yolotune.domain.request import job_from_keywords, job_from_words

FILE = """\
data: cells/data.yaml
epochs: 50
space:
  momentum: [0.7, 0.98]
  lr0: {low: 1e-4, high: 1e-1, log: true}
  batch: {choices: [8, 16]}
train: {fliplr: 0.0}
options:
"""


def test_words_override_the_file_and_dots_reach_inside(tmp_path):
    (tmp_path / "job.yaml").write_text(FILE)
    job = job_from_words([str(tmp_path / "job.yaml"), "epochs=7", "resources.gpus=0.5", "nbs=16", "space.lr0.low=1e-3"])
    assert (job.epochs, job.resources.gpus, job.train) == (7, 0.5, {"fliplr": 0.0, "nbs": 16})
    assert (job.space["lr0"].low, job.space["lr0"].log, job.space["momentum"].high) == (1e-3, True, 0.98)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "clean.yaml").write_text(FILE)
    (tmp_path / "saved.yaml").write_text(FILE, encoding=encoding, newline="\r\n")
    assert job_from_words([str(tmp_path / "saved.yaml")]) == job_from_words([str(tmp_path / "clean.yaml")])


def test_a_path_in_a_job_file_is_looked_for_beside_it(tmp_path):
    (tmp_path / "cells").mkdir()
    (tmp_path / "job.yaml").write_text("data: cells")
    assert job_from_words([str(tmp_path / "job.yaml")]).data == str(tmp_path / "cells")


def test_a_dataset_given_as_the_job_file_is_pointed_out(tmp_path):
    (tmp_path / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [cell]")
    with pytest.raises(InputError, match="A dataset is given as data="):
        job_from_words([str(tmp_path / "data.yaml")])


def test_python_takes_paths_tuples_and_numpy_numbers():
    job = job_from_keywords(
        {"batch": np.int64(8), "data": Path("a"), "space": {"lr0": (0.1, 0.2)}, "train": {"nbs": 8}}
    )
    assert job == job_from_words(["data=a", "batch=8", "space.lr0=[0.1, 0.2]", "nbs=8"])


@pytest.mark.parametrize("objective", ["AP/red/green", "metrics/mAP50(M)", "top1/rose", "fitness", "{recall: 2}"])
def test_an_objective_that_some_task_reports_waits_for_the_dataset(objective):
    assert job_from_words(["data=a", f"objective={objective}"]).objective


def test_names_stay_text():
    assert job_from_words(["data=2027", "name=1e3"]).name == "1e3"


@pytest.mark.parametrize(("text", "seconds"), [("8h", 28800), ("1h30m", 5400), ("90 min", 5400), ("1.5D", 129600)])
def test_a_budget_can_be_wall_time(text, seconds):
    assert job_from_words(["data=a", f"budget={text}"]).wall_seconds == seconds


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("epoch=3", "Did you mean epochs"),
        ("epochs=0", "epochs: 0 is not valid"),
        ("epochs=true", "epochs: True is not valid"),
        ("budget=soon", "budget: 'soon' is not a budget"),
        ("budget=.nan", "budget: nan is not a budget"),
        ("resources.gpu=1", "resources: gpu is not a setting. Did you mean gpus"),
        ("space.lr0={low: 0, high: 1, log: true}", "space.lr0: low is 0, but a log scale needs a positive bound"),
        ("space.lr0=[0.2, 0.1]", "space.lr0: low is 0.2 and high is 0.1"),
        ("space.batch=[8, 16, 32]", "space.batch: .* neither a range nor a choice"),
        ("space.lr0=[0.1", "space.lr0: this is not valid YAML"),
        ("space.lr0=&a [*a]", "space.lr0: .*alias"),
        ("objective=[1]", "objective: .* is not an objective"),
        ("objective=mAP5O", "objective: 'mAP5O' is not a metric of any task. Did you mean mAP50"),
        ("group_by=(a", "group_by: .* is not a regular expression"),
        ("epochs", "Write key=value"),
    ],
)
def test_bad_settings_are_named(word, message):
    with pytest.raises(InputError, match=message):
        job_from_words(["data=a", word])
