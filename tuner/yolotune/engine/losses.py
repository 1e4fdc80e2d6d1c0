"""When a silent worker counts as hung, and what becomes of a trial whose segments are lost again and again."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from yolotune.engine.mailbox import Report

TRIES = 4
_SLOWER = 10
"""A worker may be silent this many times as long as any in the job has been."""
_UNKNOWN_PACE = 24
"""Times the least patience, before the job's first epoch has ended."""
_AFTER_A_HANG = 3
"""The trial may only have been slow, so each try gets this many times as long."""

Kind = Literal["death", "hang", "setback"]
Verdict = Literal["retry", "out_of_memory", "drop", "fail"]


@dataclass(frozen=True)
class Loss:
    kind: Kind
    cause: str


class Losses:
    def __init__(self, least_patience: float, longest_epoch: float) -> None:
        self._least, self._longest = least_patience, longest_epoch
        self._of_trial: defaultdict[int, list[tuple[Loss, Report]]] = defaultdict(list)
        self._memory_kills: dict[str, int] = {}
        self._false_starts = 0
        self._workers_are_sound = False

    def count(self, trial: int) -> int:
        return len(self._of_trial.get(trial, ()))

    def patience(self, trial: int) -> float:
        """For how many seconds this trial's worker may say nothing."""
        usual = max(self._least, _SLOWER * self._longest) if self._longest else _UNKNOWN_PACE * self._least
        return float(usual * _AFTER_A_HANG ** sum(loss.kind == "hang" for loss, _ in self._of_trial.get(trial, ())))

    def hear(self, report: Report, before: Report | None) -> None:
        self._memory_kills[report.node] = max(self._memory_kills.get(report.node, 0), report.memory_kills)
        if before and report.epoch > before.epoch:
            self._longest = max(self._longest, before.silence, 1e-3)

    def finished(self, trial: int, epoch_seconds: float) -> None:
        self._of_trial.pop(trial, None)
        self._longest = max(self._longest, epoch_seconds)
        self._false_starts, self._workers_are_sound = 0, True

    def judge(self, trial: int, loss: Loss, last: Report | None, workers: int) -> Verdict:
        """`last` is None if the segment never began, which is no fault of the trial's."""
        if last is None:  # a dead node's idle workers are found out one by one
            self._false_starts += 1
            if loss.kind == "hang":  # workers may just be slow to start here
                self._least *= _AFTER_A_HANG
            return "retry" if self._false_starts < TRIES + 2 * workers else "fail"
        losses = self._of_trial[trial]
        losses.append((loss, last))
        if len(losses) < TRIES:
            return "retry"
        del self._of_trial[trial]
        if sum(self._was_memory(*each) for each in losses) >= TRIES / 2:
            return "out_of_memory"
        if loss.kind == "setback" or not self._workers_are_sound:
            return "fail"
        self._workers_are_sound = False  # should the next trial go the same way, the trials are not the cause
        return "drop"

    def _was_memory(self, loss: Loss, last: Report) -> bool:
        """Ray says when its own monitor kills a worker. Of any other death it says that memory may be the cause."""
        by_ray = "running low on memory" in loss.cause
        return loss.kind == "death" and (by_ray or self._memory_kills.get(last.node, 0) > last.memory_kills)
