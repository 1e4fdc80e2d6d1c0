"""A schedule is one job and the faults that it meets. A round runs several at once, so each also meets the others'."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.faults import invariants
from tests.faults.faults import FAULTS, kill_head
from yolotune.domain.status import Status
from yolotune.store.jobs import StoredJob

EPOCHS, BUDGET = 6, 8
_LONGEST_SECONDS = 1200


@dataclass
class Round:
    may_fail: bool = False
    """Only a full disk excuses a job that fails and must be resumed."""


def faults_of(seed):
    """Every kind comes first in turn. A head takes long to start, so it is killed no more often than that."""
    chance = random.Random(seed)
    others = [fault for fault in FAULTS if fault is not kill_head]
    return [FAULTS[seed % len(FAULTS)], *chance.choices(others, k=chance.randint(0, 2))]


def run_round(lab, schedules):
    """Takes the faults by seed, and returns a summary of each schedule."""
    shared = Round()
    jobs = [Schedule(lab, shared, seed, faults) for seed, faults in schedules.items()]
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(Schedule.run, jobs))
    invariants.check_nothing_is_held(lab, jobs)
    for job in jobs:
        invariants.check_it_ended_once(job)
        invariants.check_results(job)
        invariants.check_no_orphans(job)
    return [{"seed": job.seed, "landed": job.landed, "missed": job.missed, "failures": job.failures} for job in jobs]


class Schedule:
    def __init__(self, lab, shared, seed, faults):
        self.lab, self.round, self.seed, self.random = lab, shared, seed, random.Random(f"schedule {seed}")
        self._faults = faults
        self.landed, self.missed, self.failures = [], [], []
        self.seen_batches = []
        self.marks = lab.folder / f"marks{seed}"
        self._deadline = time.monotonic() + _LONGEST_SECONDS

    def __repr__(self):
        return f"schedule {self.seed} (job {self.id}, after {self.landed})"

    def run(self):
        self.marks.mkdir()
        size = self.random.choice([1000] * 7 + [17 * 2**20])  # the larger is stored in parts
        script = {"faults": {}, "marks": str(self.marks), "seconds": 0.6, "checkpoint_bytes": size}
        job = {"epochs": EPOCHS, "budget": BUDGET, "imgsz": 64, "seed": self.seed, "recipe": "asha"}
        self.id = self.lab.submit(f"script{self.seed}", script, job | {"resources": {"max_parallel": 2, "cpus": 1}})
        self.stored = StoredJob(self.lab.store, self.id)
        moments = sorted(self.random.randint(1, EPOCHS * BUDGET * 2 // 3) for _ in self._faults)
        for fault, moment in zip(self._faults, moments, strict=True):
            is_due = self.follow(lambda status, moment=moment: self._is_training(status, moment))
            self.seen_batches += self.stored.journal().batches(len(self.seen_batches))
            (self.landed if is_due and fault(self) else self.missed).append(fault.__name__)
        self.follow(lambda _: False)

    def follow(self, condition):
        """Until the condition holds of its status, or the job has succeeded. A job that fails is resumed."""
        while not (met := condition(self.status())):
            assert time.monotonic() < self._deadline, f"{self} never ended: {self.status()}"
            self.lab.processes()
            if (detail := self.lab.client.status(self.id)).state == "succeeded":
                break
            if detail.state == "failed":
                self.failures.append(detail.error)
                assert len(self.failures) < 6, self.failures
                with self.lab.hardware:
                    self.lab.client.resume(self.id)
            time.sleep(1)
        return met

    def status(self):
        return self.stored.read(Status) or Status()

    def history(self):
        return self.stored.journal().read()

    def drivers(self):
        return self.lab.processes("yolotune.engine.main", self.id)

    def workers(self):
        pids = {int(mark.suffix[1:]) for mark in self.marks.glob("gpu-*")}
        return [process for process in self.lab.processes("ray::") if process.pid in pids]

    def pick(self, processes):
        return self.random.sample(sorted(processes, key=lambda process: process.pid), min(1, len(processes)))

    def _is_training(self, status, epochs):
        progress = status.progress
        return progress and progress.running and progress.spent_epochs >= epochs and self.drivers() and self.workers()
