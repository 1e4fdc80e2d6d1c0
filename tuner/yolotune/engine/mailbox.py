"""How running segments and their driver hear from one another between epochs."""

from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

Position = tuple[int, float | None]
"""The epoch that a trial has reached, and the best objective in this segment."""


class Mailbox:
    def __init__(self) -> None:
        self._positions: dict[str, Position] = {}
        self._yielding: set[str] = set()

    def report(self, ticket: str, position: Position) -> bool:
        """From a worker. The answer is whether to go on."""
        self._positions[ticket] = position
        return ticket not in self._yielding

    def exchange(self, live: list[str], yielding: set[str]) -> dict[str, Position]:
        """From the driver. Segments that no worker has begun are missing from the answer."""
        self._yielding = yielding
        self._positions = {ticket: self._positions[ticket] for ticket in live if ticket in self._positions}
        return self._positions


def start_mailbox() -> Any:
    """On the driver's node, so that losing a worker node cannot take it down."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return ray.remote(Mailbox).options(num_cpus=0, scheduling_strategy=here).remote()
