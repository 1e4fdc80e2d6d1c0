from dataclasses import replace

import pytest
import yaml

from tests.training.ultralytics.jobs import TASKS, same, train
from yolotune.data.synthetic import make_dataset
from yolotune.domain.arguments import check_arguments
from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.training.protocol import CHECKPOINT
from yolotune.training.ultralytics.packing import load_packed


def changes_training(case, setup, base, changes, tmp_path):
    """For each change, whether it alters the weights after two short epochs."""
    worker = case.open(setup)

    def weights(name, config):
        train(worker, setup.arguments(config), tmp_path / name, stops=[2])
        return load_packed(tmp_path / name / CHECKPOINT)["model"]

    before = weights("base", base)
    return {name: not same(before, weights(name, base | {name: value})) for name, value in changes.items()}


def small(case, tmp_path):
    return replace(case, data=make_dataset(tmp_path / "data", case.task, train=6, val=3, size=32))


@pytest.mark.parametrize("task", TASKS)
def test_every_default_dimension_changes_training(case, tmp_path, task):
    """The settings that detect shares with the other tasks are tried on detect, with YOLO26's DFL-free head."""
    job = small(case(task, yolo26=task == "detect"), tmp_path)
    setup = job.resolve(epochs=3, imgsz=32, train={"batch": 2, "nbs": 2})
    shared = case().resolve(epochs=3).space.dimensions if task in ("segment", "pose", "obb") else {}
    base = setup.space.priors[0] | ({} if task == "classify" else {"close_mosaic": 0})
    changes = {
        name: next(value for value in map(dimension.from_unit, (1, 0)) if value != base[name])
        for name, dimension in setup.space.dimensions.items()
        if name not in shared or name == "fliplr"
    }
    assert changes_training(job, setup, base, changes, tmp_path) == dict.fromkeys(changes, True)


@pytest.mark.parametrize(
    ("task", "fixed", "dead"),
    [
        ("detect", {"close_mosaic": 0}, {"warmup_momentum": 0.2, "copy_paste": 0.9, "erasing": 0.9, "pose": 2.0}),
        ("detect", {"warmup_epochs": 0, "close_mosaic": 4}, {"mosaic": 0.2, "mixup": 0.9, "warmup_bias_lr": 0.2}),
        ("classify", {}, {"mosaic": 0.2, "cls": 2.0, "hsv_s": 0.1, "translate": 0.5}),
        ("pose", {}, {"fliplr": 0.9, "rle": 3.0}),
    ],
)
def test_a_dimension_that_changes_nothing_is_refused(case, tmp_path, task, fixed, dead):
    job = small(case(task), tmp_path)
    if task == "pose":
        job.data.write_text(yaml.safe_dump(yaml.safe_load(job.data.read_text()) | {"flip_idx": []}))
    fixed = fixed | {"batch": 2, "nbs": 2, "optimizer": "AdamW"}
    setup = job.resolve(imgsz=32, train=fixed)
    assert changes_training(job, setup, {}, dead, tmp_path) == dict.fromkeys(dead, False)
    assert not dead.keys() & setup.space.dimensions.keys()
    for name, value in dead.items():
        with pytest.raises(InputError, match=f"space.{name}: searching it would change nothing, because"):
            job.resolve(train=fixed, space={name: [0, value]})


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("epochs", [1, 2, 100])
def test_default_priors_are_complete_valid_points_of_the_space(case, task, epochs):
    space = case(task).resolve(epochs=epochs).space
    check_arguments(Job(data="d", space=space.dimensions))
    assert [prior["optimizer"] for prior in space.priors] == ["SGD", "AdamW"] * 2
    for prior in space.priors:
        assert list(prior) == [name for name, dimension in space.dimensions.items() if dimension.is_active(prior)]
        assert all(space.dimensions[name].contains(value) for name, value in prior.items())


def test_only_pretrained_weights_are_frozen(case, trained):
    tuning = replace(case(), model=trained.best)
    setup = tuning.resolve()
    assert setup.pretrained
    assert setup.space.dimensions["freeze"].choices == [0, 2, 4]
    assert [(prior["optimizer"], prior["freeze"]) for prior in setup.space.priors] == [
        ("AdamW", 0),
        ("AdamW", 0),
        ("SGD", 0),
        ("AdamW", 4),
    ]
    assert "freeze" not in tuning.resolve(train={"pretrained": False}).space.dimensions
    assert "freeze" not in case().resolve().space.dimensions


def test_a_users_space_starts_from_its_priors_or_the_baseline(case):
    space = {"lr0": [1e-4, 0.1], "box": {"low": 1, "high": 9, "prior": 2}, "cls": [1, 2], "close_mosaic": [0, 10]}
    assert repr(case().resolve(space=space).space.priors) == "[{'lr0': 0.001429, 'box': 2.0, 'close_mosaic': 10}]"
