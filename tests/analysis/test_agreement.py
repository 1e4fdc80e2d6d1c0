import pytest

from tests.simulated import Curves, quality, run
from yolotune.analysis.agreement import rank_agreement
from yolotune.domain.measurements import Epoch


class SlowStartersWin(Curves):
    def epoch(self, trial, number):
        score = quality(trial.config) if number > 10 else (0.7 - quality(trial.config)) / 10
        return Epoch(epoch=number, objective=score, seconds=1.0)


def test_early_epochs_that_mislead_are_told_from_those_that_do_not():
    agreement = rank_agreement(run(SlowStartersWin(), recipe="random"))
    by_epoch = {correlation.epoch: correlation for correlation in agreement.earlier}
    assert agreement.epoch == 27
    assert (by_epoch[5].value, by_epoch[15].value) == pytest.approx((-1, 1))
    assert by_epoch[5].high < 0 < by_epoch[15].low < 1


def test_tied_epochs_and_few_trials_say_nothing():
    assert rank_agreement(run(Curves(silent_until=4), recipe="random")).earlier[0].epoch == 5
    assert rank_agreement(run(recipe="random", budget=6)) is None
