"""Datasets named by an s3:// address. Each is copied into our store, so that it cannot change under a job."""

import hashlib
import shutil
import tarfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from io import BytesIO
from itertools import islice
from typing import IO, BinaryIO, cast

from yolotune.data.unpack import DEFAULT_LIMITS
from yolotune.domain.errors import InputError
from yolotune.store.protocol import Entry, MissingObjectError, StoreError
from yolotune.store.s3 import S3Store, split_address
from yolotune_server.records.registry import Registry
from yolotune_server.records.tables import Upload
from yolotune_server.service import library
from yolotune_server.service.refusals import TooLargeError
from yolotune_server.service.uploads import Uploads
from yolotune_server.settings import ServerSettings

Bucket = S3Store | library.Library

_DESCRIPTIONS = (".yaml", ".yml")
_READ_AHEAD = 16
_SMALL_BYTES = 2**21


class Sources:
    def __init__(self, uploads: Uploads, registry: Registry, settings: ServerSettings, own_address: str) -> None:
        self._uploads, self._registry, self._settings = uploads, registry, settings
        self._own = f"{own_address}/"

    def check(self, address: str) -> None:
        """What can be told at once: that the address is allowed, and that something is there."""
        bucket, key = self._open(address, patience=5)
        try:
            found = bool(key and bucket.exists(key)) or any(bucket.list(key))
        except StoreError as error:
            raise InputError(f"data: the service cannot read {address!r:.200}. {error}") from None
        if not found:
            raise InputError(f"data: there is nothing at {address!r:.200}. Name an archive, a folder or a data.yaml.")

    def copy(self, owner: str, address: str) -> Upload:
        """Nothing is copied if the owner already has a copy of the same versions of the same objects."""
        bucket, key = self._open(address, patience=300)
        with _reading(address):
            folder, versions = _objects(bucket, key)
        source = hashlib.sha256(repr((address, versions)).encode()).hexdigest()
        tables = self._registry.tables()
        for upload in tables.uploads.values():
            if (upload.owner, upload.source) == (owner, source):
                return upload
        with self._uploads.arrival(tables, owner, "dataset", address) as arrival:
            arrival.check_size(sum(entry.size for entry, _ in versions))
            with _reading(address):
                if folder is None:
                    with bucket.open(key) as stream:
                        shutil.copyfileobj(stream, arrival)
                else:
                    _write_tar(bucket, folder, [entry for entry, _ in versions], cast(IO[bytes], arrival))
                if _objects(bucket, key)[1] != versions:
                    raise MissingObjectError(key)
            return self._uploads.keep(arrival, source)

    def _open(self, address: str, patience: float) -> tuple[Bucket, str]:
        bucket, key = split_address(address)
        # S3 takes keys literally, but some servers and proxies resolve dots and doubled slashes.
        if len(key) > 900 or not address.isprintable() or (key and {"", ".", ".."} & set(key.split("/"))):
            raise InputError(f"data: {address!r:.200} is not a plain address. Write s3://bucket/folder/name.")
        if bucket == library.BUCKET and self._settings.library:
            return library.Library(self._settings.library / "datasets"), key
        reached = key.rpartition("/")[0] if key.lower().endswith(_DESCRIPTIONS) else key
        place = f"s3://{bucket}/{reached}".rstrip("/") + "/"
        allowed = self._settings.s3_sources
        if not place.startswith(tuple(allowed)):
            rule = f"lies outside {', '.join(allowed)}" if allowed else "is refused, as is any s3:// address here"
            raise InputError(f"data: {address!r:.200} {rule}. The administrator allows them in YOLOTUNE_S3_SOURCES.")
        if place.startswith(self._own) or self._own.startswith(place):
            raise InputError(f"data: {address!r:.200} overlaps the service's own store. Name a dataset beside it.")
        return S3Store(f"s3://{bucket}", patience), key


@contextmanager
def _reading(address: str) -> Iterator[None]:
    """A fault of the user's bucket fails the job. One of our own store must not, so it stays outside this."""
    try:
        yield
    except MissingObjectError:
        raise InputError(f"data: {address} changed while it was being copied. Resume the job.") from None
    except StoreError as error:
        raise InputError(f"data: {address} could not be copied. {error} Then resume the job.") from None


def _objects(bucket: Bucket, key: str) -> tuple[str | None, list[tuple[Entry, str]]]:
    """The folder to pack, or None if the key is an archive's; and the objects, each with its version."""
    is_object = bool(key) and bucket.exists(key)
    if is_object and not key.lower().endswith(_DESCRIPTIONS):
        return None, list(islice((found for found in bucket.versions(key) if found[0].key == key), 1))
    folder = key.rpartition("/")[0] if is_object else key
    start = f"{folder}/" if folder else ""

    def is_other_description(entry: Entry) -> bool:
        is_beside = "/" not in entry.key.removeprefix(start)
        return is_object and is_beside and entry.key != key and entry.key.lower().endswith(_DESCRIPTIONS)

    listed = list(islice(bucket.versions(start), DEFAULT_LIMITS.files + 1))
    if len(listed) > DEFAULT_LIMITS.files:
        raise TooLargeError(f"data: it holds more than the limit of {DEFAULT_LIMITS.files:,} files.")
    return start, sorted((found for found in listed if not is_other_description(found[0])), key=lambda f: f[0].key)


def _write_tar(bucket: Bucket, folder: str, entries: list[Entry], target: IO[bytes]) -> None:
    """Nothing is written under an object's own name, so the result is as fenced in as any uploaded archive."""
    with tarfile.open(fileobj=target, mode="w|") as tar:
        for entry, content in _fetched(bucket, entries):
            member = tarfile.TarInfo(entry.key.removeprefix(folder))
            member.size = entry.size
            with content:
                try:
                    tar.addfile(member, content)
                except OSError as error:
                    if error.errno is None:  # how tarfile says that the object has become shorter
                        raise MissingObjectError(entry.key) from None
                    raise


def _fetched(bucket: Bucket, entries: list[Entry]) -> Iterator[tuple[Entry, BinaryIO]]:
    """In order. Several requests are under way at once, because a dataset is many small objects."""

    def fetch(entry: Entry) -> tuple[Entry, BinaryIO]:
        if entry.key.startswith("/") or ".." in entry.key.split("/"):
            raise InputError(f"data: the object {entry.key!r:.200} lies outside its folder. Rename it.")
        return entry, BytesIO(bucket.read(entry.key)) if entry.size <= _SMALL_BYTES else bucket.open(entry.key)

    with ThreadPoolExecutor(_READ_AHEAD) as pool:
        ahead: deque[Future[tuple[Entry, BinaryIO]]] = deque()
        for entry in entries:
            ahead.append(pool.submit(fetch, entry))
            if len(ahead) == _READ_AHEAD:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
