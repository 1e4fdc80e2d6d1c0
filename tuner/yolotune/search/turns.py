"""A stage of full trainings that searches within what earlier stages chose."""

from collections.abc import Callable
from dataclasses import dataclass

from yolotune.domain.history import History
from yolotune.domain.plan import PlanRow
from yolotune.search.listed import is_busy
from yolotune.search.proposal import propose
from yolotune.search.samplers.pinned import Pinned
from yolotune.search.stages import Decision


@dataclass(frozen=True)
class Turns:
    name: str
    samplers: Callable[[History], list[Pinned]]
    """They take turns."""
    epochs: int
    trials: int
    """As planned. It also spends what earlier stages did not, up to `most`."""
    most: int
    after: tuple[str, ...]
    """The stages whose results it reads."""

    def plan(self) -> list[PlanRow]:
        return [PlanRow(stage=self.name, trials=self.trials, start=0, stop=self.epochs)] if self.trials > 0 else []

    def decide(self, history: History, left: float) -> Decision | None:
        trials = history.by_stage[self.name]
        if left < self.epochs or len(trials) >= self.most or is_busy(history, self.after):
            return None
        in_turn = sorted(self.samplers(history), key=lambda sampler: sum(sampler.holds_in(t.config) for t in trials))
        return next(filter(None, (propose(history, self.name, sampler, self.epochs) for sampler in in_turn)), None)
