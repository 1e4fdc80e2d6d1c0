from functools import cache

import pytest

from tests.models import tiny_model
from tests.training.ultralytics.jobs import SIZES, Case
from yolotune.data.synthetic import make_dataset


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    @cache
    def make(task="detect", yolo26=False):
        folder = tmp_path_factory.mktemp(task)
        data = make_dataset(folder / "data", task, size=80, **SIZES)
        return Case(task, tiny_model(folder, task, yolo26=yolo26), data)

    return make


@pytest.fixture(scope="session")
def trained(case, tmp_path_factory):
    """A detector that has learnt something, as stock's trainer after its run."""
    settings = {"epochs": 25, "batch": 4, "nbs": 4, "optimizer": "AdamW", "lr0": 0.01, "warmup_epochs": 0, "mosaic": 0}
    return case().train_stock(tmp_path_factory.mktemp("trained"), val=False, save=False, **settings)
