import numpy as np
import pytest

from yolotune.analysis.anova import anova
from yolotune.search.design import fractions

# Montgomery, "Design and Analysis of Experiments", Example 5.1: battery life by material and temperature.
BATTERIES = {
    (0, 0): [130, 155, 74, 180],
    (0, 1): [34, 40, 80, 75],
    (0, 2): [20, 70, 82, 58],
    (1, 0): [150, 188, 159, 126],
    (1, 1): [136, 122, 106, 115],
    (1, 2): [25, 70, 58, 45],
    (2, 0): [138, 110, 168, 160],
    (2, 1): [174, 120, 150, 139],
    (2, 2): [96, 104, 82, 60],
}


def noisy(cells, replicates):
    rng = np.random.default_rng(0)
    return {cell: list(cell[0] + rng.normal(0, 0.1, replicates)) for cell in cells}


def test_it_agrees_with_montgomerys_table_5_5():
    found = anova(BATTERIES)
    assert [(s.term, round(s.squares, 2), s.freedom, round(s.f, 2), round(s.p, 4)) for s in found.sources] == [
        ((0,), 10683.72, 2, 7.91, 0.0020),
        ((1,), 39118.72, 2, 28.97, 0.0),
        ((0, 1), 9613.78, 4, 3.56, 0.0186),
    ]
    assert (found.error_squares, found.error_freedom, found.pooled) == (pytest.approx(18230.75), 27, False)


def test_the_papers_design_has_all_its_interactions():
    found = anova(noisy(fractions((3, 2, 2, 2, 2))[0].cells, 2))
    assert (len(found.sources), found.error_freedom) == (31, 48)
    assert [source.term for source in found.sources if source.p < 1e-3] == [(0,)]


def test_a_fraction_has_one_term_for_each_chain_of_aliases():
    found = anova(noisy(fractions((2,) * 4)[1].cells, 2))
    assert [source.term for source in found.sources] == [(0,), (1,), (2,), (3,), (0, 1), (0, 2), (0, 3)]


def test_without_replicates_the_highest_interaction_is_the_error():
    found = anova(noisy(fractions((2,) * 3)[0].cells, 1))
    assert (len(found.sources), found.error_freedom, found.pooled) == (6, 1, True)


def test_a_missing_cell_leaves_out_the_interaction_that_needs_it():
    found = anova({cell: lives for cell, lives in BATTERIES.items() if cell != (2, 2)})
    assert [source.term for source in found.sources] == [(0,), (1,)] and found.pooled


@pytest.mark.parametrize("scores", [{}, {(0,): [1], (1,): [2]}, {(0,): [1, 1], (1,): [2, 2]}, {(0,): [1, 2, 3]}])
def test_runs_that_cannot_tell_give_no_table(scores):
    assert anova(scores) is None
