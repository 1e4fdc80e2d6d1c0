"""`yolotune serve` as a real process."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

from tests.processes import wait_for
from tests.s3 import free_ports

YOLOTUNE = str(Path(sys.executable).with_name("yolotune"))


def until(condition):
    """Asks less often than `wait_for`, since each question is a request."""
    return wait_for(lambda: condition() or time.sleep(0.25), seconds=300)


class Replica:
    def __init__(self, folder, **environment):
        folder.mkdir(exist_ok=True)
        self.folder, self.port = folder, free_ports(1)[0]
        self.url = f"http://127.0.0.1:{self.port}"
        self._environment = {"YOLOTUNE_CACHE": str(folder / "cache"), "OMP_NUM_THREADS": "1"} | environment
        self.start()

    def start(self):
        with (self.folder / "out").open("ab") as out, (self.folder / "log").open("ab") as log:
            command = [YOLOTUNE, "serve", "--port", str(self.port)]
            self.process = subprocess.Popen(
                command, env=os.environ | self._environment, cwd=self.folder, stdout=out, stderr=log
            )

    def is_ready(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/readyz", timeout=20, trust_env=False).is_success

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    @property
    def output(self):
        return (self.folder / "out").read_text()

    @property
    def log(self):
        return (self.folder / "log").read_text()
