import numpy as np
import pytest

from tests.simulated import Curves, run
from yolotune.domain.dataset import Problem
from yolotune.domain.measurements import Epoch, Evaluation
from yolotune.report.verdict import conclude


class Noise:
    """No setting matters beyond `gain`. Every trial has its luck, and every setting suits some pictures."""

    def __init__(self, job, seed_noise, picture_noise, gain=0.0, pictures=40):
        self.job, self.seed_noise, self.picture_noise, self.gain = job, seed_noise, picture_noise, gain
        self.draws = np.random.default_rng([job, 0]).integers(pictures, size=(100, pictures))

    def level(self, trial):
        luck = np.random.default_rng([self.job, 1, trial.number]).normal(0, self.seed_noise)
        return 0.5 + luck + self.gain * (trial.stage != "baseline")

    def epoch(self, trial, number):
        return Epoch(epoch=number, objective=self.level(trial), seconds=1)

    def evaluate(self, trial):
        rng = np.random.default_rng([self.job, 2, trial.stage == "baseline"])
        scores = self.level(trial) + rng.normal(0, self.picture_noise, self.draws.shape[1])
        return Evaluation(objective=scores.mean(), metrics={}, resamples=list(scores[self.draws].mean(axis=1)))


def share_improved(jobs, seeds, **noise):
    settings = {"recipe": "random", "epochs": 1, "budget": 2 * seeds + 3, "confirm_seeds": seeds}
    return np.mean([conclude(run(Noise(job, **noise), **settings)).verdict == "improved" for job in range(jobs)])


@pytest.mark.parametrize("seeds", [2, 3])
@pytest.mark.parametrize(("seed_noise", "picture_noise"), [(0.02, 0.001), (0.01, 0.05), (0.001, 0.1)])
def test_luck_is_rarely_called_an_improvement(seeds, seed_noise, picture_noise):
    assert share_improved(400, seeds, seed_noise=seed_noise, picture_noise=picture_noise) <= 0.05


def test_a_real_gain_is_usually_proved():
    assert share_improved(100, 3, seed_noise=0.01, picture_noise=0.05, gain=0.06) >= 0.9


@pytest.mark.parametrize("settings", [{"test": False}, {"confirm_seeds": 1}])
def test_without_unseen_pictures_or_repeats_a_gain_is_unconfirmed(settings):
    result = conclude(run(recipe="random", **settings))
    assert (result.verdict, result.exported) == ("unconfirmed", "tuned")


def test_validation_decides_what_is_exported_whatever_the_test_split_says():
    class TestLovesTuned(Curves):
        def evaluate(self, trial):
            return Evaluation(objective=float(trial.stage == "confirm"), metrics={}, resamples=[0.0, 0.0])

    history = run(TestLovesTuned(final=lambda config: 0.4 if "close_mosaic" in config else 0.5), recipe="random")
    result = conclude(history)
    assert (result.verdict, result.exported, result.comparison.gain) == ("baseline_kept", "baseline", 1.0)
    assert result.best.config == history.setup.baseline != result.winner.config


def test_a_winner_that_diverges_on_a_fresh_seed_is_not_exported():
    result = conclude(
        run(Curves(diverges=lambda trial, _: trial.stage == "confirm" and trial.seed == 2), recipe="asha")
    )
    assert result.verdict == "baseline_kept"
    assert result.warnings == ["1 of the 3 tuned repeats failed."]


def test_leakage_stands_beside_the_verdict():
    leak = Problem(severity="warning", kind="leakage", message="9 test pictures are in training.")
    assert conclude(run(recipe="random", warnings=[leak])).warnings == [leak.message]


def test_a_search_that_told_nothing_apart_says_so():
    result = conclude(run(Noise(0, seed_noise=0, picture_noise=0), recipe="random"))
    assert result.verdict == "baseline_kept" and "Every trial scored the same" in result.warnings[0]
