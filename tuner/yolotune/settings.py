"""Settings that come from the environment."""

from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from yolotune.domain.errors import InputError, explain


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="YOLOTUNE_", env_ignore_empty=True)

    store: str | None = None
    ray_address: str | None = None
    cache: Path = Field(default_factory=lambda: user_cache_path("yolotune"))
    cache_gb: float = Field(default=100, gt=0)
    tensorboard: Path | None = None
    mlflow: SecretStr | None = None
    url: str | None = None
    token: SecretStr | None = None

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            fields = (line.partition(":") for line in str(explain(error)).splitlines())
            raise InputError("\n".join(f"YOLOTUNE_{name.upper()}:{rest}" for name, _, rest in fields)) from None
