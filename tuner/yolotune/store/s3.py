"""A store in an S3 bucket. Credentials and the endpoint come from the standard `AWS_*` settings."""

import io
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import boto3
import urllib3
from boto3.s3.transfer import TransferConfig, create_transfer_manager
from botocore import exceptions
from botocore.config import Config
from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random_exponential

from yolotune.store.protocol import Entry, MissingObjectError, StoreError

if TYPE_CHECKING:
    from botocore.response import StreamingBody

T = TypeVar("T")

_CHUNK = 2**20
# Parts are read from the file as they are sent. s3transfer enlarges them to stay under S3's 10,000.
_PART = 16 * _CHUNK
_TRANSFER = TransferConfig(
    multipart_threshold=_PART, multipart_chunksize=_PART, max_concurrency=4, preferred_transfer_client="classic"
)
_TRANSIENT_CODES = (
    "ConditionalRequestConflict",  # AWS's answer to create-only writes that overlap
    "IncompleteBody",
    "InternalError",  # which the completion of an upload can give with status 200
    "NoSuchUpload",  # to a second try at a completion whose answer was lost; the upload starts anew
    "OperationAborted",
    "RequestTimeout",
    "SlowDown",
)
_BROKEN_CONNECTION = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    urllib3.exceptions.HTTPError,
)


def split_address(address: str) -> tuple[str, str]:
    """The bucket, and the key or prefix without its outer slashes."""
    bucket, _, key = address[len("s3://") :].partition("/")
    return bucket, key.strip("/")


class S3Store:
    def __init__(self, address: str, patience: float) -> None:
        """A call that meets a transient error is tried again, with backoff, for `patience` seconds."""
        self._bucket, prefix = split_address(address)
        self._prefix = f"{prefix}/" if prefix else ""
        self._patience = patience
        config = Config(
            connect_timeout=5,
            read_timeout=30,
            max_pool_connections=50,
            retries={"mode": "standard", "total_max_attempts": 3},  # these save an upload's other parts
            request_checksum_calculation="when_required",  # many S3 servers lack AWS's newer checksums
            response_checksum_validation="when_required",
        )
        try:
            self._client = boto3.Session().client("s3", config=config)
        except (exceptions.BotoCoreError, ValueError) as error:
            raise StoreError(f"{address}: the AWS_* settings cannot be used. {error}") from None

    @property
    def address(self) -> str:
        return f"s3://{self._bucket}/{self._prefix}".rstrip("/")

    def read(self, key: str) -> bytes:
        place = self._place(key)
        return self._patiently(key, lambda: self._client.get_object(**place)["Body"].read())

    def open(self, key: str) -> BinaryIO:
        download = _Download(partial(self._client.get_object, **self._place(key)), partial(self._patiently, key))
        return io.BufferedReader(download, _CHUNK)

    def download(self, key: str, path: Path) -> None:
        with self.open(key) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target, _CHUNK)

    def write(self, key: str, data: bytes) -> None:
        self._patiently(key, partial(self._client.put_object, Body=data, **self._place(key)))

    def upload(self, key: str, path: Path) -> None:
        place = self._place(key)
        with create_transfer_manager(self._client, _TRANSFER) as transfers:
            self._patiently(key, lambda: transfers.upload(str(path), place["Bucket"], place["Key"]).result())

    def create(self, key: str, data: bytes) -> bool:
        place = self._place(key)

        def attempt() -> bool:
            try:
                self._client.put_object(Body=data, IfNoneMatch="*", **place)
            except exceptions.ClientError as error:
                if _status(error) == 412:
                    return False
                raise
            return True

        # The object that is in the way may be ours, from a try whose answer was lost.
        return self._patiently(key, attempt) or self.read(key) == data

    def exists(self, key: str) -> bool:
        try:
            self._patiently(key, partial(self._client.head_object, **self._place(key)))
        except MissingObjectError:
            return False
        return True

    def list(self, folder: str) -> Iterator[Entry]:
        return (entry for entry, _ in self.versions(f"{folder}/" if folder else ""))

    def versions(self, start: str) -> Iterator[tuple[Entry, str]]:
        """Every object whose key begins with `start`, with a tag that changes when its content does."""
        request: dict[str, Any] = {"Bucket": self._bucket, "Prefix": self._place(start)["Key"]}
        while True:
            page = self._patiently(start, partial(self._client.list_objects_v2, **request))
            for found in page.get("Contents", []):
                if not found["Key"].endswith("/"):  # consoles, and some servers, list folders as empty objects
                    yield Entry(found["Key"].removeprefix(self._prefix), found["Size"]), found["ETag"]
            if not page["IsTruncated"]:
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def delete(self, key: str) -> None:
        with suppress(MissingObjectError):  # AWS answers 204, and some other servers 404
            self._patiently(key, partial(self._client.delete_object, **self._place(key)))

    def sweep(self, folder: str) -> None:
        """S3 keeps, and charges for, the parts of an upload that is neither completed nor aborted."""
        pages = self._client.get_paginator("list_multipart_uploads").paginate(
            Bucket=self._bucket, Prefix=self._place(f"{folder}/")["Key"]
        )

        def abort_all() -> None:
            for upload in [upload for page in pages for upload in page.get("Uploads", [])]:
                with suppress(self._client.exceptions.NoSuchUpload):
                    self._client.abort_multipart_upload(
                        Bucket=self._bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                    )

        with suppress(StoreError, MissingObjectError):  # it takes two permissions that nothing else needs
            self._patiently(folder, abort_all)

    def _place(self, key: str) -> dict[str, Any]:
        if key.startswith("/") or ".." in key.split("/"):
            raise ValueError(f"{key!r} is not a key inside the store")
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _patiently(self, key: str, call: Callable[[], T]) -> T:
        first_failure: float | None = None

        def is_too_long(_: RetryCallState) -> bool:
            """Counted from the first failure, since a large upload may take longer than all our patience."""
            nonlocal first_failure
            first_failure = first_failure or time.monotonic()
            return time.monotonic() - first_failure >= self._patience

        retrying = Retrying(
            retry=retry_if_exception(_is_transient),
            wait=wait_random_exponential(multiplier=0.2, max=4),
            stop=is_too_long,
            reraise=True,
        )
        try:
            return retrying(call)
        except (exceptions.ClientError, exceptions.BotoCoreError, urllib3.exceptions.HTTPError) as error:
            # HEAD's answer has no body, so its code is the bare status.
            if isinstance(error, exceptions.ClientError) and _code(error) in ("NoSuchKey", "404"):
                raise MissingObjectError(key) from None
            if isinstance(error, exceptions.ClientError) and _status(error) == 412:
                raise StoreError(f"{self.address}: {key} was replaced while it was being read.") from None
            advice = (
                f"It was tried for {self._patience:g} s. Check that the S3 server is up, and AWS_ENDPOINT_URL."
                if _is_transient(error)
                else "Check that the bucket exists, and the AWS_* settings."
            )
            raise StoreError(f"{self.address}: {str(error).rstrip('.')}. {advice}") from None


