"""Who gets how much of the cluster: weighted max-min fairness between users, then between each user's jobs."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from yolotune.domain.plan import Placement
from yolotune.domain.views import Rights
from yolotune_server.records.tables import JobRecord

TURN_SECONDS = 600
"""Jobs with equal claims on a last worker take turns this long, since each handover costs a checkpoint and a start."""
_SLACK = 1e-6  # three thirds of a GPU must fit in one


class Room(NamedTuple):
    """What a node has left."""

    gpus: float
    cpus: float

    def fits(self, placement: Placement) -> bool:
        return placement.gpus <= self.gpus + _SLACK and placement.cpus <= self.cpus + _SLACK


def total(nodes: Counter[Room]) -> Room:
    return Room(sum(node.gpus * n for node, n in nodes.items()), sum(node.cpus * n for node, n in nodes.items()))


@dataclass(frozen=True)
class Claim:
    record: JobRecord
    placement: Placement
    demand: int
    worker_seconds: float

    @property
    def most(self) -> float:
        return self.record.job.resources.max_parallel or math.inf

    @property
    def turn(self) -> tuple[float, float]:
        """The job that has had least goes first, and of those the newest: a small job never waits for a huge one."""
        return self.worker_seconds // TURN_SECONDS, -self.record.created.timestamp()


@dataclass(frozen=True)
class Grant:
    workers: int
    waiting: str | None = None


def admit(records: Iterable[JobRecord], rights: Mapping[str, Rights], drivers: int) -> set[str]:
    """The jobs that get a driver: each user's most urgent one, then each user's next, and so on."""
    ahead: Counter[str] = Counter()
    ranked = []
    for record in sorted(records, key=lambda record: (-record.priority, record.created)):
        ranked.append((ahead[record.owner] / rights[record.owner].weight, record.created, record.id))
        ahead[record.owner] += 1
    return {job_id for *_, job_id in sorted(ranked)[:drivers]}


def share(nodes: Counter[Room], claims: Sequence[Claim], rights: Mapping[str, Rights]) -> dict[str, Grant]:
    """Meets demand first. What is left is dealt out too, so that a job whose demand grows need not wait for us."""
    deal = _Deal(nodes, rights)
    deal.fill({claim.record.id: min(max(claim.demand, 1), claim.most) for claim in claims}, claims)
    deal.fill({claim.record.id: claim.most for claim in claims}, claims)
    return {claim.record.id: deal.grant(claim) for claim in claims}


class _Deal:
    """Hands out one worker at a time, each to whoever has least."""

    def __init__(self, nodes: Counter[Room], rights: Mapping[str, Rights]) -> None:
        self._nodes, self._rights = nodes, rights
        self._left = nodes.copy()
        self._whole = total(nodes)
        self._workers: Counter[str] = Counter()
        self._job_share: defaultdict[str, float] = defaultdict(float)
        self._user_share: defaultdict[str, float] = defaultdict(float)
        self._user_gpus: defaultdict[str, float] = defaultdict(float)

    def fill(self, ceilings: Mapping[str, float], claims: Sequence[Claim]) -> None:
        hungry = list(claims)
        while hungry:
            owner = min(hungry, key=lambda claim: (round(self._user_share[claim.record.owner], 9), claim.turn))
            claim = min(
                (claim for claim in hungry if claim.record.owner == owner.record.owner),
                key=lambda claim: (-claim.record.priority, round(self._job_share[claim.record.id], 9), claim.turn),
            )
            if self._workers[claim.record.id] >= ceilings[claim.record.id] or not self._place(claim):
                hungry = [other for other in hungry if other is not claim]

    def grant(self, claim: Claim) -> Grant:
        record, placement = claim.record, claim.placement
        if workers := self._workers[record.id]:
            return Grant(workers)
        if self._is_at_limit(claim):
            limit = self._rights[record.owner].max_gpus
            return Grant(0, f"Another worker would take {record.owner} past the limit of {limit:g} GPUs at once.")
        if not any(node.fits(placement) for node in self._nodes):
            return Grant(0, f"No node has the {placement.gpus:g} GPUs and {placement.cpus:g} CPUs that a trial needs.")
        kind = "GPUs" if placement.gpus else "CPUs"
        return Grant(0, f"The cluster's {kind} are taken by jobs that have a higher priority, or whose turn it is.")

    def _place(self, claim: Claim) -> bool:
        record, placement = claim.record, claim.placement
        room = min((room for room in self._left if room.fits(placement)), default=None)  # leaves large gaps whole
        if room is None or self._is_at_limit(claim):
            return False
        self._left -= Counter([room])
        self._left[Room(room.gpus - placement.gpus, room.cpus - placement.cpus)] += 1
        part = placement.gpus / self._whole.gpus if placement.gpus else placement.cpus / self._whole.cpus
        self._workers[record.id] += 1
        self._job_share[record.id] += part
        self._user_share[record.owner] += part / self._rights[record.owner].weight
        self._user_gpus[record.owner] += placement.gpus
        return True

    def _is_at_limit(self, claim: Claim) -> bool:
        limit = self._rights[claim.record.owner].max_gpus
        held = self._user_gpus[claim.record.owner] + claim.placement.gpus
        return held > (math.inf if limit is None else limit) + _SLACK
