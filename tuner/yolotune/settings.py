"""Settings that come from the environment."""

from pathlib import Path

from platformdirs import user_cache_path
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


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
