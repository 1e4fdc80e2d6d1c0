"""Ray, through its dashboard's REST API.

This process never imports Ray: its job client has no timeouts, and its GCS client ends the process if the head is lost.
"""

import shlex
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import httpx
from pydantic import BaseModel, Field

from yolotune_server.controller.shares import Room
from yolotune_server.records.tables import JobRecord


class RayError(RuntimeError):
    """Ray cannot be reached, or refuses us. The message holds no secret."""


class Endpoint(BaseModel, frozen=True):
    url: str
    driver_address: str
    """What a driver gives to `ray.init`."""
    headers: dict[str, str] = Field(repr=False)


class Head(Protocol):
    def locate(self) -> Endpoint:
        """Called again whenever the last answer stops working."""


@dataclass(frozen=True)
class ExistingHead:
    address: str

    def locate(self) -> Endpoint:
        command = [sys.executable, "-P", "-m", "yolotune_server.controller.locate", self.address]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        except subprocess.TimeoutExpired:
            raise RayError(f"Ray does not answer at {self.address}.") from None
        if done.returncode:
            raise RayError(f"Ray cannot be joined at {self.address}. {done.stderr.strip()[-300:]}")
        return Endpoint.model_validate_json(done.stdout.splitlines()[-1])


@dataclass(frozen=True)
class Submission:
    has_ended: bool
    message: str


def submission_id(record: JobRecord) -> str:
    """Ray runs an id only once, which makes submitting idempotent. It is also what the dashboard lists."""
    label = "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in record.job.name or "")
    parts = (record.owner.partition("@")[0], label[:40].strip("-"), record.id, str(record.attempt))
    return "-".join(filter(None, parts))


class Cluster:
    def __init__(self, head: Head) -> None:
        self._head = head
        self._http = httpx.Client(timeout=httpx.Timeout(10, connect=3), trust_env=False)
        self._is_lost = threading.Event()
        self._is_lost.set()
        self._why_lost = "The service is still looking for Ray."
        self._endpoint: Endpoint | None = None

    def reconnect(self) -> None:
        """Does nothing while the connection works. It can take a minute, so nobody waits for it."""
        if self._is_lost.is_set():
            try:
                self._endpoint = self._head.locate()
                self._is_lost.clear()
            except RayError as error:
                self._why_lost = str(error)

    @property
    def endpoint(self) -> Endpoint:
        if self._endpoint is None:
            raise RayError(self._why_lost)
        return self._endpoint

    def nodes(self) -> Counter[Room]:
        query = {"limit": 10_000, "filter_keys": "state", "filter_predicates": "=", "filter_values": "ALIVE"}
        found = self._call("GET", "/api/v0/nodes", params=query).json()["data"]["result"]["result"]
        resources = (node["resources_total"] for node in found)
        return Counter(Room(node.get("GPU", 0.0), node.get("CPU", 0.0)) for node in resources)

    def submission(self, record: JobRecord) -> Submission | None:
        """None if Ray has not heard of the attempt: it is yet to be submitted, or Ray's head has been replaced."""
        answer = self._call("GET", f"/api/jobs/{submission_id(record)}", missing_ok=True)
        if answer.status_code == httpx.codes.NOT_FOUND:
            return None
        job = answer.json()
        return Submission(job["status"] in ("SUCCEEDED", "FAILED", "STOPPED"), (job["message"] or "")[-2000:])

    def submit(self, record: JobRecord, store_address: str) -> None:
        """Credentials for the store are the nodes' own: whoever sees the dashboard sees all of this."""
        driver = ["python", "-P", "-m", "yolotune.engine.main", store_address, record.id]
        driver += ["--attempt", str(record.attempt), "--ray-address", self.endpoint.driver_address]
        # Ray may have been started from an environment that was not activated. Where ours exists on the node, use it.
        path = f'PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"'
        body = {
            "entrypoint": f"{path} exec {shlex.join(driver)}",
            "submission_id": submission_id(record),
            "metadata": {"job_name": submission_id(record), "owner": record.owner},
            "runtime_env": {"env_vars": {"ULTRALYTICS_SAFE_LOAD": "1"}},  # see service/model_files.py
        }
        self._call("POST", "/api/jobs/", json=body)

    def stop(self, record: JobRecord) -> None:
        self._call("POST", f"/api/jobs/{submission_id(record)}/stop", missing_ok=True)

    def _call(self, method: str, path: str, missing_ok: bool = False, **options: Any) -> httpx.Response:
        endpoint = self.endpoint
        try:
            answer = self._http.request(method, endpoint.url + path, headers=endpoint.headers, **options)
        except httpx.TransportError as error:
            self._is_lost.set()
            raise RayError(f"Ray's dashboard does not answer ({type(error).__name__}).") from None
        if answer.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            self._is_lost.set()
            raise RayError("Ray refuses the service. Give it the cluster's RAY_AUTH_MODE and RAY_AUTH_TOKEN.")
        if answer.is_server_error:  # a dashboard can outlive its head, and the new head's may be elsewhere
            self._is_lost.set()
        if answer.is_error and not (missing_ok and answer.status_code == httpx.codes.NOT_FOUND):
            raise RayError(f"Ray answered {answer.status_code}: {answer.text.strip()[-300:]}")
        return answer
