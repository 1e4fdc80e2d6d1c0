import numpy as np
import pytest

from tests.methods import Papers, method, planned
from yolotune.domain.measurements import Epoch
from yolotune.domain.trial import Trial
from yolotune.search.optimizer_screen import overfits


class AsInThePaper(Papers):
    """RMSProp diverges. NAdam scores best, but its validation loss rises from epoch 6."""

    def epoch(self, trial, number):
        if trial.config["optimizer"] == "RMSProp" and number == 4:
            return None
        epoch = super().epoch(trial, number)
        rise = 0.05 * max(0, number - 6) * (trial.config["optimizer"] == "NAdam")
        return epoch.model_copy(update={"val_loss": epoch.val_loss + rise})


def test_the_best_optimizer_that_neither_diverges_nor_overfits_is_searched():
    history = method("optimizer-random", AsInThePaper(), workers=3, budget=30)
    screen = {trial.config["optimizer"]: trial for trial in history.by_stage["optimizers"]}
    assert list(screen) == ["SGD", "Adam", "AdamW", "NAdam", "RAdam", "RMSProp"]
    assert screen["NAdam"].best > screen["SGD"].best
    assert {trial.config["optimizer"] for trial in [*history.by_stage["search"], history.winner]} == {"SGD"}
    drawn = [trial.config for trial in history.by_stage["search"]]
    assert sum(len({config[name] for config in drawn}) > 1 for name in drawn[0]) == 16


def test_the_least_bad_is_kept_if_every_optimizer_overfits():
    history = method("optimizer-random", AsInThePaper(), budget=10, options={"optimizers": ["RMSProp", "nadam"]})
    assert {trial.config["optimizer"] for trial in history.by_stage["search"]} == {"NAdam"}


def test_a_small_budget_screens_on_short_schedules():
    assert planned(method("optimizer-random", budget=8)) == {"optimizers": (6, 9), "search": (2, 27)}


@pytest.mark.parametrize(
    ("train", "val", "expected"),
    [
        (lambda n: 1 / n, lambda n: 1 + abs(n - 55) / 200, True),
        (lambda n: 1 / n, lambda n: 1 + 1 / n, False),
        (lambda n: 1 / n, lambda n: 1 + 1 / n + (n == 300), False),
        (lambda n: 1 / n, lambda n: 1 + np.random.default_rng(n).normal(0, 0.03), False),
        (lambda n: n, lambda n: n, False),
    ],
    ids=["rising from 55", "falling", "one bad epoch", "flat and noisy", "both rising"],
)
def test_overfitting_is_a_lasting_rise_while_the_training_loss_falls(train, val, expected):
    curve = [Epoch(epoch=n, objective=0, train_loss=train(n), val_loss=val(n)) for n in range(1, 301)]
    assert overfits(Trial(1, "optimizers", {}, 0, 300, curve=curve), 0.05) == expected
