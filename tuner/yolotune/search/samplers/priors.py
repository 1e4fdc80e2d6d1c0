"""Starts a model-based sampler at, then around, the settings that are known to be good."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from yolotune.domain.record import Config
from yolotune.domain.space import Space
from yolotune.search.samplers.cube import SPREAD, around, encode
from yolotune.search.samplers.protocol import Evidence, Sampler
from yolotune.search.samplers.random import Random

_STRIKES = 3
"""When this many of the first trials have all failed, the priors are wrong here, and the search looks anywhere."""


@dataclass(frozen=True)
class PriorsFirst:
    model: Sampler
    initial: int = 12
    """How many trials the model gets to learn from before it proposes."""

    def propose(self, space: Space, evidence: Evidence, rng: np.random.Generator) -> Iterator[Config]:
        tried, priors = len(evidence.scored) + len(evidence.pending), encode(space, space.priors)
        if tried < len(priors):
            yield space.decode(around(space, priors[[tried]], 1, 0.0, rng)[0].tolist())
        scores = {score for _, score in evidence.scored}
        all_failed = [score for _, score in evidence.scored[:_STRIKES]] == [-math.inf] * _STRIKES
        if tried >= self.initial and len(scores) > 1:
            yield from self.model.propose(space, evidence, rng)
        elif space.priors and not all_failed:
            yield from map(space.decode, around(space, priors, 10, SPREAD, rng).tolist())
        yield from Random().propose(space, evidence, rng)
