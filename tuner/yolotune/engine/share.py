"""Turns a job's share of the cluster into places for its segments."""

from collections.abc import Callable, Container
from dataclasses import replace

from yolotune.domain.history import History
from yolotune.domain.launch import Control
from yolotune.domain.plan import Nodes, Placement
from yolotune.domain.trial import BASELINE, CONFIRM
from yolotune.engine.hardware import capacity
from yolotune.engine.packing import Load, Room, most_at_once, trials_per_gpu
from yolotune.engine.reservations import Reservations, Seat
from yolotune.engine.session import log


class Share:
    def __init__(self, history: History, nodes: Callable[[], list[Nodes]], max_parallel: int | None) -> None:
        assert history.placement and history.plan
        self._asked, self._nodes, self._max_parallel = history.placement, nodes, max_parallel
        self.placement: Placement = self._asked
        """With as many workers as the cluster could hold now: nodes come and go during a job."""
        self.reservations = Reservations(self._asked.gpus, self._asked.cpus)
        self.room = Room()
        trials = sum(r.trials for r in history.plan.rows if r.start == 0 and r.stage not in (BASELINE, CONFIRM))
        self._at_once = most_at_once(trials, max_parallel)
        self._most_memory = self._told = 0

    def follow(self, control: Control, may_pack: bool, unfinished: Container[int], now: float) -> None:
        self.room.settle(unfinished, now)
        gpus, cpus = max(self._asked.gpus, self.room.share), self._asked.cpus
        workers = capacity(self._nodes(), gpus, cpus)
        self.placement = Placement(gpus=gpus, cpus=cpus, workers=min(workers, self._max_parallel or workers))
        bounds = [self.placement.workers, 0 if control.stop else control.workers]
        if gpus and control.max_gpus is not None:  # `control.workers` may have been counted for smaller workers
            bounds.append(int(control.max_gpus / gpus + 1e-9))
        self.reservations.allow(min(bound for bound in bounds if bound is not None), gpus)
        if may_pack:
            self._pack()

    def hear(self, seat: Seat, load: Load) -> None:
        if not seat.reservation.was_shared:
            seat.reservation.load, self._most_memory = load, max(self._most_memory, load.memory)

    def _pack(self) -> None:
        held = self.reservations.open
        most = min(self._at_once // max(len(held), 1), 1 / self.room.share if self.room.share else self._at_once)
        for reservation in held:
            if load := reservation.load:
                fitting = trials_per_gpu(replace(load, memory=self._most_memory), self.placement.cpus)
                reservation.places = max(1, int(min(fitting, most)))
                if reservation.places > max(self._told, 1):
                    self._told = reservation.places
                    log.info(
                        "One trial keeps its GPU %d%% busy and needs %.1f of its %.0f GB, so %d will share it.",
                        *(100 * load.busy, self._most_memory / 1e9, load.gpu_memory / 1e9, reservation.places),
                    )
