"""The trials that a job's `warm_start` asks for."""

from yolotune.domain.job import Job
from yolotune.domain.record import Config
from yolotune.domain.space import Choice, Range, Space
from yolotune.domain.variant import VARYING


def starting_points(job: Job, space: Space) -> list[Config]:
    """What `train` fixes stays fixed, and a space that the user gave is never left. Ours is only advice."""
    starts = []
    for listed in job.warm_start:
        given = {name: value for name, value in listed.items() if name not in job.train or name in space.dimensions}
        if job.space is None:
            given = {name: value for name, value in given.items() if name not in VARYING}
        prior = max(space.priors, key=lambda prior: _agreement(prior, given), default={})
        start: Config = {}
        for name, dimension in space.dimensions.items():
            if not dimension.is_active(start):
                continue
            value = given.get(name)
            if name in given and (job.space is None or dimension.contains(value)):
                start[name] = value
            elif isinstance(dimension, Range) and isinstance(value, int | float):
                start[name] = dimension.from_unit(float(value > dimension.high))
            elif isinstance(dimension, Choice) and (gaps := _gaps(dimension, value)):
                start[name] = min(gaps, key=gaps.__getitem__)
            else:
                start[name] = prior.get(name, dimension.from_unit(0.5))
        starts.append(start if job.space else start | given)
    return starts


def _gaps(dimension: Choice, value: object) -> dict[float, float]:
    """How far a number lies from each choice that is one."""
    if not isinstance(value, int | float):
        return {}
    return {choice: abs(choice - value) for choice in dimension.choices if isinstance(choice, int | float)}


def _agreement(prior: Config, given: Config) -> int:
    """So that a learning rate is filled in from the prior that has the same optimizer."""
    return sum(isinstance(value, str) and prior.get(name) == value for name, value in given.items())
