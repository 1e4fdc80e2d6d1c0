"""Probes, Prometheus metrics and the request log."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import get_args

import anyio
import structlog
from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from yolotune.domain.views import JobState
from yolotune.store.protocol import StoreError
from yolotune_server.api.problems import RESPONSES, problem
from yolotune_server.api.requests import TheService, new_router
from yolotune_server.controller.cluster import RayError
from yolotune_server.records import usage
from yolotune_server.service.views import state_of
from yolotune_server.service.whole import Service

log = structlog.get_logger(__name__)

probes = APIRouter(tags=["monitoring"])
router = new_router("monitoring")

_PROBE_SECONDS = 4
_QUIET = ("/healthz", "/readyz", "/metrics")


@probes.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@probes.get("/readyz", response_model=dict[str, str], responses={503: RESPONSES[503]})
async def readyz(request: Request, service: TheService) -> dict[str, str] | Response:
    """The store and Ray both answer, now."""
    checks: dict[str, Callable[[], object]] = {"store": service.registry.tables, "ray": request.app.state.cluster.nodes}
    found = dict.fromkeys(checks, "it does not answer.")

    async def check(name: str) -> None:
        try:
            await anyio.to_thread.run_sync(checks[name], abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))
            found[name] = "ok"
        except (StoreError, RayError) as error:  # anyone may ask, so the details are for the log
            log.warning("not ready", part=name, error=str(error))

    with anyio.move_on_after(_PROBE_SECONDS):
        async with anyio.create_task_group() as group:
            for name in checks:
                group.start_soon(check, name)
    if failed := [f"{name}: {why}" for name, why in found.items() if why != "ok"]:
        return problem(503, "\n".join(failed))
    return found


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """For Prometheus, with any user's token. No metric names a user or a job."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)


class _ServiceMetrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        tables, bulletin = self._service.registry.tables(), self._service.board.latest
        cluster, users, now = self._service.cluster(tables), tables.users.values(), datetime.now(UTC)
        states = Counter(state_of(record, bulletin) for record in tables.jobs.values())
        jobs = GaugeMetricFamily("yolotune_jobs", "Jobs by state.", labels=["state"])
        for state in get_args(JobState):
            jobs.add_metric([state], states[state])
        yield jobs
        silence = (now - bulletin.written).total_seconds() if bulletin.written else float("inf")
        for name, text, value in (
            ("ray_up", "Whether the controller reaches Ray.", bulletin.written is not None and not cluster.error),
            ("controller_silence_seconds", "Since the controller's last heartbeat.", silence),
            ("nodes", "Ray nodes that are alive.", cluster.nodes),
            ("gpus", "GPUs on those nodes.", cluster.gpus),
            ("gpus_in_use", "GPUs that jobs hold or have asked Ray for.", cluster.gpus_in_use),
            ("cpus", "CPUs on those nodes.", cluster.cpus),
            ("cpus_in_use", "CPUs that jobs hold or have asked Ray for.", cluster.cpus_in_use),
            ("gpu_hours", "Used by all jobs so far.", sum(usage.gpu_hours(user, tables, bulletin) for user in users)),
            ("stored_bytes", "Of datasets, models and jobs.", sum(usage.stored_bytes(user, tables) for user in users)),
        ):
            yield GaugeMetricFamily(f"yolotune_{name}", text, float(value))


def new_metrics(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_ServiceMetrics(service))
    ProcessCollector(registry=registry)
    return registry


class RecordRequests:
    """Times and logs each request up to the start of its answer. Headers and queries are never logged."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        labels = ["method", "route", "status"]
        self._seconds = Histogram("yolotune_request_seconds", "Until the answer starts.", labels, registry=registry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        def record(status: int) -> None:
            seconds, route = time.perf_counter() - started, getattr(scope.get("route"), "path", None)
            known = route and status != 405  # anyone can make up paths and methods, and each label costs memory
            self._seconds.labels(*((scope["method"], route) if known else ("", "")), status).observe(seconds)
            if route not in _QUIET:
                user, ms = scope.get("state", {}).get("user"), round(seconds * 1000, 1)
                log.info("request", method=scope["method"], path=scope["path"][:200], status=status, user=user, ms=ms)

        async def send_and_record(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", []), (b"x-content-type-options", b"nosniff")]
                record(message["status"])
            await send(message)

        try:
            await self._app(scope, receive, send_and_record)
        except Exception:
            record(500)
            raise
