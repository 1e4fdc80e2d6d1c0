"""What a job holds of the cluster, and its workers' seats in that.

Packed trials sit inside one reservation of a whole GPU. Were each to ask Ray for a fraction, Ray would scatter them
over the nodes, and leave no whole GPU for the next job.
"""

from dataclasses import dataclass, field
from typing import Any

import ray
from ray.air.execution.resources.request import AcquiredResources, ResourceRequest
from ray.air.execution.resources.resource_manager import ResourceManager
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from yolotune.engine.embedded import is_embedded
from yolotune.engine.packing import MOST_PER_GPU, Load

_SEAT_GPUS = round(1 / (MOST_PER_GPU + 2), 2)
"""Enough for Ray to show a worker the GPU, with some left while Ray winds up workers that have gone."""


@dataclass(eq=False)
class Reservation:
    gpus: float
    group: PlacementGroup
    awaited: "ray.ObjectRef[Any] | None"
    """None once Ray has granted it."""
    places: int = 1
    seats: list["Seat"] = field(default_factory=list)
    """Those taken, oldest first."""
    is_closing: bool = False
    load: Load | None = None
    was_shared: bool = False

    @property
    def running(self) -> int:
        return sum(seat.ticket is not None for seat in self.seats)

    @property
    def free(self) -> int:
        return 0 if self.is_closing else max(0, self.places - len(self.seats))


@dataclass(eq=False)
class Seat(AcquiredResources):
    reservation: Reservation
    cpus: float
    actor: Any = None
    ticket: str | None = None
    """The segment that it is running."""
    company: int = 1
    """The most workers that the reservation has had since that segment began."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__  # Tune's base class would make all seats equal

    @property
    def is_surplus(self) -> bool:
        return self.reservation.is_closing or self not in self.reservation.seats[: self.reservation.places]

    def annotate_remote_entities(self, entities: list[Any]) -> list[Any]:
        gpus = self.reservation.gpus
        inside = PlacementGroupSchedulingStrategy(self.reservation.group, 0, placement_group_capture_child_tasks=True)
        share = {"num_gpus": _SEAT_GPUS, "num_cpus": 0} if gpus == 1 else {"num_gpus": gpus, "num_cpus": self.cpus}
        # Tune passes our AWS keys on in a runtime environment, for which Ray starts a new process and not an idle one.
        environment = {"runtime_env": None} if is_embedded() else {}
        return [entity.options(scheduling_strategy=inside, **share, **environment) for entity in entities]


class Reservations(ResourceManager):
    """Takes the place of Tune's own resource manager, which makes one placement group for each worker."""

    def __init__(self, gpus: float, cpus: float) -> None:
        self.gpus, self._cpus = gpus, cpus
        self.held: list[Reservation] = []
        self._allowed = self._requests = 0

    @property
    def open(self) -> list[Reservation]:
        return [reservation for reservation in self.held if not reservation.is_closing]

    @property
    def places(self) -> int:
        """How many segments may run at once."""
        return self._allowed + sum(reservation.places - 1 for reservation in self.open)

    def allow(self, count: int, gpus: float) -> None:
        """So many reservations of that size. Others close as their workers leave; those doing least go first."""
        self._allowed, self.gpus = count, gpus
        right = [reservation for reservation in self.held if reservation.gpus == gpus]
        right.sort(key=lambda each: (each.is_closing, -each.running, -len(each.seats)))
        kept = set(right[:count])
        for reservation in self.held:
            reservation.is_closing = reservation not in kept
        self._balance()

    def request_resources(self, resource_request: ResourceRequest) -> None:
        self._requests += 1
        self._balance()

    def cancel_resource_request(self, resource_request: ResourceRequest) -> None:
        self._requests -= 1
        self._balance()

    def has_resources_ready(self, resource_request: ResourceRequest) -> bool:
        return any(reservation.free and not reservation.awaited for reservation in self.held)

    def acquire_resources(self, resource_request: ResourceRequest) -> Seat:
        ready = (reservation for reservation in self.held if reservation.free and not reservation.awaited)
        reservation = min(ready, key=lambda reservation: len(reservation.seats))
        reservation.seats.append(seat := Seat(resource_request, reservation, self._cpus))
        reservation.was_shared |= len(reservation.seats) > 1
        for each in reservation.seats:
            each.company = max(each.company, len(reservation.seats))
        self._requests -= 1
        self._balance()
        return seat

    def free_resources(self, acquired_resource: AcquiredResources) -> None:
        assert isinstance(acquired_resource, Seat)
        if acquired_resource.actor is not None:  # its memory must go even if the reservation stays
            ray.kill(acquired_resource.actor)
        acquired_resource.reservation.seats.remove(acquired_resource)
        self._balance()

    def get_resource_futures(self) -> list["ray.ObjectRef[Any]"]:
        return [reservation.awaited for reservation in self.held if reservation.awaited]

    def update_state(self) -> None:
        awaited = self.get_resource_futures()
        granted = set(ray.wait(awaited, num_returns=len(awaited), timeout=0)[0]) if awaited else set()
        for reservation in self.held:
            if reservation.awaited in granted:
                reservation.awaited = None

    def clear(self) -> None:
        self._requests = 0
        for reservation in list(self.held):
            self._release(reservation)

    def _balance(self) -> None:
        """Keeps an empty reservation for each worker that Tune waits for, as far as the job's share goes."""
        empty = [reservation for reservation in self.held if not reservation.seats]
        wanted = sorted((each for each in empty if not each.is_closing), key=lambda each: each.awaited is not None)
        wanted = wanted[: self._requests]
        for reservation in empty:
            if reservation not in wanted:
                self._release(reservation)
        for _ in range(min(self._requests - len(wanted), self._allowed - len(self.held))):
            group = ray.util.placement_group([{"CPU": self._cpus} | ({"GPU": self.gpus} if self.gpus else {})])
            self.held.append(Reservation(self.gpus, group, group.ready()))

    def _release(self, reservation: Reservation) -> None:
        self.held.remove(reservation)
        ray.util.remove_placement_group(reservation.group)
