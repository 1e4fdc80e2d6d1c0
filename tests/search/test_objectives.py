"""Limits and fronts, with the model and the image size in the space."""

import csv
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.simulated import SPACE, Curves, fold, opening, quality, run
from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.domain.space import Space
from yolotune.domain.variant import Variant
from yolotune.report.progress import progress_of
from yolotune.report.trials import trials_csv
from yolotune.report.verdict import conclude
from yolotune.search.limits import check_limits
from yolotune.search.recipes import check_recipe

WIDTHS = {"n.pt": 1, "s.pt": 3}


def latency(config):
    return WIDTHS[config["model"]] * config["imgsz"] / 320


def accuracy(config):
    return quality(config) * (1 - 0.5 / (1 + latency(config)))


def job(sizes=(320, 640), model="n.pt", **settings):
    dimensions = SPACE.dimensions | {"model": list(WIDTHS), "imgsz": {"choices": list(sizes)}}
    named = [{"model": name, "imgsz": size} for name, size in product(WIDTHS, dict.fromkeys([640, *sizes]))]
    return settings | {
        "space": Space(dimensions=dimensions),
        "variants": [Variant(settings=s, measures={"latency_ms": latency(s), "size_mb": 1.0}) for s in named],
        "baseline": {"model": model, "imgsz": 640},
    }


def test_no_epoch_is_spent_over_a_limit():
    history = run(Curves(accuracy), **job(limits={"latency_ms": 3}))
    assert {latency(trial.config) for trial in history.searched} == {1, 2, 3}
    best = conclude(history).best
    assert (best.config["model"], best.config["imgsz"], best.measures["latency_ms"]) == ("s.pt", 320, 3)


def test_a_baseline_over_the_limits_is_not_exported_however_accurate():
    result = conclude(run(Curves(lambda config: latency(config) / 10), **job(model="s.pt", limits={"latency_ms": 1})))
    assert (result.exported, result.verdict) == ("tuned", "inconclusive")
    assert result.comparison.gain < 0 and "model=s.pt imgsz=640" in result.warnings[0]


def test_limits_that_nothing_meets_are_refused_with_the_nearest():
    history = fold(opening(**job(limits={"latency_ms": 0.5})))
    with pytest.raises(InputError, match=r"The nearest is model=n.pt imgsz=320 \(latency_ms 1"):
        check_limits(history.job, history.setup)


def test_a_front_is_found_with_early_stopping():
    history = run(Curves(accuracy), **job(pareto="latency_ms", budget=30))
    front = conclude(history).front
    assert [point.measures["latency_ms"] for point in front] == [6, 3, 2, 1]
    assert all(point.epochs == 27 and quality(point.config) > 0.55 for point in front)
    assert sum(trial.state == "cut" for trial in history.searched) > len(history.searched) / 2
    rows = list(csv.DictReader(trials_csv(history).splitlines()))
    assert all(float(row["latency_ms"]) == latency(row | {"imgsz": int(row["imgsz"])}) for row in rows)


def test_a_front_begins_with_the_warm_starts_that_meet_the_limits():
    named = [("s.pt", 640), *(("n.pt", size) for size in (800, 640, 480))]
    listed = [{"model": model, "imgsz": size, "lr0": 0.01} for model, size in named]
    given = job((160, 320, 480, 640, 800), pareto="latency_ms", limits={"latency_ms": 2.5}, warm_start=listed)
    history = run(Curves(accuracy), recipe="asha", **given)
    assert [(trial.config["model"], trial.config["imgsz"]) for trial in history.searched[:3]] == named[1:]


@settings(max_examples=15)
@given(
    sizes=st.sets(st.sampled_from([160, 320, 640, 800]), min_size=1),
    budget=st.floats(10, 20),
    workers=st.integers(1, 5),
    recipe=st.sampled_from(["asha", "hyperband", "random"]),
    pareto=st.sampled_from([None, "latency_ms"]),
)
def test_an_epoch_costs_by_its_pixels_and_the_budget_is_kept(sizes, budget, workers, recipe, pareto):
    history = run(
        Curves(accuracy), workers, **job(sorted(sizes), budget=budget, recipe=recipe, pareto=pareto, epochs=9)
    )
    cost = sum(trial.epochs * (trial.config["imgsz"] / 640) ** 2 / 9 for trial in history.trials.values())
    assert conclude(history).spent.full_trainings == pytest.approx(cost, abs=1e-3)
    assert cost <= budget + 1e-6
    assert progress_of(history, []).spent_epochs == pytest.approx(cost * 9, abs=0.51)


def test_a_budget_must_pay_for_the_largest_pictures():
    with pytest.raises(InputError, match="Use budget=9 or more"):
        check_recipe(Job(data="cells", budget=5, space={"imgsz": {"choices": [640, 1280]}}))
