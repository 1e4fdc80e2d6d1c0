"""The runs of a designed experiment, and what its cells scored."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from pydantic import JsonValue

from yolotune.domain.fidelity import FULL, Fidelity
from yolotune.domain.history import History
from yolotune.domain.plan import PlanRow
from yolotune.domain.record import Config
from yolotune.domain.trial import Trial
from yolotune.search.design import Cell, Design, Term
from yolotune.search.listed import Listed, Training
from yolotune.search.samplers.pinned import untuned
from yolotune.search.stages import Decision

SEED_STEP = 1000
"""Between replicates. The confirmation's seeds are the 100 after the job's own."""

Window = tuple[int, int]
"""A first and a last epoch."""


def best_within(trial: Trial, window: Window) -> float:
    """A training that had ended by then keeps its last score."""
    return max(epoch.objective for epoch in trial.curve[window[0] - 1 : window[1]] or trial.curve[-1:])


@dataclass(frozen=True)
class Experiment:
    """The stage that trains every cell of a design, one whole replicate after another."""

    name: str
    factors: dict[str, list[JsonValue]]
    held: Config
    design: Design
    replicates: int
    window: Window
    """A run stops at its end, and scores its best within it."""
    fidelity: Fidelity = FULL
    epoch_cost: float = 1.0

    def plan(self) -> list[PlanRow]:
        runs, stop = len(self.design.cells) * self.replicates, self.window[1]
        return [
            PlanRow(
                stage=self.name, trials=runs, start=0, stop=stop, epoch_cost=self.epoch_cost, fidelity=self.fidelity
            )
        ]

    def decide(self, history: History, left: float) -> Decision | None:
        return Listed(self.name, self._runs, []).decide(history, left)

    def _runs(self, history: History) -> list[Training]:
        """In random order, so that a design which wall time cuts short still has every level."""
        configs, seed = [self.config(history, cell) for cell in self.design.cells], history.job.seed
        return [
            Training(configs[place], seed + SEED_STEP * replicate, self.window[1], self.fidelity)
            for replicate in range(self.replicates)
            for place in np.random.default_rng([seed, replicate]).permutation(len(configs))
        ]

    def config(self, history: History, cell: Cell) -> Config:
        return untuned(history.setup, self.held | self.settings(cell))

    def settings(self, cell: Cell) -> Config:
        return {name: levels[level] for (name, levels), level in zip(self.factors.items(), cell, strict=True)}

    def cell_of(self, trial: Trial) -> Cell:
        return tuple(levels.index(trial.config[name]) for name, levels in self.factors.items())

    def named(self, term: Term) -> str:
        return " \N{MULTIPLICATION SIGN} ".join(list(self.factors)[place] for place in term)

    def runs(self, history: History) -> dict[Cell, list[Trial]]:
        runs = defaultdict(list)
        for trial in history.by_stage[self.name]:
            runs[self.cell_of(trial)].append(trial)
        return dict(sorted(runs.items()))

    def scores(self, history: History, window: Window | None = None) -> dict[Cell, list[float]]:
        """Of the runs that finished."""
        scores = {
            cell: [best_within(trial, window or self.window) for trial in trials if trial.has_finished]
            for cell, trials in self.runs(history).items()
        }
        return {cell: values for cell, values in scores.items() if values}

    def ranking(self, history: History) -> list[Cell]:
        """By their mean. A cell that fails on some seeds comes last, however well it does on the others."""
        runs, scores = self.runs(history), self.scores(history)
        return sorted(scores, key=lambda cell: (any(t.has_failed for t in runs[cell]), -fmean(scores[cell])))
