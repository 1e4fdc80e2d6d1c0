"""What all pages share: who is signed in, the guard against other sites, the headers, and errors as pages."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import ChoiceLoader, PackageLoader

from yolotune.domain.duration import duration
from yolotune.domain.errors import InputError
from yolotune.domain.views import ProblemDocument
from yolotune.report.html import TEMPLATES, security_policy
from yolotune.store.protocol import MissingObjectError, StoreError
from yolotune_server.api.problems import answer
from yolotune_server.api.requests import BoundedRequest, TheService, admit, session_token
from yolotune_server.service.caller import Caller
from yolotune_server.service.refusals import ForbiddenError, UnknownTokenError

_SELF = "'self'"
_HEADERS = {
    "Content-Security-Policy": (
        f"{security_policy(_SELF, _SELF)}; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_TEMPLATES = TEMPLATES.overlay(loader=ChoiceLoader([PackageLoader(__package__), PackageLoader("yolotune.report")]))
_TEMPLATES.filters = TEMPLATES.filters | {"duration": duration}


def page(template: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render({"caller": None} | values), status)


def go_to(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)


def _visitor(request: Request, service: TheService) -> Caller:
    return admit(request, service, session_token(request))


async def _form(request: Request) -> dict[str, str]:
    body = await BoundedRequest(request.scope, request.receive).body()
    return {name: value.strip() for name, value in parse_qsl(body.decode(errors="replace"))}


Visitor = Annotated[Caller, Depends(_visitor)]
Form = Annotated[dict[str, str], Depends(_form)]


def _check_origin(request: Request) -> None:
    """Browsers set these headers themselves, and no page can. Over plain HTTP they send only the second."""
    if site := request.headers.get("sec-fetch-site"):
        is_ours = site == "same-origin"
    else:
        is_ours = request.headers.get("origin", "").partition("://")[2] == request.headers.get("host")
    if not is_ours:
        raise ForbiddenError("This form was not sent from one of yolotune's own pages. Open it here, and try again.")


def local_path(text: str) -> str:
    """Where to go after signing in, which is never another site."""
    is_local = text.startswith("/") and text.isprintable() and "\\" not in text and not text.startswith("//")
    return text if is_local and not urlsplit(text).netloc else "/"


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_page(request: Request) -> Response:
            try:
                if request.method != "GET":
                    _check_origin(request)
                response = await handle(request)
            except UnknownTokenError:
                here = f"{request.url.path}?{request.url.query}".removesuffix("?")
                back = request.method == "GET" and here != "/"
                response = go_to("/sign-in" + (f"?{urlencode({'next': here})}" if back else ""))
            except (InputError, RequestValidationError, StoreError, MissingObjectError) as error:
                problem = ProblemDocument.model_validate_json(bytes((await answer(request, error)).body))
                caller = getattr(request.state, "caller", None)
                response = page("problem.html", problem.status, problem=problem, caller=caller)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return handle_page


def new_router() -> APIRouter:
    return APIRouter(route_class=_PageRoute, include_in_schema=False)
