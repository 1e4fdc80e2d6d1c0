"""Signing in. The cookie holds the token itself, so any replica knows it, and revoking the token ends the session."""

from urllib.parse import quote

from fastapi import Request, Response

from yolotune_server.api.requests import SESSION, TheService
from yolotune_server.service.refusals import UnknownTokenError
from yolotune_server.web.pages import Form, go_to, local_path, new_router, page

router = new_router()


@router.get("/sign-in")
def sign_in_page(next: str = "/") -> Response:
    return page("sign_in.html", form={"next": local_path(next)}, errors={})


@router.post("/sign-in")
def sign_in(request: Request, service: TheService, form: Form) -> Response:
    token, onward = form.get("token", ""), local_path(form.get("next", "/"))
    try:
        service.users.sign_in(token)
    except UnknownTokenError as error:
        return page("sign_in.html", form={"next": onward}, errors={"token": [str(error)]})
    response = go_to(onward)
    # The browser's own word, since a proxy may have ended TLS before us.
    is_https = request.headers.get("origin", "").startswith("https:") or request.url.scheme == "https"
    response.set_cookie(SESSION, quote(token, safe=""), httponly=True, samesite="lax", secure=is_https)
    return response


@router.post("/sign-out")
def sign_out() -> Response:
    response = go_to("/sign-in")
    response.delete_cookie(SESSION, httponly=True)
    return response
