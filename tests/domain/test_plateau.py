import math

from yolotune.domain.plateau import Plateau


def test_the_rate_is_cut_each_time_that_the_patience_runs_out():
    plateau = Plateau.of({"lr_patience": 2, "lr_factor": 0.5, "lr0": 0.01})
    losses = [3, 2, 2, 2.5, 2, 2, 1, math.nan, None]
    scales = [plateau.lr_scale(losses[:epochs]) for epochs in range(len(losses) + 1)]
    assert scales == [1, 1, 1, 1, 0.5, 0.5, 0.25, 0.25, 0.25, 0.125]


def test_a_loss_that_is_flat_from_epoch_100_stops_at_110_as_in_the_paper():
    losses = [1 / min(epoch, 100) for epoch in range(1, 201)]
    assert next(n for n in range(201) if Plateau(loss_patience=10).should_stop(losses[:n])) == 110


def test_both_rules_are_off_unless_asked_for():
    assert Plateau.of({}).lr_scale([1.0] * 50) == 1
    assert not Plateau.of({}).should_stop([1.0] * 50)
