"""Uniform random search (Bergstra and Bengio 2012, "Random Search for Hyper-Parameter Optimization")."""

from collections.abc import Iterator

import numpy as np

from yolotune.domain.record import Config
from yolotune.domain.space import Space
from yolotune.search.samplers.protocol import Evidence

_DRAWS = 1000
"""When this many in a row have all been tried, the space is taken to be used up."""


class Random:
    def propose(self, space: Space, evidence: Evidence, rng: np.random.Generator) -> Iterator[Config]:
        for _ in range(_DRAWS):
            yield space.decode(rng.random(len(space.dimensions)).tolist())
