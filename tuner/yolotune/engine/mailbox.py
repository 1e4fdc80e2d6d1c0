"""How running segments and their driver hear from one another between epochs."""

import time
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from yolotune.engine.packing import Load


@dataclass(frozen=True)
class Report:
    epoch: int
    best: float | None
    """The best objective in this segment."""
    node: str
    memory_kills: int
    """How many processes the node's kernel has killed for lack of memory since it started."""
    load: Load | None = None
    reply: str | None = None
    """Of a segment whose checkpoint was stored while its worker went on to another."""
    silence: float = 0.0
    """Its age in seconds, by the mailbox's clock, which runs on while the driver waits for the store."""


class Mailbox:
    def __init__(self) -> None:
        self._reports: dict[str, tuple[Report, float]] = {}
        self._yielding: set[str] = set()

    def report(self, ticket: str, report: Report) -> bool:
        """From a worker. The answer is whether to go on."""
        self._reports[ticket] = report, time.monotonic()
        return ticket not in self._yielding

    def exchange(self, live: list[str], yielding: set[str]) -> dict[str, Report]:
        """From the driver. Segments that no worker has begun are missing from the answer."""
        self._yielding, now = yielding, time.monotonic()
        self._reports = {ticket: self._reports[ticket] for ticket in live if ticket in self._reports}
        return {ticket: replace(report, silence=now - heard) for ticket, (report, heard) in self._reports.items()}


def start_mailbox() -> Any:
    """On the driver's node, so that losing a worker node cannot take it down. One that dies starts again, empty."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {"num_cpus": 0, "scheduling_strategy": here, "max_restarts": -1, "max_task_retries": -1}
    return ray.remote(Mailbox).options(**options).remote()