class _Download(io.RawIOBase):
    """An object's bytes. After a broken connection it goes on where it stopped, in the same version of the object."""

    def __init__(self, get: Callable[..., Any], patiently: Callable[[Callable[[], bytes]], bytes]) -> None:
        self._get, self._patiently = get, patiently
        self._body: StreamingBody | None = None
        self._position = 0
        self._size: int | None = None
        self._tag: str | None = None
        patiently(partial(self._take, 0))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._patiently(partial(self._take, len(buffer)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        if self._body is not None:
            self._body.close()
        super().close()

    def _take(self, size: int) -> bytes:
        if self._position == self._size:  # S3 refuses a range that starts at the end
            return b""
        if self._body is None:
            answer = self._get(IfMatch=self._tag, Range=f"bytes={self._position}-") if self._position else self._get()
            self._body, self._tag = answer["Body"], answer["ETag"]
            self._size = self._position + answer["ContentLength"] if "ContentLength" in answer else None
        try:
            return self._body.read(size)
        except _BROKEN_CONNECTION:
            self._body = None
            raise


def _status(error: exceptions.ClientError) -> int:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def _code(error: exceptions.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def _is_transient(error: BaseException) -> bool:
    if not isinstance(error, exceptions.ClientError):
        # To botocore a certificate that is not trusted is one more broken connection.
        return isinstance(error, _BROKEN_CONNECTION) and "CERTIFICATE_VERIFY_FAILED" not in str(error)
    return _code(error) in _TRANSIENT_CODES or _status(error) in (408, 429, 500, 502, 503, 504)  # 501 means "never"
