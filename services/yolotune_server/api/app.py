"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

import httpx
from fastapi import FastAPI

from yolotune.domain.views import ProblemDocument
from yolotune_server.api import dashboard, jobs, monitoring, uploads, users
from yolotune_server.api.problems import answer_with_problems
from yolotune_server.api.requests import new_router
from yolotune_server.controller.cluster import Cluster
from yolotune_server.service.whole import Service
from yolotune_server.web.routes import ROUTERS


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    timeout = httpx.Timeout(5, read=None)  # a log is followed for as long as it is watched
    async with httpx.AsyncClient(timeout=timeout, trust_env=False) as app.state.dashboard_client:
        yield


def create_app(service: Service, cluster: Cluster) -> FastAPI:
    app = FastAPI(
        title="yolotune",
        summary="Tuning jobs on a shared Ray cluster.",
        version=version("yolotune"),
        openapi_url=None,  # FastAPI's own route needs no token, and its pages load scripts from elsewhere
        generate_unique_id_function=lambda route: route.name,
        lifespan=_lifespan,
    )
    app.state.service, app.state.cluster, app.state.metrics = service, cluster, monitoring.new_metrics(service)
    described = new_router("monitoring")

    @described.get("/openapi.json", include_in_schema=False)
    @cache
    def openapi() -> dict[str, Any]:
        schema = app.openapi()
        problem = ProblemDocument.model_json_schema(ref_template="#/components/schemas/{model}")
        schema["components"]["schemas"] |= problem.pop("$defs") | {"ProblemDocument": problem}
        return schema

    for router in (jobs.router, uploads.router, users.router, monitoring.router, monitoring.probes, dashboard.router):
        app.include_router(router)
    for router in (described, *ROUTERS):
        app.include_router(router)
    answer_with_problems(app)
    app.add_middleware(monitoring.RecordRequests, registry=app.state.metrics)
    return app
