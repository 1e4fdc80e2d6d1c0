"""The controller's slow work, each piece on a thread of its own so that sharing never waits for it."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

import structlog

from yolotune.domain.errors import InputError, about_further
from yolotune.domain.result import Result
from yolotune.store.jobs import StoredJob
from yolotune.store.protocol import StoreError
from yolotune_server.controller.lease import Lease
from yolotune_server.records.tables import Change, JobRecord, Tables
from yolotune_server.records.trash import delete_folder, empty_trash
from yolotune_server.service.webhooks import notify
from yolotune_server.service.whole import Service

log = structlog.get_logger(__name__)

_RETRY_SECONDS = 5


class Chores:
    def __init__(self, service: Service, lease: Lease) -> None:
        self._service, self._lease = service, lease
        self._running: set[str] = set()

    def start(self, name: str, work: Callable[[], None]) -> None:
        """Unless a chore of that name is still running."""

        def run() -> None:
            try:
                work()
            except Exception:
                log.exception("chore failed", chore=name)
                time.sleep(_RETRY_SECONDS)
            finally:
                self._running.discard(name)

        if name not in self._running:
            self._running.add(name)
            threading.Thread(target=run, name=name, daemon=True).start()

    def start_due(self, tables: Tables) -> None:
        service, now = self._service, datetime.now(UTC)
        self.start("snapshot", service.registry.save_snapshot_if_due)
        for folder in (folder for folder, due in tables.trash.items() if due <= now):
            self.start("empty the trash", partial(empty_trash, service.store, service.registry, folder))
        for record in tables.unannounced_jobs:
            self.start(f"announce {record.id}", partial(self._announce, record))
        for record in tables.open_jobs:
            if record.state == "cancelled":
                self.start("close cancelled jobs", partial(self._close_cancelled, record))
            elif record.uncopied:  # one at a time for each user, so a second job finds the first one's copy
                self.start(f"copy for {record.owner}", partial(self._copy_dataset, record))

    def measure(self, record: JobRecord, **fields: object) -> None:
        stored = StoredJob(self._service.store, record.id)
        self._set(record, size=sum(entry.size for entry in stored.store.list(stored.folder)), **fields)

    def _announce(self, record: JobRecord) -> None:
        service = self._service
        if record not in service.registry.tables().unannounced_jobs:  # the tick's tables were older
            return
        result = Result.model_validate_json(service.outputs.result(record)) if record.state == "succeeded" else None
        notify(record, result, service.settings.webhook_hosts, service.store)
        self._set(record, notified=record.ended)

    def _close_cancelled(self, record: JobRecord) -> None:
        delete_folder(self._service.store, StoredJob(self._service.store, record.id).checkpoints)
        self.measure(record, outcome="cancelled", ended=datetime.now(UTC))

    def _copy_dataset(self, record: JobRecord) -> None:
        name, address = next(iter(record.uncopied.items()))
        try:
            with about_further(name):
                upload = self._service.sources.copy(record.owner, address)
        except StoreError:  # our own store's; the chore comes round again
            raise
        except Exception as error:  # trying again would copy it all again, for ever
            if not isinstance(error, InputError):
                log.exception("copy failed", job=record.id)
            cause = str(error) if isinstance(error, InputError) else "data: copying it failed; see the service's log."
            self._set(record, outcome="failed", error=cause, ended=datetime.now(UTC))
            return

        def decide(tables: Tables) -> Change | None:
            latest = tables.jobs.get(record.id)
            if latest and name in latest.uncopied and tables.upload(record.owner, upload.id):
                return Change.of_job(latest.with_copy(name, upload.id))
            return None

        self._lease.change(decide)

    def _set(self, record: JobRecord, **fields: object) -> None:
        def decide(tables: Tables) -> Change | None:
            latest = tables.jobs.get(record.id)
            if latest is None or ("outcome" in fields and (latest.outcome or latest.wish != record.wish)):
                return None
            return Change.of_job(latest, **fields)

        self._lease.change(decide)
