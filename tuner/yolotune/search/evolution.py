"""A stage that evolves populations. It keeps nothing: each decision replays the generations from the history."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from yolotune.domain.fidelity import Fidelity
from yolotune.domain.history import History
from yolotune.domain.plan import PlanRow
from yolotune.domain.record import Config
from yolotune.domain.space import Space
from yolotune.domain.trial import Trial
from yolotune.search.listed import Ledger, Training
from yolotune.search.samplers.pinned import agrees, pinned
from yolotune.search.stages import Decision
from yolotune.search.warm_start import starting_points


class Algorithm(Protocol):
    def evolve(
        self, space: Space, starts: list[Config], loss: Callable[[Config], float], rng: np.random.Generator
    ) -> Iterator[list[Config]]:
        """Generation after generation. It asks for one's losses only when the next is wanted. A failure's is inf."""


@dataclass(frozen=True)
class Generation:
    trials: list[Trial]
    """One for each individual that has been started. Settings that were trained before are not trained again."""
    missing: list[Training]


def negated_objective(trial: Trial) -> float | None:
    return None if trial.best is None else -trial.best


@dataclass(frozen=True)
class Evolution:
    name: str
    algorithm: Algorithm
    populations: list[Config]
    """What each holds still. They evolve apart, side by side."""
    epochs: int
    fidelity: Fidelity
    trials: int
    """As planned."""
    most_epochs: float = math.inf
    reserve: int = 0
    """The epochs that it must leave to later stages."""
    loss: Callable[[Trial], float | None] = negated_objective
    added: Config = field(default_factory=dict)
    """Settings of every individual that are no part of the space."""

    def plan(self) -> list[PlanRow]:
        row = PlanRow(stage=self.name, trials=self.trials, start=0, stop=self.epochs, fidelity=self.fidelity)
        return [row] if self.trials > 0 else []

    def decide(self, history: History, left: float) -> Decision | None:
        ledger, trials = Ledger(history, self.name), history.by_stage[self.name]
        if sum(trial.committed for trial in trials) + self.epochs > self.most_epochs:
            return None
        behind_first = sorted(self.populations, key=lambda pins: sum(agrees(t.config, pins) for t in trials))
        wanted = (each for pins in behind_first for each in self.generations(history, pins, ledger)[-1].missing)
        return ledger.start(wanted, left - self.reserve)

    def generations(self, history: History, pins: Config, ledger: Ledger | None = None) -> list[Generation]:
        """Up to the first that is not complete."""
        known, space = ledger or Ledger(history, self.name), history.setup.space

        def training(config: Config) -> Training:
            return Training.complete(history, config | self.added, self.fidelity)

        def loss(config: Config) -> float:
            return self.loss_of(trial) if (trial := known.find(training(config))) else math.inf

        starts = [start for start in starting_points(history.job, space) if agrees(start, pins)]
        rng = np.random.default_rng([history.job.seed, self.populations.index(pins)])
        generations = []
        for configs in self.algorithm.evolve(pinned(space, pins), starts, loss, rng):
            found = [(each, known.find(each)) for each in map(training, filter(history.is_within_limits, configs))]
            trials, missing = [t for _, t in found if t], [each for each, t in found if not t]
            generations.append(Generation(trials, missing))
            if missing or any(trial.is_pending for trial in trials):
                break
        return generations

    def loss_of(self, trial: Trial) -> float:
        loss = self.loss(trial) if trial.has_finished else None
        return math.inf if loss is None else loss
