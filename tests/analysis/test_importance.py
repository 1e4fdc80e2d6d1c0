import numpy as np

from yolotune.analysis.importance import FEWEST, importance


def test_a_known_function_gets_its_known_order():
    """The variances of the terms are 9 to 1.96 to 0."""
    random = np.random.default_rng(1)
    x = random.random((200, 6))
    found = importance(x, 3 * x[:, 4] + 1.4 * np.abs(2 * x[:, 1] - 1) + random.normal(0, 0.1, 200))
    assert 0.72 < found.shares[4] < 0.92 and 0.08 < found.shares[1] < 0.28
    assert max(found.shares[place] for place in (0, 2, 3, 5)) < 0.01


def test_noise_is_explained_in_at_most_one_job_of_twenty():
    random = np.random.default_rng(2)
    assert sum(importance(random.random((40, 8)), random.random(40)) is not None for _ in range(20)) <= 1


def test_few_or_tied_trials_cannot_tell():
    x = np.random.default_rng(3).random((FEWEST, 2))
    assert importance(x, x[:, 0])
    assert importance(x[1:], x[1:, 0]) is None
    assert importance(x, np.zeros(FEWEST)) is None


def test_a_conditional_setting_gets_no_credit_for_its_condition():
    random = np.random.default_rng(4)
    x = random.random((80, 2))
    x[x[:, 0] < 0.5, 1] = np.nan
    assert importance(x, (x[:, 0] < 0.5) + random.normal(0, 0.1, 80)).shares[0] > 0.95
