import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.simulated import SEARCHES, Curves, fold, opening, quality, run
from yolotune.domain.errors import InputError, JobError
from yolotune.domain.events import DriverStarted, Planned, SegmentStarted, TrialsCut
from yolotune.domain.job import Job
from yolotune.domain.space import Space
from yolotune.search.recipes import check_recipe
from yolotune.search.scheduler import make_plan
from yolotune.search.simulator import simulate


@pytest.mark.parametrize("recipe", SEARCHES)
def test_every_recipe_finds_good_settings_and_follows_its_plan(recipe):
    history = run(recipe=recipe)
    assert quality(history.winner.config) > 0.57
    assert history.spent == sum(row.epochs for row in history.plan.rows) > 18 * 27
    assert all(trial.state in ("cut", "completed") for trial in history.trials.values())


@pytest.mark.parametrize("searcher", ["gp", "tpe"])
@pytest.mark.parametrize("recipe", ["asha-bo", "hyperband-bo"])
def test_survivors_continue_from_where_they_paused_and_a_model_refines_them(recipe, searcher):
    history = run(recipe=recipe, options={"searcher": searcher})
    screened = [trial for trial in history.searched if trial.stage.startswith("screen")]
    assert {trial.epochs for trial in screened} == {7, 14, 27}
    assert all([epoch.epoch for epoch in trial.curve] == list(range(1, trial.epochs + 1)) for trial in screened)
    assert {trial.epochs for trial in history.by_stage["refine"]} == {27}


@settings(max_examples=150)
@given(
    recipe=st.sampled_from(["asha", "hyperband", "random"]),
    budget=st.floats(3, 25),
    epochs=st.integers(1, 40),
    workers=st.integers(1, 9),
    silent_until=st.integers(0, 12),
    digits=st.integers(0, 3),
    unlucky=st.integers(4, 30),
)
def test_the_budget_is_never_exceeded(recipe, budget, epochs, workers, silent_until, digits, unlucky):
    world = Curves(
        final=lambda config: round(quality(config), digits),
        silent_until=silent_until,
        diverges=lambda trial, epoch: trial.number % unlucky == 0 and epoch == 1 + trial.number % 9,
    )
    history = run(world, workers, recipe=recipe, budget=budget, epochs=epochs)
    assert history.spent <= budget * epochs + 1e-6
    assert not history.pending and not history.winner.has_failed


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("recipe", ["asha-bo", "random"])
def test_a_wall_time_budget_is_used_and_kept(recipe, workers):
    history = run(workers=workers, recipe=recipe, budget="6m")
    assert 0.75 * 360 < history.seconds <= 360


def test_repeats_that_run_slowly_are_given_up_at_the_deadline():
    class SlowingDown(Curves):
        def epoch(self, trial, number):
            return super().epoch(trial, number).model_copy(update={"seconds": 3 if trial.stage == "confirm" else 1})

    history = run(SlowingDown(), recipe="random", budget="10m", confirm_seeds=3)
    assert history.seconds <= 600
    assert 2 <= sum(trial.evaluation is not None for trial in history.trials.values()) < 6


def test_the_first_cut_waits_until_scores_leave_zero():
    history = run(Curves(silent_until=9), recipe="asha")
    cut = [trial for trial in history.searched if trial.state == "cut"]
    assert len(cut) > 5 and all(trial.best > 0 for trial in cut)


def test_a_late_starter_that_a_tie_took_past_the_rung_is_not_cut_on_its_old_score():
    class FirstFourStartLate(Curves):
        def epoch(self, trial, number):
            if trial.number > 5:
                return super().epoch(trial, number)
            return Curves(final=lambda _: 0.9 - trial.number / 100, silent_until=7).epoch(trial, number)

    history = run(FirstFourStartLate(), recipe="asha")
    assert history.winner.number == 2 and history.winner.epochs == 27


def test_a_trial_that_ties_with_a_survivor_is_not_cut():
    history = run(Curves(final=lambda config: 0.5 if config.get("close_mosaic", 10) < 4 else 0.2), recipe="asha")
    tied = [trial for trial in history.searched if trial.config["close_mosaic"] < 4]
    assert len(tied) > history.plan.rows[1].trials
    assert all(trial.epochs > 7 for trial in tied)


def test_trials_are_cut_while_the_rung_is_still_filling():
    events = []
    history = run(recipe="asha", observe=events.append)
    first_cut = next(index for index, event in enumerate(events) if isinstance(event, TrialsCut))
    assert len(fold(opening(recipe="asha") + events[:first_cut]).searched) < len(history.searched) / 2


def test_a_trial_that_diverges_late_does_not_win():
    history = run(Curves(diverges=lambda trial, epoch: epoch == 26 and trial.config["lr0"] > 0.004), recipe="asha-bo")
    assert any(trial.state == "diverged" for trial in history.searched)
    assert not history.winner.has_failed


def test_workers_are_kept_busy():
    history = run(workers=4, budget=40)
    assert history.worker_seconds / (4 * history.seconds) > 0.85


def test_repeats_use_seeds_that_the_search_did_not():
    history = run(recipe="random", seed=5)
    assert {trial.seed for trial in history.searched} == {5}
    for stage in ("baseline", "confirm"):
        assert [trial.seed for trial in history.by_stage[stage]] == [6, 7, 8]
    assert all(trial.config == history.winner.config for trial in history.by_stage["confirm"])


def test_a_job_continued_from_any_point_ends_the_same():
    events = opening(budget=8)
    unbroken = run(budget=8, observe=events.append)
    for end in [index + 1 for index, event in enumerate(events) if isinstance(event, SegmentStarted)][::5]:
        continued = fold([*events[:end], DriverStarted(placement=unbroken.placement)])
        simulate(continued, Curves())
        assert continued.trials == unbroken.trials


def test_more_budget_opens_the_search_again():
    history = run(recipe="asha", budget=8)
    trials = len(history.searched)
    history.apply(Planned(plan=make_plan(history.job.model_copy(update={"budget": 20.0}), False, 20)))
    simulate(history, Curves())
    assert len(history.searched) > trials and 16 * 27 < history.spent <= 20 * 27
    assert sum(trial.repeats == history.winner.number for trial in history.by_stage["confirm"]) == 3


def test_a_small_space_is_not_tried_twice():
    history = run(space=Space(dimensions={"lr0": {"choices": [0.001, 0.01, 0.1]}}))
    assert sorted(trial.config["lr0"] for trial in history.searched) == [0.001, 0.01, 0.1]


def test_a_job_in_which_nothing_learns_stops_early():
    history = fold(opening())
    with pytest.raises(JobError, match=r"Nothing is learning.*yolotune check"):
        simulate(history, Curves(silent_until=27, learns=False))
    assert history.spent < 2 * 27


def test_a_job_in_which_every_trial_diverges_stops_early():
    with pytest.raises(JobError, match="Every trial failed: 10 diverged"):
        run(Curves(diverges=lambda trial, epoch: not trial.is_repeat))


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"budget": 2}, "Use budget=3 or more"),
        ({"budget": 6, "confirm_seeds": 3}, "Use budget=7 or more, or lower confirm_seeds"),
        ({"recipe": "ahsa"}, "Did you mean asha"),
        ({"options": {"searcher": "gpp"}}, "options.searcher: .* Did you mean gp"),
        ({"options": {"serarcher": "gp"}}, "Did you mean searcher"),
        ({"recipe": "random", "options": {"eta": 2}}, "random has none"),
    ],
)
def test_a_job_that_cannot_be_planned_is_refused(job, message):
    with pytest.raises(InputError, match=message):
        check_recipe(Job(data="cells", **job))
