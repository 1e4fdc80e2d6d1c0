"""The service on real Ray and real S3, with every part in reach of a fault."""

import json
import os
import secrets
import shutil
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

import boto3
import httpx
import psutil

from tests.engine.scripted_family import INSTALLED
from tests.faults.proxy import Proxy
from tests.processes import is_alive
from tests.s3 import free_ports, running_s3
from tests.server.nodes import RayNodes
from tests.server.replica import Replica, until
from yolotune import Client
from yolotune.data.synthetic import make_dataset
from yolotune.store.address import open_store

_MOUNT = 'mount -t tmpfs -o size=600M tmpfs "$0" && exec "$@"'
_ON_A_SMALL_DISK = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", _MOUNT]
_NODES = 2
_PATIENT_RAY = {  # a busy machine must not add faults of its own
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "300",
    "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "300",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
}


@contextmanager
def open_lab(folder, small_disk):
    """With `small_disk`, which needs user namespaces, the nodes' temporary files lie on a disk that can be filled."""
    with ExitStack() as stack:
        yield Lab(folder, small_disk, stack)


class Lab:
    def __init__(self, folder, small_disk, stack):
        self.folder, self._stack, self._numbers = folder, stack, count()
        self.hardware = threading.Lock()
        """Held while a part that all jobs share is down."""
        self._seen, self._before = set(), set(psutil.Process().children(recursive=True))
        self._looking = threading.Lock()
        stack.callback(self._end_what_is_left)
        (folder / "s3").mkdir()
        s3 = stack.enter_context(running_s3(folder / "s3"))
        self.store, self.s3 = open_store(s3.new_address()), boto3.Session().client("s3")  # these go round the proxy
        self.proxy = Proxy(s3.port)
        stack.callback(self.proxy.close)
        self._disk = Path(tempfile.mkdtemp(dir="/tmp"))
        stack.callback(shutil.rmtree, self._disk)
        self._wrapper = [*_ON_A_SMALL_DISK, str(self._disk)] if small_disk else []
        self._shared = {
            "AWS_ENDPOINT_URL": self.proxy.url,
            "PYTHONPATH": os.pathsep.join([*sys.path, str(INSTALLED)]),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        self._port, token = free_ports(1)[0], secrets.token_hex(16)
        self.start_ray()
        settings = {"YOLOTUNE_STORE": self.store.address, "YOLOTUNE_RAY_ADDRESS": self.ray.address}
        self.api = Replica(folder / "api", YOLOTUNE_TOKEN=token, **settings | self.ray.environment | self._shared)
        stack.callback(self.api.kill)
        until(self.api.is_ready)
        self.client = Client(self.api.url, token, quiet=True, patience=300)
        self._http = httpx.Client(base_url=self.api.url, headers={"Authorization": f"Bearer {token}"}, trust_env=False)
        stack.callback(self._http.close)
        self.data = self.client.upload_dataset(make_dataset(folder / "data", "detect", train=4, val=4, test=4)).id

    def start_ray(self):
        """At the same address each time, as Kubernetes would."""
        environment = self._shared | {"SCRIPTS": str(self.folder), "TMPDIR": str(self._disk)}
        environment |= {"YOLOTUNE_HANG_SECONDS": "20", "RAY_enable_worker_prestart": "0"} | _PATIENT_RAY
        (folder := self.folder / f"ray{next(self._numbers)}").mkdir()
        self.ray = RayNodes(folder, environment, self._wrapper, gcs_server_port=self._port)
        self._stack.callback(self.ray.close)
        self.raylets = []
        for _ in range(_NODES):
            self.add_node()

    def add_node(self):
        self.raylets.append(psutil.Process(self.ray.add(f"node{next(self._numbers)}", num_cpus=8, num_gpus=8)))

    @property
    def disk(self):
        """As the nodes see it."""
        return Path(f"/proc/{self.ray.head.pid}/root{self._disk}") if self._wrapper else self._disk

    def submit(self, name, script, job):
        (self.folder / name).write_text(json.dumps(script))
        body = job | {"data": self.data, "model": f"scripted:{name}"}
        return until(lambda: self._call("POST", "/v1/jobs", json=body, headers={"Idempotency-Key": name}))["id"]

    def reservations(self):
        groups = until(lambda: self._call("GET", "/ray/api/v0/placement_groups"))["data"]["result"]["result"]
        return [group for group in groups if group["state"] != "REMOVED"]

    def processes(self, *words):
        """Ours that have all the words in their command, also if they have lost their parent since the last look."""
        with self._looking:
            below = set(psutil.Process().children(recursive=True)) - self._before
            self._seen = seen = {process for process in self._seen | below if is_alive(process)}
        found = []
        for process in seen if words else ():
            with suppress(psutil.Error):
                command = " ".join(process.cmdline())
                found += [process] * all(word in command for word in words)
        return found

    def _call(self, method, path, **options):
        with suppress(httpx.TransportError):
            answer = self._http.request(method, path, timeout=60, **options)
            assert not answer.is_client_error, answer.text
            return answer.is_success and answer.json()

    def _end_what_is_left(self):
        for process in self._seen:
            with suppress(psutil.Error):
                process.kill()
