"""Turns the history into a sampler's evidence, and its answer into a new trial."""

import math
from itertools import chain

import numpy as np

from yolotune.domain.events import TrialCreated
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.history import History
from yolotune.domain.trial import Trial
from yolotune.domain.variant import Variant
from yolotune.search.limits import searchable
from yolotune.search.samplers.protocol import Evidence, Sampler
from yolotune.search.samplers.random import Random
from yolotune.search.warm_start import starting_points


def propose(
    history: History, stage: str, sampler: Sampler, target: int, fidelity: Fidelity = FULL
) -> TrialCreated | None:
    """None once every setting in the space that meets the job's limits has been tried at that fidelity."""
    alike = history.searched if fidelity == FULL else [trial for trial in history.proxies if trial.fidelity == fidelity]
    setup, number = history.setup, len(history.trials) + 1
    rng = np.random.default_rng([history.job.seed, len(alike)])
    tried = [trial.config for trial in alike]
    starts, space = starting_points(history.job, setup.space), setup.space
    if starts:
        space = space.model_copy(update={"priors": [*starts, *space.priors]})
    # Gathering it takes longer with every trial, which a random search of thousands should not pay for.
    evidence = Evidence([], []) if isinstance(sampler, Random) else evidence_of(alike)
    preferences = _wanted_variants(history, rng)
    for wanted in preferences:
        for config in chain(starts, sampler.propose(space, evidence, rng)):
            allowed = preferences[-1] if config in starts else wanted  # a start answers to the job's limits alone
            if config not in tried and (not setup.variants or setup.variant_of(config) in allowed):
                # One seed for the whole search, so that two trials differ by their settings alone.
                seed = history.job.seed
                return TrialCreated(
                    trial=number, stage=stage, config=config, seed=seed, target=target, fidelity=fidelity
                )
    return None


def _wanted_variants(history: History, rng: np.random.Generator) -> list[list[Variant]]:
    """In order of preference. A front is searched by giving each proposal a limit of its own, drawn at random."""
    job = history.job
    allowed = [variant for variant in searchable(history.setup) if variant.meets(job.limits)]
    if not job.pareto:
        return [allowed]
    ceiling = allowed[rng.integers(len(allowed))].measures[job.pareto]
    return [[variant for variant in allowed if variant.meets({job.pareto: ceiling})], allowed]


def evidence_of(trials: list[Trial]) -> Evidence:
    """Each trial's best so far. Those that went further went for being better, so they rightly stand higher."""
    evidence = Evidence([], [])
    for trial in trials:
        if trial.has_failed:
            evidence.scored.append((trial.config, -math.inf))
        elif trial.curve:
            evidence.scored.append((trial.config, trial.best_so_far[-1]))
        else:
            evidence.pending.append(trial.config)
    return evidence
