"""What every sampler must do."""

import math

import numpy as np
import pytest

from tests.simulated import SPACE, quality
from yolotune.search.samplers.priors import PriorsFirst
from yolotune.search.samplers.protocol import Evidence
from yolotune.search.samplers.random import Random
from yolotune.search.samplers.table import SEARCHERS, Searcher

MODELS = {name: PriorsFirst(Searcher(name)) for name in SEARCHERS}
every_sampler = pytest.mark.parametrize("sampler", [Random(), *MODELS.values()], ids=["random", *MODELS])
every_model = pytest.mark.parametrize("sampler", MODELS.values(), ids=MODELS)
CONFIGS = [SPACE.decode(point) for point in np.random.default_rng(0).random((30, 4))]


def first(sampler, evidence, seed=0):
    return next(iter(sampler.propose(SPACE, evidence, np.random.default_rng(seed))))


@every_sampler
@pytest.mark.parametrize(
    "scores", [[], [0.0] * 12, [-math.inf] * 12, [0.3, -math.inf] * 6, [0.1] * 11 + [0.2], [-1e9, 1e9, 0] * 4]
)
def test_proposals_are_valid_and_repeatable_whatever_the_scores(sampler, scores):
    evidence = Evidence(list(zip(CONFIGS, scores, strict=False)), CONFIGS[-2:])
    config = first(sampler, evidence)
    assert SPACE.decode(np.nan_to_num(SPACE.encode(config))) == config
    assert first(sampler, evidence) == config


@every_model
def test_the_prior_comes_first(sampler):
    assert first(sampler, Evidence([], [])) == SPACE.priors[0]


@every_model
def test_a_model_proposes_better_settings_than_chance(sampler):
    evidence = Evidence([(config, quality(config)) for config in CONFIGS], [])
    proposed = np.mean([quality(first(sampler, evidence, seed)) for seed in range(10)])
    assert proposed > np.mean([quality(config) for config in CONFIGS]) + 0.03
