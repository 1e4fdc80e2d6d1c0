"""A Ray head on loopback, inside the service's process tree. It ends with the service, however that ends."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from joblib import cpu_count

from yolotune.engine.embedded import embedded_environment, end_with_parent, leave
from yolotune.settings import Settings
from yolotune_server.controller.cluster import Endpoint

_OBJECT_STORE_BYTES = 100 * 2**20  # checkpoints go through our own store


@dataclass(frozen=True)
class _Running:
    process: subprocess.Popen[bytes]
    endpoint: Endpoint
    scratch: Path


class EmbeddedHead:
    def __init__(self) -> None:
        self._running: _Running | None = None

    def locate(self) -> Endpoint:
        """Starts Ray, also after it has died."""
        if self._running is None or self._running.process.poll() is not None:
            self.close()
            self._running = _start()
        return self._running.endpoint

    def close(self) -> None:
        if self._running:
            with suppress(subprocess.TimeoutExpired):
                self._running.process.communicate(timeout=20)  # closes its standard input
            shutil.rmtree(self._running.scratch, ignore_errors=True)  # `ray start` exits abruptly if a part dies


def _start() -> _Running:
    scratch = Path(tempfile.mkdtemp(prefix="yolotune-", dir="/tmp"))  # the paths of Ray's sockets must be short
    environment = os.environ | embedded_environment(scratch) | {"YOLOTUNE_CACHE": str(Settings().cache.absolute())}
    for name in ("YOLOTUNE_TOKEN", "RAY_ADDRESS"):
        environment.pop(name, None)
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        port, dashboard_port, client_port = (listener.getsockname()[1] for listener in listeners)
    options = {
        "port": port,
        "dashboard-port": dashboard_port,
        "num-cpus": cpu_count(),  # Ray's own count ignores taskset and Slurm
        "object-store-memory": _OBJECT_STORE_BYTES,
        "temp-dir": scratch,
        # Ray's fixed defaults for these would clash with any other cluster on the machine.
        "ray-client-server-port": client_port,
        **dict.fromkeys(["dashboard-agent-listen-port", "min-worker-port", "max-worker-port"], 0),
    }
    command = [sys.executable, "-P", "-m", __name__, str(scratch), *(f"--{k}={v}" for k, v in options.items())]
    process = subprocess.Popen(
        command, env=environment, cwd=scratch, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    )
    headers = {"Authorization": f"Bearer {environment['RAY_AUTH_TOKEN']}"}
    endpoint = Endpoint(url=f"http://127.0.0.1:{dashboard_port}", driver_address=f"127.0.0.1:{port}", headers=headers)
    return _Running(process, endpoint, scratch)


def _run_head(scratch: Path, options: list[str]) -> None:
    threading.Thread(target=end_with_parent, args=[scratch], daemon=True).start()
    try:
        from ray.scripts.scripts import cli

        cli.main(["--logging-level=warning", "start", "--head", "--block", *options], standalone_mode=False)
    except Exception as error:
        print(f"Ray could not start: {error}", file=sys.stderr)
    finally:
        leave(scratch)


if __name__ == "__main__":
    _run_head(Path(sys.argv[1]), sys.argv[2:])
