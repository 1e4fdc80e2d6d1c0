"""Asynchronous successive halving (Li et al. 2020, "A System for Massively Parallel Hyperparameter Tuning").

It departs from the paper to suit small budgets. The number of trials on each rung is planned from the allowance, and
a rung is filled before its survivors are promoted; only a worker that would otherwise wait promotes early.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter

from yolotune.domain.events import TrialPromoted, TrialsCut
from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.history import History
from yolotune.domain.plan import PlanRow
from yolotune.domain.trial import Trial
from yolotune.domain.variant import Measure
from yolotune.search.promotion import level, split, standings
from yolotune.search.proposal import propose
from yolotune.search.samplers.protocol import Sampler
from yolotune.search.stages import Decision

_WITNESSES = 4
"""How many trials must tie on the first rung before it moves."""
_NARROW = 200
"""A wider rung is ranked less and less often while it fills, which keeps down the cost of a decision."""
_STEEPNESS = 0.75
"""Epochs grow by eta to this power as trials thin by eta, which leaves more of the allowance to the first rung."""
_FRONT = 4
"""How many points of a front are trained to the end, if half the allowance pays for them."""

_Step = tuple[PlanRow, PlanRow, list[Trial]]
"""A rung, the one above it, and the standings on it."""


def rung_epochs(first: int, last: int, eta: float) -> list[int]:
    """From `first` to `last` in equal ratios of at most `eta`."""
    steps = math.ceil(math.log(last / first, eta) - 1e-9)
    return sorted({round(first * (last / first) ** (step / steps)) for step in range(steps)} | {last})


@lru_cache(maxsize=64)
def _plan(stage: str, first: int, last: int, allowance: int, eta: float, finalists: int) -> list[PlanRow]:
    """The widest ladder that the allowance pays for, less its top rungs if it would otherwise choose among few."""
    stops = rung_epochs(first, last, eta**_STEEPNESS)
    finalists = max(1, min(finalists, allowance // (2 * last)))

    def ladder(width: int) -> list[PlanRow]:
        return [
            PlanRow(stage=stage, trials=max(min(width, finalists), round(width / eta**rung)), start=start, stop=stop)
            for rung, (start, stop) in enumerate(pairwise([0, *stops]))
        ]

    while True:
        widths = range(1, allowance // first + 1)
        width = bisect_right(widths, allowance, key=lambda width: sum(row.epochs for row in ladder(width)))
        if width >= 2 or len(stops) == 1:
            return ladder(width) if width else []
        stops.pop()


@dataclass(frozen=True)
class Ladder:
    name: str
    sampler: Sampler
    first: int
    epochs: int
    allowance: int
    eta: float
    """One trial in this many goes on to the next rung."""
    pareto: Measure | None = None
    fidelity: Fidelity = FULL
    epoch_cost: float = 1.0
    """At that fidelity. The allowance counts such epochs."""
    reserve: int = 0
    """The epochs that it must leave to later stages, however many trials tie."""

    def plan(self) -> list[PlanRow]:
        return [row.model_copy(update={"epoch_cost": self.epoch_cost}) for row in self._rungs(self.first)]

    def decide(self, history: History, left: float) -> Decision | None:
        trials, left = history.by_stage[self.name], (left - self.reserve) / self.epoch_cost
        rungs = self._rungs(self._first_cut(trials))
        if not rungs:
            return None
        if len(trials) % (1 + len(trials) // _NARROW) and (decision := self._fill(history, rungs, left)):
            return decision
        ranks = [trials]
        for rung in rungs[:-1]:
            ranks.append(standings(sorted(ranks[-1], key=attrgetter("number")), rung.stop, self.pareto))
        steps = list(zip(rungs, rungs[1:], ranks[1:], strict=False))
        return self._cut(steps) or self._fill(history, rungs, left) or self._promote(trials, steps, left)

    def _rungs(self, first: int) -> list[PlanRow]:
        return _plan(self.name, first, self.epochs, self.allowance, self.eta, _FRONT if self.pareto else 1)

    def _first_cut(self, trials: list[Trial]) -> int:
        """Later than planned, for as long as the scores there cannot tell survivors from the worst."""
        epoch, trials = self.first, trials[:_NARROW]
        while epoch < min(self.epochs, self.allowance):
            levels = sorted((level(trial, epoch) for trial in trials if trial.has_reached(epoch)), reverse=True)
            if len(levels) < _WITNESSES or levels[math.ceil(len(levels) / self.eta) - 1] > levels[-1]:
                break
            epoch = min(math.ceil(epoch * 1.5), self.epochs, self.allowance)
        return epoch

    def _cut(self, steps: list[_Step]) -> Decision | None:
        """A rank can only fall, so a trial outside the places is cut at once, which frees its checkpoint."""
        for rung, above, ranked in steps:
            if cut := _paused_below(split(ranked, rung.stop, above.trials)[1], above.stop):
                return TrialsCut(trials=[trial.number for trial in cut])
        return None

    def _fill(self, history: History, rungs: list[PlanRow], left: float) -> Decision | None:
        first, trials = rungs[0], history.by_stage[self.name]
        for trial in _paused_below(trials, first.stop):
            if first.stop - trial.epochs <= left:
                return TrialPromoted(trial=trial.number, target=first.stop)
        # Counted in epochs, so that a trial which fails early makes room for another.
        used = sum(first.stop if len(t.curve) >= first.stop else min(t.committed, first.stop) for t in trials)
        if used + first.stop <= first.epochs and first.stop <= left:
            return propose(history, self.name, self.sampler, first.stop, self.fidelity)
        return None

    def _promote(self, trials: list[Trial], steps: list[_Step], left: float) -> Decision | None:
        for rung, above, ranked in steps:
            if any(trial.is_pending and trial.epochs < rung.stop for trial in trials):
                survivors = ranked[: above.trials * len(ranked) // max(rung.trials, len(ranked) + 1)]
            else:
                survivors, _ = split(ranked, rung.stop, above.trials)
            for trial in _paused_below(survivors, above.stop):
                if steps[-1][1].stop - trial.epochs <= left:  # however many tie, one can still reach the top
                    return TrialPromoted(trial=trial.number, target=above.stop)
        return None


def _paused_below(trials: list[Trial], epoch: int) -> list[Trial]:
    return [trial for trial in trials if trial.state == "paused" and trial.epochs < epoch]
