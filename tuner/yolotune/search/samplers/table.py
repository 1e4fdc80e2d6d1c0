"""The model-based samplers, by the name that `options.searcher` takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np

from yolotune.domain.record import Config
from yolotune.domain.space import Space
from yolotune.search.samplers.protocol import Evidence, Sampler

SEARCHERS = {
    "gp": "yolotune.search.samplers.gp:GaussianProcess",
    "tpe": "yolotune.search.samplers.tpe:Tpe",
}


@dataclass(frozen=True)
class Searcher:
    """Imports its library at the first proposal, so that checking and planning a job stay quick."""

    name: str

    def propose(self, space: Space, evidence: Evidence, rng: np.random.Generator) -> Iterator[Config]:
        sampler: Sampler = resolve_name(SEARCHERS[self.name])()
        return sampler.propose(space, evidence, rng)
