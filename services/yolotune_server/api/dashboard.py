"""Ray's dashboard, read-only, behind our sign-in. Ray's token is added here, and never reaches the browser."""

import re
from collections.abc import AsyncIterator
from typing import Annotated

import httpx
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import HTTPBasic, HTTPBasicCredentials

from yolotune_server.api.requests import Bearer, TheService, admit, session_token
from yolotune_server.controller.cluster import RayError
from yolotune_server.service.refusals import ForbiddenError, UnknownTokenError
from yolotune_server.service.views import DASHBOARD

router = APIRouter(include_in_schema=False)

_NAME = r"\w[\w.~-]*"
_READ_ONLY = re.compile(
    rf"|favicon\.ico|static(/{_NAME})+|timezone|usage_stats_enabled|cluster_id|events|nodes(/\w+)?|logical/actors(/\w+)?"
    rf"|api/(version|cluster_status|grafana_health|prometheus_health|jobs/({_NAME}(/logs)?)?|data/datasets/\w+)"
    r"|api/v0/(actors|tasks|objects)(/summarize|/timeline)?|api/v0/logs(/file|/stream)?"
    r"|api/v0/(jobs|nodes|workers|placement_groups|cluster_events|cluster_metadata|platform_events)"
    r"|api/(serve/applications/|profiling_enabled|v0/runtime_env_redaction)"
)
"""Listed one by one, because some of Ray's GET routes attach a profiler to a process."""
_PASSED_BACK = ("content-type", "cache-control")
_basic = HTTPBasic(auto_error=False)


def _viewer(
    request: Request,
    service: TheService,
    bearer: Bearer,
    basic: Annotated[HTTPBasicCredentials | None, Depends(_basic)],
) -> None:
    """A browser that has not signed in asks for a password, which is the token. No other route accepts that."""
    try:
        token = bearer.credentials if bearer else basic.password if basic else session_token(request)
        caller = admit(request, service, token)
    except UnknownTokenError:
        challenge = {"WWW-Authenticate": 'Basic realm="yolotune: your token is the password"'}
        raise HTTPException(401, "Sign in with any name, and your token as the password.", challenge) from None
    if not caller.sees_dashboard:
        raise ForbiddenError("Ray's dashboard shows everyone's jobs. Ask the administrator to allow it for you.")


@router.get(DASHBOARD + "{path:path}", dependencies=[Depends(_viewer)])
async def read_dashboard(request: Request, path: str) -> Response:
    if path == "api/authentication_mode":  # or the page would ask for Ray's token
        return JSONResponse({"authentication_mode": "disabled"})
    if not _READ_ONLY.fullmatch(path):
        raise ForbiddenError("This part of Ray's dashboard is not offered through yolotune.")
    endpoint = request.app.state.cluster.endpoint
    client: httpx.AsyncClient = request.app.state.dashboard_client
    query = httpx.QueryParams(request.url.query)
    try:
        asked = client.build_request("GET", f"{endpoint.url}/{path}", params=query, headers=endpoint.headers)
        answer = await client.send(asked, stream=True)
    except httpx.TransportError as error:
        raise RayError(f"Ray's dashboard does not answer ({type(error).__name__}).") from None

    async def body() -> AsyncIterator[bytes]:
        try:
            async for chunk in answer.aiter_bytes():
                yield chunk
        finally:
            await answer.aclose()

    headers = {name: answer.headers[name] for name in _PASSED_BACK if name in answer.headers}
    return StreamingResponse(body(), answer.status_code, headers)
