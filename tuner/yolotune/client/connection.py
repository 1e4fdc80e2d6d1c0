"""HTTP to the service: the token, retries, problem documents and pages."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from yolotune.domain.errors import InputError, JobError
from yolotune.domain.views import Page, ProblemDocument
from yolotune.settings import Settings

T = TypeVar("T")

DEFAULT_URL = "http://127.0.0.1:8000"
_UNAVAILABLE = (429, 502, 503, 504)
_FIRST_CONTACT_SECONDS = 2.0
"""A service that has never answered is more likely a wrong address than one that is restarting."""


class AbsentError(InputError):
    """The service has no such thing, for this user."""


class _UnavailableError(Exception):
    pass


def path_of(*parts: str) -> str:
    if bad := [part for part in parts if part in ("", ".", "..") or "/" in part]:
        raise InputError(f"{bad[0]!r} is not an id or a name.")
    return "/v1/" + "/".join(quote(part, safe="") for part in parts)


class Connection:
    def __init__(self, url: str | None, token: str | None, patience: float) -> None:
        settings = Settings()
        url = (url or settings.url or DEFAULT_URL).strip().rstrip("/")
        self.url = url if "://" in url else f"http://{url}"
        token = (token or (settings.token.get_secret_value() if settings.token else "")).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise InputError("YOLOTUNE_TOKEN: set it to the token that the service's administrator gave you.")
        try:
            self._http = httpx.Client(
                base_url=self.url, headers={"Authorization": f"Bearer {token}"}, timeout=httpx.Timeout(120, connect=10)
            )
        except httpx.InvalidURL as error:
            raise InputError(f"YOLOTUNE_URL: {error}. Write it as in {DEFAULT_URL}.") from None
        self._patience, self._has_answered = patience, False

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self.patiently(lambda: self.send(method, path, **options))

    def pages(self, path: str, kind: type[Page[T]], **params: Any) -> Iterator[T]:
        params = {name: value for name, value in params.items() if value is not None}
        while True:
            page = kind.model_validate_json(self.call("GET", path, params=params).content)
            yield from page.items
            if page.next is None:
                return
            params["after"] = page.next

    def send(self, method: str, path: str, stream: bool = False, **options: Any) -> httpx.Response:
        """One try, for use inside `patiently`."""
        answer = self._http.send(self._http.build_request(method, path, **options), stream=stream)
        self._has_answered = True
        if answer.is_success:
            return answer
        with closing(answer):
            try:
                detail = ProblemDocument.model_validate_json(answer.read()).detail
            except ValidationError:
                detail = f"{self.url} answered {answer.status_code} {answer.reason_phrase}. Check YOLOTUNE_URL."
        if answer.status_code in _UNAVAILABLE:
            raise _UnavailableError(detail)
        raise (JobError if answer.is_server_error else AbsentError if answer.status_code == 404 else InputError)(detail)

    def patiently(self, attempt: Callable[[], T]) -> T:
        """Tries again while the service is restarting, or its store is."""
        failed_at, pause = None, 0.25
        while True:
            try:
                return attempt()
            except (httpx.TransportError, _UnavailableError) as error:
                failed_at = failed_at or time.monotonic()
                patience = self._patience if self._has_answered else min(self._patience, _FIRST_CONTACT_SECONDS)
                if time.monotonic() - failed_at + pause > patience:
                    raise JobError(
                        f"The service at {self.url} is not available ({str(error).rstrip('.') or 'no answer'}). "
                        "Check YOLOTUNE_URL, and that yolotune serve is running there."
                    ) from None
            time.sleep(pause)
            pause = min(2 * pause, 4)
