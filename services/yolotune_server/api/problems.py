"""Every error as an RFC 9457 problem document."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, cast

import structlog
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from yolotune.domain.errors import InputError, explain
from yolotune.domain.views import FieldError, ProblemDocument
from yolotune.store.protocol import MissingObjectError, StoreError
from yolotune_server.controller.cluster import RayError
from yolotune_server.service import refusals
from yolotune_server.service.inspection import BadDatasetError

log = structlog.get_logger(__name__)

MEDIA_TYPE = "application/problem+json"
_SCHEMA = {"content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"description": "The request is refused. `errors` names the fields at fault.", **_SCHEMA},
    503: {"description": "The store or Ray is unavailable. Try again.", **_SCHEMA},
}
_STATUSES: dict[type[Exception], HTTPStatus] = {
    refusals.UnknownTokenError: HTTPStatus.UNAUTHORIZED,
    refusals.ForbiddenError: HTTPStatus.FORBIDDEN,
    refusals.NotFoundError: HTTPStatus.NOT_FOUND,
    refusals.ConflictError: HTTPStatus.CONFLICT,
    refusals.TooLargeError: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
}
NAMES_FIELD = re.compile(r"^([\w.-]+)(?:: | (?=is not a setting))(.*)$", re.MULTILINE)


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None, **extra: Any) -> JSONResponse:
    detail = detail.encode(errors="replace").decode()
    errors = [FieldError(field=field, message=message) for field, message in NAMES_FIELD.findall(detail)]
    document = ProblemDocument(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=errors)
    return JSONResponse(document.model_dump() | extra, status, headers, MEDIA_TYPE)


def answer_with_problems(app: FastAPI) -> None:
    kinds = (InputError, RequestValidationError, HTTPException, StoreError, RayError, MissingObjectError)
    for kind in (*kinds, ClientDisconnect, Exception):
        app.add_exception_handler(kind, answer)


async def answer(request: Request, error: Exception) -> JSONResponse:
    match error:
        case BadDatasetError():
            return problem(422, str(error), check=error.check.model_dump(mode="json"))
        case refusals.TooManyRequestsError():
            return problem(429, str(error), {"Retry-After": str(error.seconds)})
        case InputError():
            status = _STATUSES.get(type(error), HTTPStatus.UNPROCESSABLE_ENTITY)
            return problem(status, str(error), {"WWW-Authenticate": "Bearer"} if status == 401 else None)
        case RequestValidationError():
            lines = str(explain(cast(ValidationError, error)))  # both have the same `errors()`
            lines = lines.replace(".[key]: ", ": ")  # how pydantic places a fault in a dictionary's key
            return problem(422, re.sub(r"^(body|query|path|header)\.|^body: (?=\S+ is not a s)", "", lines, flags=re.M))
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case ClientDisconnect():
            return problem(400, "The request ended before its body did.")
        case MissingObjectError():
            return problem(404, "It was deleted during this request.")
        case StoreError() | RayError():
            log.warning("unavailable", error=str(error))
            what = "Its store" if isinstance(error, StoreError) else "Ray"
            return problem(503, f"The service cannot answer now. {what} is unavailable.", {"Retry-After": "5"})
    return problem(500, "The service failed. Its log has the cause.")  # Starlette raises it again, for uvicorn to log
