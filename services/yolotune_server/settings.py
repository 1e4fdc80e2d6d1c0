"""The service's settings, from `YOLOTUNE_*` in the environment."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator
from pydantic_settings import NoDecode

from yolotune.settings import Settings

GB = 10**9


class ServerSettings(Settings):
    s3_sources: Annotated[list[str], NoDecode] = []
    """The prefixes under which a job may name an s3:// dataset."""
    library: Path | None = None
    """Jobs may name what is in its folder `datasets` as s3://library/NAME."""
    max_upload_gb: float = Field(default=100, gt=0)
    """For a dataset, both as it is sent and unpacked."""
    max_drivers: int = Field(default=16, ge=1)
    """How many jobs run at once. Each has a driver process on Ray's head node."""
    max_active_jobs: int = Field(default=1000, ge=1)
    """How many jobs one user may have queued or running."""
    max_requests_per_minute: int = Field(default=12_000, ge=1)
    """For one user, on one replica."""
    webhook_hosts: Annotated[list[str], NoDecode] = []
    """Where a job's webhook may point: host names, each with its port unless that is the scheme's own."""

    @field_validator("webhook_hosts", mode="before")
    @classmethod
    def _read_hosts(cls, given: Any) -> list[str]:
        hosts = given.replace(",", " ").lower().split() if isinstance(given, str) else list(given)
        for host in hosts:
            if set(host) & set("/*@"):
                raise ValueError(f"{host!r} is not a host. Write name or name:port, with commas between several.")
        return hosts

    @field_validator("s3_sources", mode="before")
    @classmethod
    def _read_prefixes(cls, given: Any) -> list[str]:
        prefixes = [part.strip() for part in (given.split(",") if isinstance(given, str) else given) if part.strip()]
        for prefix in prefixes:
            if not prefix.startswith("s3://") or not prefix[len("s3://") :].strip("/"):
                raise ValueError(f"{prefix!r} is not a prefix. Write s3://bucket/folder, with commas between several.")
        return [f"{prefix.rstrip('/')}/" for prefix in prefixes]
