"""A real S3 server, SeaweedFS, on loopback."""

import os
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import boto3
import pytest

from yolotune.store.address import open_store

_TOOLS = Path(__file__).parents[1] / ".tools" / "bin"
BUCKET = "yolotune"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class SeaweedFS:
    def __init__(self, folder):
        self._folder = folder
        self._program = shutil.which("weed") or shutil.which("weed", path=_TOOLS)
        if not self._program:
            pytest.fail("These tests need SeaweedFS. Run scripts/install-tools.")
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        self._ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.port = self._ports["s3.port"]
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "tests",
            "AWS_SECRET_ACCESS_KEY": uuid.uuid4().hex,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def start(self):
        command = [self._program, "server", f"-dir={self._folder}", "-ip=127.0.0.1", "-s3", "-s3.port.iceberg=0"]
        command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=0"]
        command += [f"-{name}={port}" for name, port in self._ports.items()]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                command, env=os.environ | self.environment, cwd=self._folder, stdout=log, stderr=log
            )

    def kill(self):
        self._process.kill()
        self._process.wait()

    def new_address(self):
        return f"s3://{BUCKET}/{uuid.uuid4().hex[:8]}"

    def make_bucket(self):
        deadline = time.monotonic() + 120
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    break
            assert self._process.poll() is None and time.monotonic() < deadline, (self._folder / "log").read_text()
            time.sleep(0.1)
        boto3.Session().client("s3").create_bucket(Bucket=BUCKET)
        open_store(f"s3://{BUCKET}").write("ready", b"x" * 4096)  # the first write waits for a volume


@contextmanager
def running_s3(folder):
    """While it runs, this process's `AWS_*` settings point at it."""
    server = SeaweedFS(folder)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in server.environment.items():
            patch.setenv(name, value)
        server.start()
        try:
            server.make_bucket()
            yield server
        finally:
            server.kill()
