"""The Tune trial that runs one segment. Workers import this, so it imports nothing of the driver's."""

import threading
from concurrent.futures import Future, wait
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray._private.state import state

from yolotune.engine.context import Context
from yolotune.engine.gpu_meter import GpuMeter
from yolotune.engine.mailbox import Report
from yolotune.engine.orders import Order, Reply
from yolotune.engine.scratch import claim_scratch
from yolotune.engine.worker import Worker

_UPLOAD_SECONDS = 0.25
"""A checkpoint that takes longer to store is stored behind the next segment."""
_HEARTBEAT_SECONDS = 5.0


class Segment(tune.Trainable):
    def setup(self, config: dict[str, Any], context: Context | None = None, mailbox: Any = None) -> None:
        assert context
        self._worker = Worker(context, claim_scratch())
        self._mailbox = mailbox
        self._node = ray.get_runtime_context().get_node_id()
        self._meter = GpuMeter() if context.placement.gpus == 1 else None
        self._follower: threading.Thread | None = None
        # With one trial at a time a search repeats exactly, if each decision waits for the result before it.
        self._upload_seconds = _UPLOAD_SECONDS if context.placement.workers > 1 else None

    def step(self) -> dict[str, Any]:
        order, meter = Order.model_validate_json(self.config["order"]), self._meter
        last = Report(order.start, None, self._node, _memory_kills())

        def report(epoch: int, best: float | None) -> bool:
            nonlocal last
            if meter and epoch > order.start:
                meter.epoch_ended()
            last = replace(last, epoch=epoch, best=best, load=meter.load if meter else None)
            return self._send(order, last) and not self._is_draining()

        with meter.running() if meter else nullcontext():
            reply = self._worker.run(order, report)
        if not (is_stored := bool(wait([reply], self._upload_seconds).done)):
            self._follower = threading.Thread(target=self._follow, args=[order, last, reply], daemon=True)
            self._follower.start()
        text = reply.result().model_dump_json() if is_stored else None
        return {"reply": text, "draining": self._is_draining(), "done": True}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def cleanup(self) -> None:
        if self._follower:
            self._follower.join()

    def _follow(self, order: Order, last: Report, reply: Future[Reply]) -> None:
        """Tune no longer watches this segment, so the driver takes silence for the worker's death."""
        while not reply.done():
            self._send(order, last)
            wait([reply], _HEARTBEAT_SECONDS)
        self._send(order, replace(last, reply=reply.result().model_dump_json()))

    def _send(self, order: Order, report: Report) -> bool:
        return bool(ray.get(self._mailbox.report.remote(order.ticket, report)))

    def _is_draining(self) -> bool:
        """Whether this node has been told to end: on SIGTERM, `ray start --block` waits for its workers to leave."""
        return self._node in state.get_draining_nodes()


def _memory_kills() -> int:
    with suppress(OSError):  # only Linux says
        return int(dict(map(str.split, Path("/proc/vmstat").read_text().splitlines())).get("oom_kill", 0))
    return 0
