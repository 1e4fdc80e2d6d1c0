import pytest

from yolotune.analysis.early_window import rank_checks

# Table 6 of "Logistics Hub Surveillance: Optimizing YOLOv3 Training for AI-Powered Drone Systems", in percent.
EARLY = [19.7, 15.7, 15.6, 14.2, 14.1, 12.8, 12.3, 11.7, 11.2, 9.5, 8.6, 8.5, 8.5, 8.1, 7.5, 7.0]
FINAL = [37.34, 37.71, 38.68, 38.82, 38.03, 37.43, 31.14, 38.55, 32.41, 31.16, 31.03, 32.47, 28.92, 30.56, 30.38, 29.40]


def test_table_6_has_four_of_the_top_five_and_a_regret_of_1_48():
    checks = rank_checks(EARLY, FINAL, 5)
    assert (checks.k, checks.top, checks.bottom, checks.regret) == (5, 4, 4, pytest.approx(1.48))


def test_a_perfect_fit_the_wrong_way_round_is_called_reversed():
    checks = rank_checks([1, 2, 3, 4], [4, 3, 2, 1], 5)
    assert (checks.r_squared, checks.is_reversed, checks.k, checks.top) == (pytest.approx(1), True, 2, 0)


def test_ties_have_no_fit():
    assert rank_checks([0, 0, 0], [1, 2, 3], 5).r_squared is None
