"""What a driver settles for a new job, and what it checks before it continues one."""

from contextlib import ExitStack

import pytest

from tests.models import tiny_model
from yolotune.data.synthetic import make_dataset
from yolotune.domain.errors import InputError
from yolotune.domain.history import History
from yolotune.domain.job import Job
from yolotune.domain.launch import Launch
from yolotune.engine.creation import check_unchanged, create_job
from yolotune.engine.inputs import Inputs


def inputs(job):
    return Inputs(Launch(job=job), None, ExitStack())


@pytest.fixture
def data(tmp_path):
    return str(make_dataset(tmp_path / "data", "detect", train=4, val=4, test=4))


def test_a_changed_model_in_the_space_is_a_different_job(tmp_path, data):
    own, other = (tiny_model(tmp_path / name, "detect") for name in ("own", "other"))
    job = Job(data=data, model=str(own), imgsz=64, space={"model": [str(own), str(other)]})
    history = History(create_job(job, inputs(job)))
    check_unchanged(job, history, inputs(job))

    other.write_text(other.read_text().replace("[8, 3, 2]", "[16, 3, 2]"))
    with pytest.raises(InputError, match=r"other/tiny-detect\.yaml, in space\.model, has changed"):
        check_unchanged(job, history, inputs(job))
