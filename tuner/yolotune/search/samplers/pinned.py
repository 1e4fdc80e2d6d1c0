"""Holds some choices still, such as the optimizer, while another sampler searches the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from yolotune.domain.record import Config
from yolotune.domain.setup import Setup
from yolotune.domain.space import Choice, Space
from yolotune.search.samplers.protocol import Evidence, Sampler


@dataclass(frozen=True)
class Pinned:
    sampler: Sampler
    pins: Config
    priors: list[Config] = field(default_factory=list)
    """In place of the space's."""

    def propose(self, space: Space, evidence: Evidence, rng: np.random.Generator) -> Iterator[Config]:
        scored = [(config, score) for config, score in evidence.scored if self.holds_in(config)]
        own = Evidence(scored, list(filter(self.holds_in, evidence.pending)))
        return self.sampler.propose(pinned(space, self.pins).model_copy(update={"priors": self.priors}), own, rng)

    def holds_in(self, config: Config) -> bool:
        return agrees(config, self.pins)


def agrees(config: Config, pins: Config) -> bool:
    """A setting whose condition does not hold is absent, and contradicts nothing."""
    return all(config.get(name, value) == value for name, value in pins.items())


def pinned(space: Space, pins: Config) -> Space:
    held = {name: Choice(choices=[value], when=space.dimensions[name].when) for name, value in pins.items()}
    return Space(dimensions=space.dimensions | held)


def untuned(setup: Setup, pins: Config) -> Config:
    """The pins, and every other setting at its prior, or as near to its default as the space allows."""
    own = setup.members.get(str(pins.get("model")), setup)
    defaults = own.fixed | own.baseline | own.defaults
    config: Config = {}
    for name, dimension in pinned(setup.space, pins).dimensions.items():
        if not dimension.is_active(config):
            continue
        value = defaults.get(name) if dimension.prior is None else dimension.prior
        if isinstance(dimension, Choice):
            config[name] = value if dimension.contains(value) else dimension.choices[0]
        elif isinstance(value, int | float):
            within = min(max(value, dimension.low), dimension.high)
            config[name] = round(within) if dimension.integer else float(within)
        else:
            config[name] = dimension.from_unit(0.5)
    return config
