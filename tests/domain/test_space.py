import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.simulated import SPACE
from yolotune.domain.space import Range


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_every_point_gives_valid_settings_that_survive_a_round_trip(point):
    config = SPACE.decode(point)
    assert all(SPACE.dimensions[name].contains(value) for name, value in config.items())
    assert type(config["close_mosaic"]) is int
    assert ("momentum" in config) == (config["optimizer"] == "SGD")
    assert SPACE.decode(np.nan_to_num(SPACE.encode(config))) == config


def test_the_ends_of_an_integer_range_are_as_likely_as_its_middle():
    dimension = Range(low=0, high=3, integer=True)
    counts = Counter(dimension.from_unit((step + 0.5) / 400) for step in range(400))
    assert counts == {0: 100, 1: 100, 2: 100, 3: 100}


def test_the_middle_of_a_log_range_is_its_geometric_mean():
    assert Range(low=1e-4, high=1e-2, log=True).from_unit(0.5) == pytest.approx(1e-3)


def test_a_value_outside_the_space_has_no_place_in_the_cube():
    assert all(map(math.isnan, SPACE.encode({"optimizer": "Adam", "lr0": 5.0})))
