"""What each open job is to do now, and why it waits if it does."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from yolotune.domain.launch import Control
from yolotune.domain.status import Status
from yolotune_server.controller.shares import Claim, Room, admit, share
from yolotune_server.records import usage
from yolotune_server.records.bulletin import Bulletin
from yolotune_server.records.tables import JobRecord, Tables

_STOP = Control(workers=0, stop=True)
_STALLED = "waiting for a worker"


@dataclass(frozen=True)
class Order:
    control: Control | None
    """None leaves the job as it is. A job with no driver gets one, unless this says to stop."""
    waiting: str | None = None


def schedule(
    tables: Tables,
    statuses: Mapping[str, Status | None],
    nodes: Counter[Room],
    bulletin: Bulletin,
    max_drivers: int,
    ray_error: str | None = None,
) -> dict[str, Order]:
    orders, runnable = _hold_back(tables, bulletin)
    if ray_error:  # drivers may well be running, and keep their shares
        return orders | {job.id: Order(None, None if job.has_driver else ray_error) for job in runnable}
    rights = {name: user.rights for name, user in tables.users.items()}
    admitted = admit(runnable, rights, max_drivers)
    known = {
        job.id: status
        for job in runnable
        if job.id in admitted and (status := statuses.get(job.id)) and status.attempt == job.attempt
    }
    claims = [
        Claim(tables.jobs[job_id], status.placement, status.demand, _worker_seconds(status))
        for job_id, status in known.items()
        if status.placement and status.state == "running"
    ]
    grants = share(_within_reach(known) or nodes, claims, rights)
    for job in runnable:
        if job.id not in admitted:
            orders[job.id] = Order(_STOP, f"The service runs {max_drivers} jobs at once, and others come first.")
        elif grant := grants.get(job.id):
            status = known[job.id]
            is_training = bool(status.progress and status.progress.running)
            stalled = "Ray has yet to provide a worker." if status.activity == _STALLED else None
            control = Control(workers=grant.workers, max_gpus=rights[job.owner].max_gpus)
            orders[job.id] = Order(control, None if is_training else grant.waiting or stalled)
        else:  # its driver has yet to say what a worker needs
            orders[job.id] = Order(Control(workers=0))
    return orders


def _hold_back(tables: Tables, bulletin: Bulletin) -> tuple[dict[str, Order], list[JobRecord]]:
    """Orders for the jobs that may not run whatever is free, and the other jobs."""
    owners = {job.owner for job in tables.open_jobs}
    past_quota = {name: usage.past_gpu_quota(tables.users[name], tables, bulletin) for name in owners}
    orders, runnable = {}, []
    for job in tables.open_jobs:
        if job.wish != "run":
            orders[job.id] = Order(_STOP)
        elif job.uncopied:
            orders[job.id] = Order(_STOP, "Its dataset is being copied from S3 and checked.")
        elif reason := past_quota[job.owner]:
            orders[job.id] = Order(_STOP, reason)
        else:
            runnable.append(job)
    return orders, runnable


def _within_reach(statuses: Mapping[str, Status]) -> Counter[Room]:
    """Nodes that the autoscaler may add are shared too, for it adds them only when a job asks Ray for workers."""
    nodes: Counter[Room] = Counter()
    for group in next((status.reach for status in reversed(list(statuses.values())) if status.reach), []):
        nodes[Room(group.gpus, group.cpus)] += group.count
    return nodes


def _worker_seconds(status: Status) -> float:
    return status.progress.worker_seconds if status.progress else 0.0
