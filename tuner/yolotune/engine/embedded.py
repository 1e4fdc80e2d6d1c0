"""The environment for a Ray cluster that stays on this machine. It must be in place before Ray is imported."""

import os
import secrets
from pathlib import Path

_USER_HOME = "YOLOTUNE_USER_HOME"


def embedded_environment(folder: Path) -> dict[str, str]:
    """Ray's own processes get `folder` as their home; ours call `restore_home`."""
    # Without this file Ray's head asks cloud metadata addresses what it runs on, even with usage statistics off.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(folder),
        _USER_HOME: str(Path.home()),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback only, on Linux too
        "RAY_AUTH_MODE": "token",  # other users of this machine can reach loopback
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
    }


def restore_home() -> None:
    """Makes the user's caches and credentials reachable again."""
    if home := os.environ.get(_USER_HOME):
        os.environ["HOME"] = home
