"""Turns the history into a sampler's evidence, and its answer into a new trial."""

import math
from statistics import fmean

import numpy as np

from yolotune.domain.events import TrialCreated
from yolotune.domain.history import History
from yolotune.search.samplers.protocol import Evidence, Sampler


def propose(history: History, stage: str, sampler: Sampler, target: int) -> TrialCreated | None:
    """None once every setting in the space has been tried."""
    number = len(history.trials) + 1
    rng = np.random.default_rng([history.job.seed, len(history.searched)])
    tried = [trial.config for trial in history.searched]
    for config in sampler.propose(history.setup.space, evidence_at(history, target), rng):
        if config not in tried:
            # One seed for the whole search, so that two trials differ by their settings alone.
            return TrialCreated(trial=number, stage=stage, config=config, seed=history.job.seed, target=target)
    return None


def evidence_at(history: History, epoch: int) -> Evidence:
    """Every trial's score at that epoch. One that stopped earlier is credited with what the others gained since."""
    reached = [trial for trial in history.searched if trial.has_reached(epoch)]
    if not reached and (furthest := max((t.epochs for t in history.searched if not t.has_failed), default=0)):
        return evidence_at(history, furthest)
    gains: dict[int, float] = {}
    evidence = Evidence([], [])
    for trial in history.searched:
        if trial.has_failed:
            evidence.scored.append((trial.config, -math.inf))
        elif trial.has_reached(epoch):
            evidence.scored.append((trial.config, trial.score_at(epoch)))
        elif trial.curve:
            if trial.epochs not in gains:
                gains[trial.epochs] = fmean(t.score_at(epoch) - t.score_at(trial.epochs) for t in reached)
            evidence.scored.append((trial.config, trial.score_at(epoch) + gains[trial.epochs]))
        else:
            evidence.pending.append(trial.config)
    return evidence
