import pytest

from yolotune.domain.arguments import check_arguments
from yolotune.domain.errors import InputError
from yolotune.domain.families.ultralytics import ARGUMENTS, IGNORED, PATH_ARGUMENTS, REFUSED, for_training
from yolotune.domain.job import Job


def check(**job):
    return check_arguments(Job(data="d", **job))


@pytest.fixture(scope="module")
def stock():
    import yolotune.training.ultralytics  # noqa: F401  (keeps Ultralytics offline)

    # isort: split
    from ultralytics import cfg

    return cfg


def test_every_ultralytics_argument_is_accounted_for_once(stock):
    ours = [*ARGUMENTS, *IGNORED, *REFUSED, "device", "model", "data", "epochs", "imgsz", "seed", "name"]
    assert sorted(ours) == sorted([*stock.DEFAULT_CFG_DICT, "augmentations", "save_dir"])


def test_ultralytics_defaults_can_be_pasted(stock):
    pasted = {name: value for name, value in stock.DEFAULT_CFG_DICT.items() if name not in Job.model_fields}
    assert for_training(check(train=pasted).train) == {name: pasted[name] for name in ARGUMENTS}


def test_ultralytics_accepts_whatever_we_do(stock):
    for name, argument in ARGUMENTS.items():
        for value in argument.choices or (argument.low, argument.high):
            stock.get_cfg(overrides=check(train={name: value}).train)
    assert {ARGUMENTS[name].kind for name in stock.CFG_INT_KEYS & ARGUMENTS.keys()} == {"int"}
    assert {ARGUMENTS[name].kind for name in stock.CFG_FRACTION_KEYS & ARGUMENTS.keys()} == {"float"}


def test_values_get_one_spelling():
    job = check(
        train={"optimizer": "adamw", "nbs": 16.0, "batch": -1, "device": "0,1", "plots": False, "amp": "BF16"},
        space={"close_mosaic": [0, 10], "mosaic": [0, 1]},
    )
    assert repr(for_training(job.train)) == "{'optimizer': 'AdamW', 'nbs': 16, 'batch': -1, 'amp': 'bf16'}"
    assert job.train["device"] == "0,1"
    assert [dimension.integer for dimension in job.space.values()] == [True, False]
    assert check_arguments(job) == job


def test_a_dimension_follows_its_condition():
    job = check(
        space={"warmup_momentum": {"low": 0.5, "high": 0.9, "when": {"optimizer": "sgd"}}, "optimizer": ["Sgd", "adam"]}
    )
    assert list(job.space) == ["optimizer", "warmup_momentum"]
    assert job.space["warmup_momentum"].is_active({"optimizer": job.space["optimizer"].choices[0]})


@pytest.mark.parametrize("name", sorted(PATH_ARGUMENTS))
def test_no_path_gets_through(name):
    with pytest.raises(InputError, match=f"train.{name}"):
        check(train={name: "some/file.pt"})
    if name != "model":  # which the service holds to the rules of the job's own
        with pytest.raises(InputError, match=f"space.{name}"):
            check(space={name: ["some/file.pt"]})


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ({"epoch": 3}, "Did you mean epochs?"),
        ({"mosiac": 0}, "Did you mean mosaic?"),
        ({"epochs": 3}, "at the top level"),
        ({"split": "test"}, "test stays unseen"),
        ({"time": 2}, "rewrites epochs"),
        ({"resume": True}, "same command again"),
        ({"val": False}, "validation scores"),
        ({"fraction": 0.5}, "first files by name"),
        ({"fliplr": 1.5}, "train.fliplr: 1.5 is not valid. Give a number from 0 to 1"),
        ({"fliplr": True}, "not valid"),
        ({"lr0": "fast"}, "not valid"),
        ({"lr0": [0.001, 0.01]}, "space.lr0"),
        ({"batch": 0}, "whole number"),
        ({"batch": 2.5}, "whole number"),
        ({"optimizer": "Lion"}, "one of SGD"),
    ],
)
def test_bad_fixed_settings_are_refused(train, message):
    with pytest.raises(InputError, match=message):
        check(train=train)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"lr": [0.001, 0.01]}, "Did you mean lr"),
        ({"epochs": {"choices": [30, 60]}}, "one value for the whole job"),
        ({"imgsz": [8, 640]}, "from 32 to"),
        ({"imgsz": [32, 16384]}, "512 ways"),
        ({"model": {"choices": [5]}}, "Give a .pt or .yaml"),
        ({"mosaic": [0, 2]}, "from 0 to 1"),
        ({"close_mosaic": [0.5, 3]}, "whole number"),
        ({"batch": {"choices": [-1, 8]}}, "whole number"),
        ({"optimizer": [0, 1]}, "Give choices"),
        ({"optimizer": ["sgd", "SGD"]}, "twice"),
        ({"optimizer": ["auto", "SGD"], "lr0": [0.001, 0.01]}, "discards lr0"),
        ({"fliplr": [0, 1]}, "also fixed"),
        ({"plots": [True, False]}, "does not change"),
        ({"iou": [0.5, 0.7]}, "cannot be searched"),
        ({"lr0": {"low": 0.1, "high": 0.2, "when": {"optimiser": "SGD"}}}, "optimiser is not searched"),
        ({"optimizer": ["SGD"], "lr0": {"low": 0.1, "high": 0.2, "when": {"optimizer": "Adam"}}}, "List values"),
        ({"cos_lr": {"choices": [True, False], "when": {"cos_lr": True}}}, "circle"),
    ],
)
def test_bad_spaces_are_refused(space, message):
    with pytest.raises(InputError, match=message):
        check(space=space, train={"fliplr": 0})
