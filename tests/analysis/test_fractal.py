import numpy as np
import pytest

from yolotune.analysis.fractal import box_dimension

NOISE = np.random.default_rng(0).normal(size=4097)


@pytest.mark.parametrize(
    ("values", "dimension", "within"),
    [(np.arange(20.0), 1, 1e-9), (np.ones(20), 1, 1e-9), (NOISE.cumsum(), 1.5, 0.15), (np.arange(65) % 2, 2, 1e-9)],
    ids=["line", "flat", "Brownian motion", "zigzag"],
)
def test_known_curves_have_their_dimension(values, dimension, within):
    assert box_dimension(list(values)) == pytest.approx(dimension, abs=within)


def test_a_short_curve_has_none():
    assert box_dimension([3, 2, 1]) is None
