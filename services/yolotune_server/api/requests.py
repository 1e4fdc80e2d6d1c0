"""What every route needs of a request: the service, the caller, a page's bounds, and a body that is safe to parse."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, cast
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic_core import from_json

from yolotune.domain.errors import InputError
from yolotune.domain.plain import plain_settings
from yolotune_server.api.problems import RESPONSES
from yolotune_server.service.caller import Caller
from yolotune_server.service.paging import Window
from yolotune_server.service.refusals import TooLargeError, UnknownTokenError
from yolotune_server.service.whole import Service

SESSION = "yolotune_session"
_MAX_JSON_BYTES = 100_000
_bearer = HTTPBearer(auto_error=False, description="A token from the administrator.")


async def _service(request: Request) -> Service:
    return cast(Service, request.app.state.service)


TheService = Annotated[Service, Depends(_service)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


def session_token(request: Request) -> str:
    """Of a browser that has signed in to the pages. The REST routes never accept it."""
    return unquote(request.cookies.get(SESSION, ""))


def admit(request: Request, service: Service, token: str) -> Caller:
    """Once for each request."""
    request.state.caller = caller = service.users.sign_in(token)
    request.state.user = caller.name
    service.rate.count(caller.name)
    return caller


def signed_in(request: Request, service: TheService, bearer: Bearer) -> Caller:
    if bearer is None:
        raise UnknownTokenError("Send a token, in the header Authorization: Bearer TOKEN.")
    return admit(request, service, bearer.credentials)


async def _window(
    limit: Annotated[int, Query(ge=1, le=1000, description="The most items on the page.")] = 100,
    after: Annotated[str | None, Query(max_length=300, description="The `next` of the page before.")] = None,
) -> Window:
    return Window(limit, after)


TheCaller = Annotated[Caller, Depends(signed_in)]
Paged = Annotated[Window, Depends(_window)]


class BoundedRequest(Request):
    """FastAPI reads a body of any size before it checks the token, and Python's JSON takes NaN and lone surrogates."""

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            body = bytearray()
            async for chunk in self.stream():
                body += chunk
                if len(body) > _MAX_JSON_BYTES:
                    raise TooLargeError(f"body: it is larger than the limit of {_MAX_JSON_BYTES:,} bytes.")
            self._body = bytes(body)
        return self._body

    async def json(self) -> Any:
        try:
            return from_json(await self.body(), allow_inf_nan=False)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"body: it is not valid JSON: {error}.") from None


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_json(request: Request) -> Response:
            request = BoundedRequest(request.scope, request.receive)
            try:
                if isinstance(body := await request.json(), dict):  # here, because FastAPI would replace our errors
                    plain_settings(body)
                if "json" not in request.headers.get("content-type", ""):
                    raise InputError("Content-Type: the body is JSON, so send application/json.")
            except InputError:  # a missing token is the first thing to be told
                await run_in_threadpool(signed_in, request, await _service(request), await _bearer(request))
                raise
            return await handle(request)

        return handle_json if self.body_field else handle


def new_router(tag: str) -> APIRouter:
    """Its routes all need a token."""
    return APIRouter(tags=[tag], route_class=_Route, responses=RESPONSES, dependencies=[Depends(signed_in)])
