"""A stage that trains what a list names, each only once."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from yolotune.domain.events import TrialCreated, TrialsCut
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.history import History
from yolotune.domain.plan import PlanRow
from yolotune.domain.record import Config
from yolotune.domain.trial import Trial
from yolotune.search.stages import Decision


class Training(NamedTuple):
    config: Config
    seed: int
    target: int
    fidelity: Fidelity = FULL
    examine: bool = False

    @classmethod
    def complete(cls, history: History, config: Config, fidelity: Fidelity = FULL) -> "Training":
        """To the end of its schedule, on the search's seed."""
        return cls(config, history.job.seed, fidelity.schedule or history.setup.epochs, fidelity)


def key_of(config: Config) -> str:
    return json.dumps(config, sort_keys=True)


class Ledger:
    """Finds a stage's trial of a training."""

    def __init__(self, history: History, stage: str) -> None:
        self._history, self._stage = history, stage
        self._trials = {self._key(trial): trial for trial in history.by_stage[stage]}
        attempts = Counter(map(self._key, history.by_stage[stage]))
        plans = len(history.plan.allowances) if history.plan else 1
        for key, trial in list(self._trials.items()):
            # It was given up, as when the time ran out. Each larger budget buys it one more attempt.
            if trial.state == "cut" and not trial.has_finished and attempts[key] < plans:
                del self._trials[key]

    def find(self, training: Training) -> Trial | None:
        return self._trials.get(self._key(training))

    def start(self, wanted: Iterable[Training], left: float) -> TrialCreated | None:
        """The first that has not been trained, if `left` pays for it."""
        history = self._history
        if (training := next((each for each in wanted if not self.find(each)), None)) is None:
            return None
        if training.target * history.epoch_cost(training.config, training.fidelity) / history.job.dearest_epoch > left:
            return None
        return TrialCreated(trial=len(history.trials) + 1, stage=self._stage, **training._asdict())

    @staticmethod
    def _key(training: Training | Trial) -> tuple[str, int, Fidelity]:
        return key_of(training.config), training.seed, training.fidelity


def is_busy(history: History, stages: Iterable[str]) -> bool:
    return not {trial.stage for trial in history.pending.values()}.isdisjoint(stages)


def best_first(trials: Iterable[Trial]) -> list[Trial]:
    """Those that finished. The caller sees to it that they share a fidelity."""
    return sorted((trial for trial in trials if trial.has_finished), key=lambda trial: -(trial.best or 0.0))


@dataclass(frozen=True)
class Listed:
    name: str
    wanted: Callable[[History], Iterable[Training]]
    """In order of need."""
    rows: list[PlanRow]
    after: tuple[str, ...] = ()
    """The stages whose results it reads."""
    reserve: float = 0.0
    """The epochs that it must leave to later stages."""

    def plan(self) -> list[PlanRow]:
        return [row for row in self.rows if row.trials]

    def decide(self, history: History, left: float) -> Decision | None:
        if stopped := [trial.number for trial in history.by_stage[self.name] if trial.state == "paused"]:
            return TrialsCut(trials=stopped)  # none goes further, so its checkpoint can go
        if is_busy(history, self.after):
            return None
        return Ledger(history, self.name).start(self.wanted(history), left - self.reserve)
