"""What a recipe is made of, and its simplest part."""

from dataclasses import dataclass
from typing import Protocol

from yolotune.domain.events import TrialCreated, TrialPromoted, TrialsCut
from yolotune.domain.history import History
from yolotune.domain.plan import PlanRow
from yolotune.search.proposal import propose
from yolotune.search.samplers.protocol import Sampler

Decision = TrialCreated | TrialPromoted | TrialsCut


class Stage(Protocol):
    @property
    def name(self) -> str: ...

    def plan(self) -> list[PlanRow]: ...

    def decide(self, history: History, left: float) -> Decision | None:
        """Its next move, which commits at most `left` epochs. With none, and no trial pending, it has ended."""


@dataclass(frozen=True)
class FullTrainings:
    """Spends whatever the search has left, so it comes last."""

    name: str
    sampler: Sampler
    epochs: int
    allowance: int

    def plan(self) -> list[PlanRow]:
        trials = self.allowance // self.epochs
        return [PlanRow(stage=self.name, trials=trials, start=0, stop=self.epochs)] if trials else []

    def decide(self, history: History, left: float) -> Decision | None:
        return propose(history, self.name, self.sampler, self.epochs) if left >= self.epochs else None
