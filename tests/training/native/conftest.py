import pytest

from tests.training.native.jobs import Case
from yolotune.data.prepare import prepare
from yolotune.data.synthetic import make_dataset


def _case(folder, task, train):
    data = make_dataset(folder / "data", task, train=train, val=15, test=6, size=64)
    return Case(prepare(str(data), task=task, imgsz=64, seed=0, cache=folder / "cache"), folder)


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    return _case(tmp_path_factory.mktemp("classes"), "classify", 33)


@pytest.fixture(scope="session")
def boxes(tmp_path_factory):
    return _case(tmp_path_factory.mktemp("boxes"), "detect", 24)
