import json

import pytest

from tests.simulated import SEARCHES, SPACE, fold, opening, run
from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.domain.request import job_from_keywords, job_from_words
from yolotune.domain.space import Space
from yolotune.report.trials import trials_csv
from yolotune.search.warm_start import starting_points

TUNED = [(0.2, 0.01), (0.0, 0.09), (0.4, 0.002), (0.3, 0.005), (0.1, 0.03)]
BEST = [{"lr0": lr0, "close_mosaic": 4} for lr0 in (0.002, 0.005, 0.01)]


def starts(source):
    return job_from_keywords({"data": "cells", "warm_start": source}).warm_start


@pytest.mark.parametrize("recipe", SEARCHES)
def test_listed_settings_are_tried_first_and_as_given(recipe):
    listed = [{"lr0": 0.3, "degrees": 10.0}, {"optimizer": "AdamW", "lr0": 0.002}]
    history = run(recipe=recipe, budget=10, warm_start=listed)
    assert [trial.config for trial in history.searched[:2]] == [
        SPACE.priors[0] | listed[0],
        listed[1] | {"close_mosaic": 10},
    ]
    assert "degrees" in trials_csv(history).splitlines()[0]


def test_the_users_own_space_and_fixed_settings_are_never_left():
    listed = [{"lr0": 0.3, "degrees": 10.0, "fliplr": 0.5}]
    listed[0] |= {"model": "/srv/other.pt", "imgsz": 64}
    within = starting_points(Job(data="d", warm_start=listed, space=SPACE.dimensions), SPACE)
    assert within == [SPACE.priors[0] | {"lr0": 0.1}]
    (beyond,) = starting_points(Job(data="d", warm_start=listed, train={"fliplr": 0}), SPACE)
    assert not {"fliplr", "model", "imgsz"} & set(beyond)


@pytest.mark.parametrize(("given", "nearest"), [(160, 320), (608, 640), (1280, 800)])
def test_a_number_moves_to_the_nearest_choice(given, nearest):
    space = Space(dimensions={"imgsz": {"choices": [320, 480, 640, 800]}}, priors=[{"imgsz": 480}])
    job = Job(data="d", warm_start=[{"imgsz": given}], space=space.dimensions)
    assert starting_points(job, space) == [{"imgsz": nearest}]


def test_an_earlier_job_gives_its_best_trials(tmp_path):
    earlier = run(recipe="asha")
    (tmp_path / "trials.csv").write_text(trials_csv(earlier))
    found = job_from_words(["data=cells", f"warm_start={tmp_path}"]).warm_start
    assert len(found) == 3
    assert run(recipe="random", budget=3, warm_start=found).winner.config == earlier.winner.config


def test_a_job_that_has_scored_nothing_is_refused(tmp_path):
    (tmp_path / "trials.csv").write_text(trials_csv(fold(opening())))
    with pytest.raises(InputError, match="holds no settings"):
        starts(tmp_path)


def test_the_results_of_model_tune_come_with_its_optimizer(tmp_path):
    lines = [
        {"iteration": n, "fitness": fitness, "hyperparameters": {"lr0": lr0, "close_mosaic": 4}, "datasets": {}}
        for n, (fitness, lr0) in enumerate(TUNED, 1)
    ]
    (tmp_path / "tune_results.ndjson").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert starts(tmp_path) == [{"optimizer": "AdamW"} | settings for settings in BEST]


def test_so_do_its_best_hyperparameters(tmp_path):
    file = tmp_path / "best_hyperparameters.yaml"
    file.write_text("# 5/5 iterations complete\n# Best fitness=0.4 observed at iteration 3\n\nlr0: 1e-05\n")
    assert starts(file) == [{"optimizer": "AdamW", "lr0": 1e-5}]


def test_exported_settings_bring_no_path_along(tmp_path):
    (tmp_path / "best.yaml").write_text("model: /srv/a.pt\ndata: /srv/d.yaml\nepochs: 9\noptimizer: SGD\nlr0: 0.02\n")
    (tmp_path / "job.yaml").write_text("data: cells\nwarm_start: [best.yaml, {lr0: 0.1}]\n")
    assert job_from_words([str(tmp_path / "job.yaml")]).warm_start == [{"optimizer": "SGD", "lr0": 0.02}, {"lr0": 0.1}]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.upper().replace("\n", "\r\n") + ",,\r\n",
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t "),
        lambda text: text.replace("close_mosaic", "Close Mosaic"),
        lambda text: text.replace("close_mosaic", "close_mosaic, momentum").replace("4.0\n", "4.0, \n"),
    ],
)
def test_an_older_results_table_is_read_however_it_was_saved(tmp_path, resave):
    text = "fitness,lr0,close_mosaic\n" + "".join(f"{fitness},{lr0},4.0\n" for fitness, lr0 in TUNED)
    (tmp_path / "tune_results.csv").write_bytes(resave(text).encode())
    assert starts(tmp_path) == BEST


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("no/such/place", "neither a file nor a folder"),
        (__file__, "cannot be read as tuning results"),
        ({"lr": 0.1}, "warm_start.lr: .*Did you mean lr"),
        ({"mosaic": 3}, "warm_start.mosaic: 3 is not valid"),
        ({"iou": 0.5}, "the same in every trial"),
        ([{"lr0": 0.1}] * 101, "at most 100"),
    ],
)
def test_a_bad_warm_start_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        starts(source)


def test_the_job_itself_never_names_a_file():
    with pytest.raises(ValueError, match="warm_start"):
        Job(data="cells", warm_start=[__file__])
