"""Simulates a day of 256 GPUs shared by 30 users, under the controller's own rules for admitting and sharing.

The workload is made up. Jobs arrive at random, more often from some users than from others. Their sizes are
log-normal. Each can use many GPUs while it searches, and few for its last fifth, the final rungs and the confirmation.
"""

import argparse
import json
import math
import random
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from statistics import fmean, median, quantiles

from yolotune.domain.job import Job
from yolotune.domain.plan import Placement
from yolotune.domain.views import Rights
from yolotune_server.controller.shares import Claim, Room, admit, share
from yolotune_server.records.tables import JobRecord
from yolotune_server.settings import ServerSettings

NODES = Counter({Room(gpus=8, cpus=64): 32})
GPUS = 256
RIGHTS = {f"user{number}": Rights() for number in range(30)}
_WORKER = Placement(gpus=1, cpus=8, workers=GPUS)
_MEDIAN_HOURS, _SPREAD = 8, 1.2
_WIDTHS, _TAIL_WIDTH, _TAIL = (8, 16, 32), 4, 0.2
_STEP, _START_SECONDS = 60, 30
"""In seconds. A worker's start, with the end of its predecessor's epoch, keeps its GPU from training for the second."""
_WARM_UP = 4 * 3600


@dataclass
class Simulated:
    record: JobRecord
    arrived: float
    seconds: float
    width: int
    done: float = 0.0
    workers: int = 0
    began: float | None = None
    ended: float | None = None

    @property
    def demand(self) -> int:
        return self.width if self.done < (1 - _TAIL) * self.seconds else _TAIL_WIDTH

    @property
    def alone(self) -> float:
        """How long it would take on an empty cluster."""
        return _START_SECONDS + self.seconds * ((1 - _TAIL) / self.width + _TAIL / _TAIL_WIDTH)

    def advance(self, granted: int, now: float) -> float:
        """Returns the GPU-seconds of training."""
        before, self.workers = self.workers, min(granted, self.demand)
        work = self.workers * _STEP - max(0, self.workers - before) * _START_SECONDS
        work = min(work, self.seconds - self.done)
        self.done += work
        if work and self.began is None:
            self.began = now + _START_SECONDS
        if self.done >= self.seconds - 1e-6:
            self.ended = now + _STEP
        return work


def workload(load: float, seconds: float, seed: int) -> list[Simulated]:
    chance, now, jobs = random.Random(seed), 0.0, []
    mean_seconds = 3600 * _MEDIAN_HOURS * math.exp(_SPREAD**2 / 2)
    job, zero = Job(data="pictures"), datetime(2027, 1, 1, tzinfo=UTC)
    while (now := now + chance.expovariate(load * GPUS / mean_seconds)) < seconds:
        (owner,) = chance.choices(list(RIGHTS), [1 / rank for rank in range(1, len(RIGHTS) + 1)])
        record = JobRecord(id=str(len(jobs)), owner=owner, created=zero + timedelta(seconds=now), job=job, dataset="")
        size = 3600 * chance.lognormvariate(math.log(_MEDIAN_HOURS), _SPREAD)
        jobs.append(Simulated(record, now // _STEP * _STEP, size, chance.choice(_WIDTHS)))
    return jobs


def simulate(jobs: list[Simulated], seconds: int, max_drivers: int) -> dict[str, float]:
    trained, ticks, at_limit = [], [], []
    for now in range(0, seconds, _STEP):
        waiting = [job for job in jobs if job.arrived <= now and job.ended is None]
        began = time.process_time()
        admitted = admit([job.record for job in waiting], RIGHTS, max_drivers)
        claims = [Claim(job.record, _WORKER, job.demand, job.done) for job in waiting if job.record.id in admitted]
        grants = {job_id: grant.workers for job_id, grant in share(NODES, claims, RIGHTS).items()}
        tick = time.process_time() - began
        assert sum(grants.values()) <= GPUS
        work = sum(job.advance(grants.get(job.record.id, 0), now) for job in waiting)
        if now >= _WARM_UP:
            trained.append(work / _STEP / GPUS)
            ticks.append(tick)
            at_limit.append(len(waiting) > max_drivers and sum(job.workers for job in waiting) < GPUS)
    counted = [job for job in jobs if job.arrived >= _WARM_UP]
    waits = [((job.began or seconds) - job.arrived) / 60 for job in counted]  # one that never began waited to the end
    return {
        "max_drivers": max_drivers,
        "jobs": len(counted),
        "offered": sum(job.seconds for job in counted) / GPUS / (seconds - _WARM_UP),
        "training": fmean(trained),
        "idle_for_drivers": fmean(at_limit),
        "median_wait": median(waits),
        "p95_wait": quantiles(waits, n=20)[-1],
        "slowdown": median((job.ended - job.arrived) / job.alone for job in counted if job.ended),
        "unfinished": sum(job.ended is None for job in counted),
        "tick_ms": 1e3 * fmean(ticks),
    }


def main() -> None:
    default = ServerSettings.model_fields["max_drivers"].default
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--load", type=float, default=0.9, help="the work that arrives, as a share of the cluster")
    parser.add_argument("--hours", type=int, default=24, help="the first four are left out of the figures")
    parser.add_argument("--drivers", type=int, nargs="+", default=[default, 64])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    seconds = max(given.hours, 6) * 3600
    rows = [simulate(workload(given.load, seconds, given.seed), seconds, drivers) for drivers in given.drivers]
    for row in rows:
        print(
            "{max_drivers} drivers: {jobs} jobs offer {offered:.0%} of the GPUs' time, and {training:.0%} is spent "
            "training; {unfinished} are unfinished.\n  Minutes to the first epoch: median {median_wait:.1f}, 95th "
            "percentile {p95_wait:.1f}. The median finished job took {slowdown:.1f} times its time alone.\n"
            "  GPUs idle while jobs wait for a driver: {idle_for_drivers:.0%} of the time. "
            "Sharing takes {tick_ms:.0f} ms of each 500 ms tick.".format(**row)
        )
    if given.json:
        print(json.dumps({"rows": rows}))


if __name__ == "__main__":
    main()
