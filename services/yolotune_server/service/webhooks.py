"""Tells a job's webhook that the job has ended. Only hosts that the administrator lists are ever contacted."""

import json
from collections.abc import Collection

import httpx
import structlog
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.domain.result import Result
from yolotune.store.jobs import StoredJob
from yolotune.store.protocol import MissingObjectError, Store
from yolotune_server.records.tables import JobRecord

log = structlog.get_logger(__name__)

_TRIES = 4
_HIDDEN = "/(hidden)"


def without_secret(job: Job) -> Job:
    """The job as it is recorded, run and shown. Its webhook's path and password lie apart, in `keep_address`."""
    if not job.webhook:
        return job
    url = httpx.URL(job.webhook)
    return job.model_copy(update={"webhook": f"{url.scheme}://{url.netloc.decode()}{_HIDDEN}"})


def keep_address(stored: StoredJob, address: str) -> None:
    """It is deleted with the job's folder, whereas the registry's log is kept for ever."""
    stored.store.write(f"{stored.folder}/webhook", address.encode())


def _address(record: JobRecord, store: Store) -> str:
    """Records from before addresses were kept apart hold the whole of theirs."""
    assert record.job.webhook
    if not record.job.webhook.endswith(_HIDDEN):
        return record.job.webhook
    return store.read(f"{StoredJob(store, record.id).folder}/webhook").decode()


def check_webhook(address: str, hosts: Collection[str]) -> httpx.URL:
    """The address as it will be sent. Messages leave its path out, which is often a secret."""
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise InputError("webhook: it is not a web address. Write https://host/path.")
    if address.endswith(_HIDDEN):
        raise InputError("webhook: the service shows an address without its path. Give the whole address again.")
    if (host := url.netloc.decode()) not in hosts:
        rule = f"is not among {', '.join(hosts)}" if hosts else "is refused, as is any host here"
        raise InputError(f"webhook: {host!r:.100} {rule}. The administrator allows hosts in YOLOTUNE_WEBHOOK_HOSTS.")
    return url


def notify(record: JobRecord, result: Result | None, hosts: Collection[str], store: Store) -> None:
    """Gives up after a few tries, since a webhook that stays down must not be called for ever."""
    assert record.ended
    words = result.summary if result else record.error or ""
    body = {
        **{name: getattr(record, name) for name in ("id", "owner", "state", "error")},
        "name": record.job.name,
        "ended": record.ended.isoformat(),
        "result": json.loads(result.model_dump_json()) if result else None,
        "text": _inert(f"Job {record.job.name or record.id}: {record.state}. {words}".strip()),
    }
    retrying = Retrying(
        retry=retry_if_exception_type(httpx.HTTPError),
        stop=stop_after_attempt(_TRIES),
        wait=wait_exponential(2),
        reraise=True,
    )
    try:
        status = retrying(_post, check_webhook(_address(record, store), hosts), body)
        log.info("webhook answered", job=record.id, status=status)
    except (httpx.HTTPError, InputError, MissingObjectError) as error:
        log.warning("webhook not delivered", job=record.id, error=type(error).__name__)


def _post(url: httpx.URL, body: object) -> int:
    """A redirect could lead anywhere, so none is followed, and the answer's body is never read."""
    with httpx.stream("POST", url, json=body, timeout=10, follow_redirects=False, trust_env=False) as answer:
        if answer.is_server_error or answer.status_code == httpx.codes.TOO_MANY_REQUESTS:
            answer.raise_for_status()
        return answer.status_code


def _inert(text: str) -> str:
    """Chat services read `text`, and would take <...> in a job's name for a link or a mention."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
