"""What the five published methods promise alike."""

import csv
import io

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.methods import Papers, merit, method, settings_for
from tests.simulated import METHODS, extend, fold, opening
from yolotune.domain.errors import InputError, JobError
from yolotune.domain.events import DriverStarted, SegmentStarted, TrialCreated, TrialsCut
from yolotune.domain.job import Job
from yolotune.domain.request import job_from_keywords
from yolotune.report.progress import progress_of
from yolotune.report.sections.search import best_against_compute
from yolotune.report.trials import trials_csv
from yolotune.search.recipes import check_recipe, tailored
from yolotune.search.scheduler import next_work
from yolotune.search.simulator import simulate

every_method = pytest.mark.parametrize("recipe", METHODS)


@every_method
@pytest.mark.parametrize("budget", [3, 8, 20])
def test_it_follows_its_plan_says_how_it_was_scaled_and_is_confirmed_on_fresh_seeds(recipe, budget):
    history = method(recipe, budget=budget)
    plan = sum(row.epochs * row.epoch_cost for row in history.plan.rows)
    assert history.cost == pytest.approx(plan) and plan <= budget * 27 + 1e-6
    assert history.plan.notes and set(history.plan.notes) <= set(progress_of(history, []).notes)
    repeats = history.by_stage["confirm"]
    assert len(repeats) == history.plan.confirm_seeds and all(t.evaluation and not t.is_proxy for t in repeats)
    assert not {trial.seed for trial in repeats} & {trial.seed for trial in history.tried}


@every_method
@settings(max_examples=20)
@example(budget=3.0, more=1.0, epochs=1, workers=3, digits=0, unlucky=30)
@given(
    budget=st.floats(3, 25),
    more=st.floats(0.1, 10),
    epochs=st.integers(1, 14),
    workers=st.integers(1, 9),
    digits=st.integers(0, 3),
    unlucky=st.integers(4, 30),
)
def test_the_budget_holds_through_ties_failures_and_an_extension(
    recipe, budget, more, epochs, workers, digits, unlucky
):
    world = Papers(
        final=lambda config: round(merit(config), digits),
        noise=0,
        diverges=lambda trial, epoch: trial.number % unlucky == 0 and epoch == 1 + trial.number % 3,
    )
    try:
        history = method(recipe, world, workers, budget=budget, epochs=epochs)
    except InputError:
        assert recipe == "factorial" and epochs * budget < 8
        return
    assert history.cost <= budget * epochs + 1e-4
    extend(history, budget + more, world, workers)
    assert history.cost <= (budget + more) * epochs + 1e-4
    assert not history.pending and not history.winner.has_failed


@every_method
@pytest.mark.parametrize(("workers", "slowness"), [(1, 1), (4, 1), (2, 1.5)])
def test_a_wall_time_budget_is_kept(recipe, workers, slowness):
    class Slow(Papers):
        def epoch(self, trial, number):
            return super().epoch(trial, number).model_copy(update={"seconds": slowness})  # small pictures save nothing

    history = method(recipe, Slow(), workers, budget="6m")
    assert history.seconds <= 360 and any(trial.evaluation for trial in history.by_stage["confirm"])


@every_method
def test_a_job_continued_from_any_point_ends_the_same(recipe):
    events = opening(**settings_for(recipe, budget=12))
    unbroken = method(recipe, observe=events.append, budget=12)
    for end in [index + 1 for index, event in enumerate(events) if isinstance(event, SegmentStarted)][::4]:
        continued = fold([*events[:end], DriverStarted(placement=unbroken.placement)])
        simulate(continued, Papers())
        assert continued.trials == unbroken.trials


@every_method
def test_a_larger_budget_goes_on_and_trains_nothing_twice(recipe):
    history = method(recipe, budget=10)
    before = len(history.tried)
    extend(history, 40.0, Papers())
    assert len({(str(t.config), t.seed, t.fidelity) for t in history.tried}) == len(history.tried) > before


