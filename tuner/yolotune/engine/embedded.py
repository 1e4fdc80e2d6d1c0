"""The environment for a Ray cluster that stays on this machine. It must be in place before Ray is imported."""

import os
import secrets
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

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
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would copy the working folder and install afresh
        "RAY_worker_niceness": os.environ.get("RAY_worker_niceness", "0"),  # noqa: SIM112 (at Ray's 15, trials starve)
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
    }


def is_embedded() -> bool:
    """Whether every process of the cluster has inherited one environment."""
    return _USER_HOME in os.environ


def restore_home() -> None:
    """Makes the user's caches and credentials reachable again."""
    if home := os.environ.get(_USER_HOME):
        os.environ["HOME"] = home


def end_with_parent(scratch: Path) -> NoReturn:
    """The pipe closes however the parent ends, `kill -9` included."""
    os.read(sys.stdin.fileno(), 1)
    leave(scratch)


def leave(scratch: Path) -> NoReturn:
    """Nothing here holds state, so there is no need to wait for Ray to wind down."""
    while children := psutil.Process().children(recursive=True):
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        psutil.wait_procs([child for child in children if _is_ours(child)], timeout=5)
    shutil.rmtree(scratch, ignore_errors=True)
    with suppress(Exception):  # nothing may keep us from leaving
        from yolotune.training.decoded import sweep

        sweep()  # the pictures that our workers shared
    os._exit(0)


def _is_ours(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return bool(process.ppid() == os.getpid())
    return False
