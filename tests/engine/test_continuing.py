"""What a driver checks before it continues a job."""

from types import SimpleNamespace

import pytest

from tests.models import tiny_model
from yolotune.data.prepare import prepare
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.launch import Launch
from yolotune.engine.driver import Driver
from yolotune.engine.inputs import Inputs


def test_a_changed_model_in_the_space_is_a_different_job(tmp_path):
    own, other = (tiny_model(tmp_path / name, "detect") for name in ("own", "other"))
    data = str(make_dataset(tmp_path / "data", "detect", train=4, val=4, test=4))
    job = Job(data=data, model=str(own), imgsz=64, space={"model": [str(own), str(other)]})
    inputs = Inputs(own, str(own), prepare(data, task="detect", imgsz=64, seed=0, cache=tmp_path / "cache"))
    session = SimpleNamespace(history=None)
    driver = Driver(session, Launch(job=job), "yolotune.training.ultralytics.family")
    session.history = History(driver._resolve(inputs))
    assert driver._resolve(inputs) is session.history.created

    other.write_text(other.read_text().replace("[8, 3, 2]", "[16, 3, 2]"))
    with pytest.raises(InputError, match=r"other/tiny-detect\.yaml, in space\.model, has changed"):
        driver._resolve(inputs)