@every_method
def test_four_workers_are_used(recipe):
    history = method(recipe, workers=4, budget=40)
    assert history.worker_seconds / (4 * history.seconds) > 0.65


@every_method
def test_a_job_in_which_every_trial_diverges_says_so(recipe):
    with pytest.raises(JobError, match="Every trial failed"):
        method(recipe, Papers(diverges=lambda trial, epoch: not trial.is_repeat))


@every_method
def test_a_trial_that_was_given_up_is_not_started_again(recipe):
    history = fold(opening(**settings_for(recipe, budget=12)))
    next_work(history, history.apply, 2)
    dropped = next_work(history, history.apply, 2).trial
    history.apply(TrialsCut(trials=[dropped.number]))
    history.apply(DriverStarted(placement=history.placement))
    simulate(history, Papers())
    same = (dropped.stage, dropped.config, dropped.seed)
    assert [t for t in history.tried if (t.stage, t.config, t.seed) == same] == [dropped] != [history.winner]


@pytest.mark.parametrize("recipe", ["optimizer-random", "de-mfo-bo", "factorial"])
def test_a_proxy_is_never_compared_with_a_full_training(recipe):
    history = method(recipe, budget=8, options={"early": True} if recipe == "factorial" else {})
    assert history.searched and min(trial.best for trial in history.proxies) > 1
    rows = list(csv.DictReader(io.StringIO(trials_csv(history))))
    scores = [history.leader().best, history.winner.best, progress_of(history, []).best]
    scores += [*best_against_compute(history)[1], *(float(row["objective"] or 0) for row in rows)]
    assert max(scores) < 1
    assert sum(bool(row["proxy_objective"]) for row in rows) == len(history.proxies)


@every_method
@pytest.mark.parametrize(
    ("model", "task"),
    [
        ("yolo11n.pt", "detect"),
        ("yolo11n-cls.pt", "classify"),
        ("timm:resnet18", "classify"),
        ("cnn:plain", "classify"),
        ("torchvision:retinanet", "detect"),
        ("torchvision:ssd", "detect"),
    ],
)
def test_it_has_a_space_for_every_family(recipe, model, task):
    job = job_from_keywords({"data": "cells", "recipe": recipe, "model": model})
    check_recipe(job)
    assert tailored(tailored(job, task), task) == tailored(job, task) != job
    history = method(recipe, model=model, task=task, budget=8, epochs=10)
    assert len({str(trial.config) for trial in history.tried}) > 1


@every_method
def test_what_the_user_fixes_stays_fixed(recipe):
    events = []
    method(recipe, observe=events.append, budget=8, train={"lr0": 0.002, "batch": 4, "optimizer": "RAdam"})
    searched = [event for event in events if isinstance(event, TrialCreated) and event.stage != "baseline"]
    assert searched and not any({"lr0", "batch", "optimizer"} & event.config.keys() for event in searched)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"recipe": "genetic", "options": {"populaton": 5}}, "Did you mean population"),
        ({"recipe": "genetic", "options": {"precision": {"lr": 0.1}}}, "options.precision: lr is not a range"),
        ({"recipe": "de-mfo-bo", "options": {"population": 3}}, "options.population"),
        ({"recipe": "de-mfo-bo", "options": {"optimizers": ["Lion"]}}, "options.optimizers: 'Lion' is not valid"),
        ({"recipe": "de-mfo-bo", "options": {"optimizers": ["SGD"]}, "train": {"optimizer": "Adam"}}, "one of the two"),
        ({"recipe": "factorial", "options": {"window": [5, 2]}}, "options.window"),
        ({"recipe": "factorial", "space": {"anchors": ["stock", "clustered"]}}, "without anchors"),
        ({"recipe": "factorial", "warm_start": [{"lr0": 0.1}]}, "warm_start: factorial trains a fixed grid"),
        ({"recipe": "genetic", "further_data": {"other": "more"}}, "further_data: .* recipe=factorial"),
    ],
)
def test_what_a_method_cannot_do_is_refused(job, message):
    with pytest.raises(InputError, match=message):
        check_recipe(Job(data="cells", **job))
