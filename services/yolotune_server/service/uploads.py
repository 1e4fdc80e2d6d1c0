"""Users' datasets and models: checked on arrival, and addressed by content."""

import hashlib
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from yolotune.data.summary import Check
from yolotune.domain.errors import InputError
from yolotune.domain.views import Page, UploadView
from yolotune.store.protocol import Store
from yolotune_server.records import usage
from yolotune_server.records.registry import Registry
from yolotune_server.records.tables import Change, JobRecord, Tables, Upload, UploadKind, upload_row
from yolotune_server.records.trash import ABANDONED, empty_trash
from yolotune_server.service.caller import Caller
from yolotune_server.service.inspection import inspect_dataset
from yolotune_server.service.model_files import check_model_file
from yolotune_server.service.paging import Window
from yolotune_server.service.refusals import ConflictError, ForbiddenError, NotFoundError, TooLargeError
from yolotune_server.settings import GB, ServerSettings

_MAX_MODEL_GB = 2
_CHECK = "check.json"


class Arrival:
    """A file on its way in. It is hashed as it is written, and refused as soon as it is too large."""

    def __init__(self, tables: Tables, owner: str, kind: UploadKind, name: str | None, file: BinaryIO, limit: float):
        self.owner, self.kind, self.name, self.file, self.size = owner, kind, name, file, 0
        self._limit, self._tables = limit, tables
        quota = tables.users[owner].rights.max_storage_gb
        self._room = limit if quota is None else quota * GB - usage.stored_bytes(tables.users[owner], tables)
        self._hash = hashlib.sha256(f"{name}\n".encode() if kind == "model" else b"")

    @property
    def id(self) -> str:
        return self._hash.hexdigest()

    def check_size(self, size: int) -> None:
        if size > self._limit:
            field = "data" if self.kind == "dataset" else "model"
            raise TooLargeError(f"{field}: it is larger than the limit of {self._limit / GB:g} GB for a {self.kind}.")
        if size > self._room:
            _check_quota(self._tables, self.owner, size)

    def write(self, chunk: bytes) -> int:
        self.size += len(chunk)
        self.check_size(self.size)
        self._hash.update(chunk)
        return self.file.write(chunk)


class Uploads:
    def __init__(self, store: Store, registry: Registry, settings: ServerSettings) -> None:
        self._store, self._registry, self._settings = store, registry, settings
        self._incoming = settings.cache.absolute() / "incoming"

    @contextmanager
    def arrival(self, tables: Tables, owner: str, kind: UploadKind, name: str | None) -> Iterator[Arrival]:
        self._incoming.mkdir(parents=True, exist_ok=True, mode=0o700)
        for folder in self._incoming.iterdir():
            with suppress(FileNotFoundError):
                if time.time() - folder.stat().st_mtime > ABANDONED.total_seconds():
                    shutil.rmtree(folder, ignore_errors=True)
        limit = (self._settings.max_upload_gb if kind == "dataset" else _MAX_MODEL_GB) * GB
        with tempfile.TemporaryDirectory(dir=self._incoming) as scratch, Path(scratch, "upload").open("wb") as file:
            yield Arrival(tables, owner, kind, name, file, limit)

    def keep(self, arrival: Arrival, source: str | None = None) -> Upload:
        """Checks what has arrived, and stores it unless its owner has it already."""
        arrival.file.flush()
        path, row = Path(arrival.file.name), upload_row(arrival.owner, arrival.id)
        if known := self._registry.tables().uploads.get(row):
            return _of_kind(known, arrival.kind)
        folder, check = f"{arrival.kind}s/{arrival.id}/{uuid.uuid4().hex[:12]}", None
        if arrival.kind == "dataset":
            check = inspect_dataset(path, int(self._settings.max_upload_gb * GB))
        else:
            check_model_file(path, str(arrival.name))
        upload = Upload(
            kind=arrival.kind,
            id=arrival.id,
            owner=arrival.owner,
            name=arrival.name,
            key=f"{folder}/{'archive' if check else arrival.name}",
            size=arrival.size,
            created=datetime.now(UTC),
            source=source,
        )
        self._registry.change(lambda _: Change(trash={folder: upload.created + ABANDONED}))
        self._store.upload(upload.key, path)
        if check:
            self._store.write(f"{folder}/{_CHECK}", check.model_dump_json().encode())

        def decide(tables: Tables) -> Change:
            if row in tables.uploads:  # the same data, sent twice at once
                return Change(trash={folder: upload.created})
            _check_quota(tables, upload.owner, upload.size)
            return Change(uploads={row: upload}, trash={folder: None})

        return self._registry.change(decide).uploads[row]

    def list(self, caller: Caller, kind: UploadKind, window: Window) -> Page[UploadView]:
        def position(upload: Upload) -> str:
            return f"{upload.created:%Y%m%d%H%M%S%f}-{upload.id[:12]}"

        visible = (row for row in caller.tables.uploads.values() if row.kind == kind and caller.sees(row.owner))
        return window.cut(sorted(visible, key=position, reverse=True), position, view_of, descending=True)

    def find(self, caller: Caller, kind: UploadKind, upload_id: str, owner: str | None = None) -> Upload:
        """The caller's own, unless an administrator names another owner."""
        upload = caller.tables.upload(owner or caller.name, upload_id)
        if upload is None or upload.kind != kind or not caller.sees(upload.owner):
            raise NotFoundError(f"{owner or caller.name} has no {kind} {upload_id}.")
        return upload

    def check_of(self, upload: Upload) -> Check:
        return Check.model_validate_json(self._store.read(f"{upload.folder}/{_CHECK}"))

    def open_input(self, caller: Caller, record: JobRecord, kind: UploadKind) -> tuple[BinaryIO, Upload]:
        upload = caller.tables.upload(record.owner, record.dataset if kind == "dataset" else record.model)
        if upload is None:
            raise NotFoundError(f"Job {record.id} has no uploaded {kind}, or it has been deleted.")
        return self._store.open(upload.key), upload

    def delete(self, upload: Upload) -> None:
        row = upload_row(upload.owner, upload.id)

        def decide(tables: Tables) -> Change | None:
            for job in tables.jobs.values():
                needs_it = job.owner == upload.owner and upload.id in (job.dataset, job.model, *job.further.values())
                if needs_it and (job.is_active or job.state == "paused"):
                    raise ConflictError(f"Job {job.id} is {job.state} and needs this {upload.kind}. Cancel it first.")
            if tables.uploads.get(row) != upload:
                return None
            return Change(uploads={row: None}, trash={upload.folder: datetime.now(UTC)})

        self._registry.change(decide)
        empty_trash(self._store, self._registry, upload.folder)


def view_of(upload: Upload) -> UploadView:
    return UploadView.model_validate(upload, from_attributes=True)


def _of_kind(upload: Upload, kind: UploadKind) -> Upload:
    if upload.kind != kind:
        raise InputError(f"These bytes are a {upload.kind}, not a {kind}.")
    return upload


def _check_quota(tables: Tables, owner: str, size: int) -> None:
    if reason := usage.past_storage_quota(tables.users[owner], tables, size):
        raise ForbiddenError(reason)
