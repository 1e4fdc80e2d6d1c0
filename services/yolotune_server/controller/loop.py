"""Twice a second, brings Ray in line with the records. It keeps nothing that another replica could not rebuild."""

import threading
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

import structlog
from pydantic import ValidationError

from yolotune.domain.launch import Control, Launch
from yolotune.domain.status import Status
from yolotune.store.jobs import StoredJob
from yolotune.store.protocol import StoreError
from yolotune_server.controller.attempts import after_attempt, charged, last_word
from yolotune_server.controller.chores import Chores
from yolotune_server.controller.cluster import Cluster, RayError
from yolotune_server.controller.lease import Lease
from yolotune_server.controller.schedule import Order, schedule
from yolotune_server.controller.shares import Room, total
from yolotune_server.controller.watchdog import Watchdog
from yolotune_server.records.bulletin import Bulletin, Standing
from yolotune_server.records.tables import Change, JobRecord, Tables, upload_row
from yolotune_server.service.whole import Service

log = structlog.get_logger(__name__)

_TICK_SECONDS = 0.5
_HEARTBEAT = timedelta(seconds=3)


class Controller:
    def __init__(self, service: Service, cluster: Cluster) -> None:
        self._service, self._cluster = service, cluster
        self._lease = Lease(service.registry, service.board)
        self._chores = Chores(service, self._lease)
        self._watchdog = Watchdog()
        self.is_leader = False

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._chores.start("reconnect", self._cluster.reconnect)
            try:
                tables = self._lease.hold()
                if self.is_leader != (tables is not None):
                    self.is_leader = tables is not None
                    log.info("controller elected" if self.is_leader else "controller deposed")
                if tables is not None:
                    self._tick(tables)
            except StoreError as error:
                log.warning("store unavailable", error=str(error))
            except Exception:
                log.exception("controller failed")
            stop.wait(_TICK_SECONDS)
        if self.is_leader:
            self._lease.release()

    def _tick(self, tables: Tables) -> None:
        self._chores.start_due(tables)
        try:
            nodes, error = self._cluster.nodes(), None
        except RayError as lost:
            nodes, error = Counter[Room](), str(lost)
        statuses = {job.id: self._status(job) for job in tables.open_jobs if job.has_driver}
        board, limit = self._service.board, self._service.settings.max_drivers
        orders = schedule(tables, statuses, nodes, board.latest, limit, error)
        standings = {}
        for record in tables.open_jobs:
            order, status = orders[record.id], statuses.get(record.id)
            standings[record.id] = _standing(record, status, order.waiting)
            try:
                self._carry_out(record, status, order)
            except RayError as refused:
                if status is None or status.attempt != record.attempt:
                    standings[record.id] = _standing(record, status, f"Its driver cannot be started. {refused}")
            except StoreError:
                raise
            except Exception:  # one job's fault must not stop the others
                log.exception("job failed to be tended", job=record.id)
            self._beat()
        whole = total(nodes)
        self._beat(Bulletin(error=error, nodes=nodes.total(), gpus=whole.gpus, cpus=whole.cpus, jobs=standings))

    def _carry_out(self, record: JobRecord, status: Status | None, order: Order) -> None:
        if record.has_driver:
            self._tend(record, status, order.control)
        elif order.control and not order.control.stop:
            started = self._update(record, _with_new_attempt)
            if started and started.has_driver:
                self._tend(started, None, order.control)

    def _tend(self, record: JobRecord, status: Status | None, control: Control | None) -> None:
        stored, word = self._stored(record), last_word(record, status)
        if control and stored.read(Control) != control:
            stored.write(control)
        try:
            submission = self._cluster.submission(record)
        except RayError:
            if not word:
                raise
            submission = None
        if submission is None and not word and record.wish == "run":
            self._watchdog.forget(record)  # a new head starts the same attempt again
            stored.write(self._launch(record))
            self._cluster.submit(record, stored.store.address)
            log.info("driver submitted", job=record.id, attempt=record.attempt)
        elif submission is None or submission.has_ended:
            self._close_attempt(record, submission.message if submission else "Ray lost it.")
        elif self._watchdog.must_stop(record, status, control):
            self._cluster.stop(record)

    def _close_attempt(self, record: JobRecord, cause: str) -> None:
        status = self._status(record)  # its last word may have come since the tick began
        cause = self._watchdog.forget(record) or cause
        ended = self._update(record, lambda latest: after_attempt(latest, status, cause, datetime.now(UTC)))
        self._chores.start(f"measure {record.id} {record.attempt}", partial(self._chores.measure, record))
        if ended:
            crash = {"cause": cause} if ended.crashes else {}
            log.info("driver ended", job=record.id, attempt=record.attempt, state=ended.state, **crash)

    def _launch(self, record: JobRecord) -> Launch:
        tables = self._service.registry.tables()
        data, model = tables.upload(record.owner, record.dataset), tables.upload(record.owner, record.model)
        assert data and (model or not record.model), "an upload is not deleted while an unfinished job has it"
        further = {name: tables.uploads[upload_row(record.owner, id_)].key for name, id_ in record.further.items()}
        return Launch(job=record.job, data_key=data.key, model_key=model.key if model else None, further_keys=further)

    def _update(self, record: JobRecord, update: Callable[[JobRecord], JobRecord]) -> JobRecord | None:
        """Applies `update` to the latest record, unless its attempt has moved on."""

        def decide(tables: Tables) -> Change | None:
            latest = tables.jobs.get(record.id)
            if latest is None or (latest.attempt, latest.has_driver) != (record.attempt, record.has_driver):
                return None
            return Change.of_job(update(latest))

        return self._lease.change(decide).jobs.get(record.id)

    def _beat(self, bulletin: Bulletin | None = None) -> None:
        board, now = self._service.board, datetime.now(UTC)
        last = board.latest
        bulletin = bulletin.model_copy(update={"written": last.written}) if bulletin else last
        if bulletin != last or last.written is None or abs(now - last.written) > _HEARTBEAT:
            board.post(bulletin.model_copy(update={"written": now}))

    def _status(self, record: JobRecord) -> Status | None:
        try:
            return self._stored(record).read(Status)
        except ValidationError:
            log.warning("status unreadable: do the nodes have this version of yolotune?", job=record.id)
            return None

    def _stored(self, record: JobRecord) -> StoredJob:
        return StoredJob(self._service.store, record.id)


def _with_new_attempt(record: JobRecord) -> JobRecord:
    if record.state != "queued":
        return record
    return record.model_copy(update={"attempt": record.attempt + 1, "has_driver": True})


def _standing(record: JobRecord, status: Status | None, waiting: str | None) -> Standing:
    so_far = charged(record, status)
    is_current = status is not None and status.attempt == record.attempt
    workers = status.held if status and is_current else 0
    placement = status.placement if status else None
    return Standing(
        waiting=waiting,
        workers=workers,
        gpus=workers * placement.gpus if placement else 0,
        cpus=workers * placement.cpus if placement else 0,
        best=so_far.best,
        gpu_seconds=so_far.gpu_seconds,
    )
