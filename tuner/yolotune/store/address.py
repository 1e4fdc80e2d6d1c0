"""Opens the store that an address names."""

import re
import uuid
from pathlib import Path

from yolotune.domain.errors import InputError
from yolotune.store.folder import FolderStore
from yolotune.store.protocol import Store


def open_store(address: str, patience: float = 300) -> Store:
    """`patience` is for how many seconds a call outlasts an outage of S3."""
    if re.match(r"s3://[\w.-]+(/|$)", address, re.IGNORECASE):
        from yolotune.store.s3 import S3Store  # boto3 is slow to import

        return S3Store(address, patience)
    if "://" in address:
        raise InputError(
            f"YOLOTUNE_STORE: {address.partition('://')[0]}://... is not a store. Give a folder or s3://bucket/prefix; "
            "an S3 server's own address goes in AWS_ENDPOINT_URL."
        )
    return FolderStore(Path(address).expanduser())


def check_store(store: Store) -> None:
    """Some S3 servers ignore `If-None-Match`, and would let two writers both believe that they had won."""
    key = f"probes/{uuid.uuid4().hex}"
    store.create(key, b"first")
    overwritten = store.create(key, b"second")
    store.delete(key)
    if overwritten:
        raise InputError(
            f"YOLOTUNE_STORE: {store.address} ignores create-only writes (If-None-Match), which keep jobs from "
            "corrupting each other. Use a server that has them, such as AWS S3 or SeaweedFS."
        )
