"""The contract that every sampler keeps. One that is added to SEARCHERS is held to it too."""

import math
from itertools import islice

import numpy as np
import pytest

from tests.simulated import SPACE, Curves, quality, run
from yolotune.domain.space import Space
from yolotune.search.samplers.cube import encode, settle
from yolotune.search.samplers.priors import PriorsFirst
from yolotune.search.samplers.protocol import Evidence
from yolotune.search.samplers.random import Random
from yolotune.search.samplers.table import SEARCHERS, Searcher

MODELS = {name: PriorsFirst(Searcher(name)) for name in SEARCHERS}
every_sampler = pytest.mark.parametrize("sampler", [Random(), *MODELS.values()], ids=["random", *MODELS])
every_model = pytest.mark.parametrize("sampler", MODELS.values(), ids=MODELS)
every_searcher = pytest.mark.parametrize("searcher", SEARCHERS)
CONFIGS = [SPACE.decode(point) for point in np.random.default_rng(0).random((30, 4))]
SPACES = {
    "one range": {"lr0": {"low": 1e-4, "high": 1, "log": True}},
    "one choice": {"optimizer": ["SGD", "AdamW", "Adam"]},
    "odd choices": {
        "freeze": {"choices": [None, 3, [1, 2]]},
        "batch": {"choices": [8, 16, 32]},
        "cos_lr": [True, False],
        "nbs": {"choices": [64]},
    },
}


def first(sampler, evidence, seed=0, space=SPACE):
    return next(iter(sampler.propose(space, evidence, np.random.default_rng(seed))))


def is_within(space, config):
    return space.decode(np.nan_to_num(space.encode(config))) == config


@every_sampler
@pytest.mark.parametrize(
    "scores",
    [
        [],
        [0.0] * 12,
        [-math.inf] * 12,
        [math.nan] * 12,
        [0.3, -math.inf] * 6,
        [0.3, math.nan, 0.1] * 4,
        [0.1] * 11 + [0.2],
        [-1e300, 1e300, 0] * 4,
    ],
)
def test_proposals_are_valid_and_repeatable_whatever_the_scores(sampler, scores):
    evidence = Evidence(list(zip(CONFIGS, scores, strict=False)), CONFIGS[-2:])
    config = first(sampler, evidence)
    assert is_within(SPACE, config)
    assert first(sampler, evidence) == config


@every_sampler
@pytest.mark.parametrize("dimensions", SPACES.values(), ids=SPACES)
def test_any_space_will_do(sampler, dimensions):
    space, rng = Space(dimensions=dimensions), np.random.default_rng(0)
    scored = [(space.decode(point), point[0]) for point in rng.random((12, len(dimensions)))]
    assert all(is_within(space, config) for config in islice(sampler.propose(space, Evidence(scored, []), rng), 3))


@every_sampler
def test_a_trial_from_outside_the_space_is_taken_as_evidence(sampler):
    stray = {"optimizer": "NAdam", "lr0": 0.9, "close_mosaic": [1, 2], "degrees": 10.0}
    evidence = Evidence([(stray, 0.7), *((config, quality(config)) for config in CONFIGS)], [stray])
    assert is_within(SPACE, first(sampler, evidence))


@every_model
def test_the_prior_comes_first(sampler):
    assert first(sampler, Evidence([], [])) == SPACE.priors[0]


@every_model
def test_a_model_proposes_better_settings_than_chance(sampler):
    evidence = Evidence([(config, quality(config)) for config in CONFIGS], [])
    proposed = np.mean([quality(first(sampler, evidence, seed)) for seed in range(10)])
    assert proposed > np.mean([quality(config) for config in CONFIGS]) + 0.03


@every_model
@pytest.mark.parametrize("failure", [-math.inf, math.nan])
def test_a_model_steers_away_from_failures(sampler, failure):
    evidence = Evidence([(config, failure if config["lr0"] < 0.003 else 0.5) for config in CONFIGS], [])
    assert np.median([first(sampler, evidence, seed)["lr0"] for seed in range(7)]) > 0.003


@every_searcher
def test_a_wrong_prior_does_no_lasting_harm(searcher):
    wrong = SPACE.model_copy(update={"priors": [SPACE.priors[0] | {"lr0": 1e-4}]})
    assert quality(run(space=wrong, options={"searcher": searcher}).winner.config) > 0.57


def test_a_prior_around_which_everything_diverges_is_left():
    space = Space(dimensions={"lr0": SPACE.dimensions["lr0"]}, priors=[{"lr0": 0.1}])
    world = Curves(diverges=lambda trial, epoch: trial.config["lr0"] > 0.003)
    assert all(run(world, space=space, budget=8, seed=seed).winner.config["lr0"] <= 0.003 for seed in range(5))


def test_one_score_elsewhere_does_not_lead_back_to_such_a_prior():
    space = Space(dimensions={"x": [0, 1]}, priors=[{"x": 1.0}])
    evidence = Evidence([*(({"x": x}, -math.inf) for x in (1.0, 0.95, 0.9)), ({"x": 0.1}, 0.5)], [])
    assert np.mean([first(MODELS["gp"], evidence, seed, space)["x"] for seed in range(40)]) < 0.6


@every_searcher
def test_many_workers_never_repeat_a_proposal(searcher):
    history = run(workers=32, budget=30, options={"searcher": searcher})
    assert len({str(trial.config) for trial in history.searched}) == len(history.searched) > 40


@every_searcher
def test_failed_trials_are_never_promoted(searcher):
    world = Curves(diverges=lambda trial, epoch: epoch == 7 and quality(trial.config) > 0.55 and not trial.is_repeat)
    history = run(world, options={"searcher": searcher})
    failed = [trial for trial in history.searched if trial.has_failed]
    assert failed and not history.winner.has_failed
    assert all(trial.epochs == 6 for trial in failed)


def test_a_pending_trial_turns_the_gaussian_process_elsewhere():
    space = Space(dimensions={"x": [0, 1]})
    scored = [({"x": x}, -abs(x - 0.5)) for x in (0.0, 0.05, 0.1, 0.15, 0.85, 0.9, 0.95, 1.0)]
    alone = first(Searcher("gp"), Evidence(scored, []), space=space)
    assert abs(first(Searcher("gp"), Evidence(scored, [alone]), space=space)["x"] - alone["x"]) > 0.05


@pytest.mark.parametrize("space", [SPACE, Space(dimensions=SPACES["odd choices"])])
def test_many_points_are_encoded_as_one_is(space):
    points = np.random.default_rng(0).random((20, 4))
    configs = [space.decode(point) for point in points]
    expected = [space.encode(config) for config in configs]
    np.testing.assert_allclose(encode(space, configs), expected)
    np.testing.assert_allclose(settle(space, points), expected)
