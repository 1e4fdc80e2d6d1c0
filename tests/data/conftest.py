from pathlib import Path

import pytest

from yolotune.data import check as checking
from yolotune.data import prepare as preparing
from yolotune.data.synthetic import make_dataset


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def check(cache):
    return lambda source, **options: checking.check(str(source), cache=cache, **options)


@pytest.fixture
def prepare(cache):
    defaults = {"task": None, "imgsz": 64, "seed": 0, "cache": cache}
    return lambda source, **options: preparing.prepare(str(source), **defaults | options)


@pytest.fixture
def shapes(tmp_path):
    """The folder of a clean YOLO dataset of boxes."""
    return make_dataset(tmp_path / "shapes", "detect", train=6, val=3, test=3).parent


@pytest.fixture
def real():
    folder = Path(__file__).parents[3] / "shared" / "datasets"
    if not folder.is_dir():
        pytest.skip("the real datasets are not beside the checkout")
    return folder
