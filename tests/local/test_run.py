import os
import socket
from pathlib import Path

import pytest
import yaml

from tests.data.exports import coco
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.domain.launch import Launch
from yolotune.domain.request import job_from_words
from yolotune.local import run
from yolotune.report.files import SETTINGS


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """What a driver would be given, and the content of the model file that is sent with it."""
    monkeypatch.chdir(tmp_path)
    make_dataset(tmp_path / "data", "detect", train=3, val=3)

    def launch(*words):
        def stop(stored, *_):
            given = stored.read(Launch)
            raise StopIteration((given, given.model_key and stored.store.read(given.model_key)))

        monkeypatch.setattr(run, "run_driver", stop)
        with pytest.raises(StopIteration) as stopped:
            run.run_job(job_from_words(words), Path("out"), print)
        return stopped.value.value

    return launch


def test_linked_files_keep_their_names_and_places(launch, tmp_path):
    Path("blobs").mkdir()
    Path("blobs/1").touch()
    Path("best.pt").symlink_to("blobs/1")
    Path("data/data.yaml").symlink_to(Path("data/data.yaml").rename("blobs/2").absolute())
    job = launch("data=data/data.yaml", "model=best.pt")[0].job
    assert (job.data, job.model) == (str(tmp_path / "data/data.yaml"), str(tmp_path / "best.pt"))


def test_a_scale_of_the_users_own_architecture_reaches_workers_elsewhere(launch, tmp_path, monkeypatch):
    Path("data/yolo11.yaml").write_text("mine")
    Path("data/job.yaml").write_text("{data: data.yaml, model: yolo11s.yaml}")
    monkeypatch.setenv("YOLOTUNE_RAY_ADDRESS", "auto")
    given, content = launch("data/job.yaml")
    assert given.job.model == str(tmp_path / "data/yolo11s.yaml")
    assert (os.path.split(given.model_key)[1], content) == ("yolo11s.yaml", b"mine")


@pytest.mark.parametrize("name", ["~nobody-at-all/data.yaml", "a" * 300, "coco8.yaml"])
def test_a_name_that_is_no_file_is_left_for_the_driver_to_judge(launch, name):
    assert launch(f"data={name}")[0].job.data == name


def test_a_folder_of_the_users_called_dataset_does_not_cost_the_result(tmp_path):
    make_dataset(tmp_path / "source", "detect", train=3, val=3, test=3)
    coco(tmp_path / "source", tmp_path / "dataset")
    before = set((tmp_path / "dataset").rglob("*"))
    (tmp_path / SETTINGS).write_text("task: detect")
    run.point_settings_at_data(Job(data=str(tmp_path / "dataset"), imgsz=64), tmp_path)
    assert Path(yaml.safe_load((tmp_path / SETTINGS).read_text())["data"]).is_file()
    assert set((tmp_path / "dataset").rglob("*")) == before


def test_results_are_not_written_into_the_folder_that_is_the_dataset(launch):
    with pytest.raises(InputError, match="inside the dataset's folder"):
        launch("data=.")
    assert not Path("out").exists()


@pytest.mark.parametrize(("scheme", "message"), [("", "nothing answers"), ("ray://", "Give the head's HOST:PORT")])
def test_a_cluster_that_cannot_be_joined_is_refused_at_once(launch, monkeypatch, scheme, message):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("YOLOTUNE_RAY_ADDRESS", f"{scheme}127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(InputError, match=message):
            launch("data=data")


def test_further_datasets_reach_workers_elsewhere(launch, tmp_path, monkeypatch):
    make_dataset(tmp_path / "other", "detect", train=3, val=3, seed=1)
    monkeypatch.setenv("YOLOTUNE_RAY_ADDRESS", "auto")
    job = ["data=data", "recipe=factorial", "budget=200"]
    given, _ = launch(*job, "further_data.other=other")
    assert given.job.further_data == {"other": str(tmp_path / "other")}
    assert given.further_keys["other"].endswith("dataset.tar") and given.further_keys["other"] != given.data_key
    with pytest.raises(InputError, match=r"^further_data\.other: "):
        launch(*job, "further_data.other=absent")
