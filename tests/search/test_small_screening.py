"""options.screen_imgsz: the ladder runs at a small size, and only full-size trainings can win."""

from dataclasses import replace

import pytest

from tests.simulated import Curves, quality, run
from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.report.html import report_body
from yolotune.search.recipes import check_recipe

SMALL = {"screen_imgsz": 320}


class Flattering(Curves):
    def epoch(self, trial, number):
        epoch = super().epoch(trial, number)
        return epoch and epoch.model_copy(update={"objective": epoch.objective * (1.5 if trial.is_proxy else 1)})


@pytest.mark.parametrize(("recipe", "workers", "budget"), [("asha-bo", 1, 5), ("hyperband-bo", 4, 9)])
def test_the_same_budget_screens_more_and_the_best_is_trained_at_full_size(recipe, workers, budget):
    job = {"recipe": recipe, "workers": workers, "budget": budget}
    history = run(Flattering(), options=SMALL, **job)
    assert len(history.proxies) > 2 * len(run(**job).searched)
    assert {trial.fidelity.imgsz for trial in history.proxies} == {320}
    assert history.winner in history.searched and history.winner.state == "completed"
    assert history.searched[0].config == max(history.proxies, key=lambda trial: trial.best).config
    assert quality(history.winner.config) > 0.57
    assert history.cost <= budget * history.job.epochs


@pytest.mark.parametrize("budget", [3, 4, 6, "5m"])
def test_a_full_size_training_is_paid_for_however_many_tie(budget):
    history = run(replace(Curves(), final=lambda _: 0.5), options=SMALL, budget=budget)
    assert not history.winner.is_proxy
    assert isinstance(budget, str) or history.cost <= budget * history.job.epochs


def test_settings_that_diverge_at_full_size_do_not_win_by_their_small_score():
    history = run(
        Curves(diverges=lambda trial, epoch: trial.stage == "refine" and epoch == 20), options=SMALL, budget=5
    )
    failed = [trial.config for trial in history.searched if trial.has_failed]
    assert failed and history.winner.config not in failed


def test_the_plan_says_when_the_budget_is_too_small_for_it():
    assert "screen_imgsz is not used" in run(options=SMALL, budget=3).plan.notes[0]


def test_the_report_learns_from_the_screened_trials():
    history = run(options=SMALL, budget=5)
    body = report_body(history, None, {})
    assert f"{len(history.proxies)} trials are compared" in body
    assert "Learning curves at 320 px" in body


@pytest.mark.parametrize(
    "settings", [{"imgsz": 300}, {"pareto": "size_mb"}, {"space": {"imgsz": {"choices": [320, 640]}}}]
)
def test_what_it_cannot_go_with_is_refused(settings):
    with pytest.raises(InputError, match=r"options\.screen_imgsz"):
        check_recipe(Job(data="cells", options=SMALL, **settings))
