"""Runs a release's pods on this machine, with bubblewrap in the place of a container engine.

Each has the manifest's command, environment, user, volumes and read-only root, is process 1, and has a loopback address
as its own. This environment stands in for the image. All share one network, which must have no way out.
"""

import base64
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

from tests.deploy import kuberay
from tests.deploy.tools import ROOT, image_environment, render, tool
from tests.s3 import free_ports
from tests.server.replica import until
from yolotune import Client

_ADDRESSES = {"api": "127.0.0.2", "store": "127.0.0.3", "head": "127.0.0.4"}
_SERVICES = {
    "yolotune.lab.svc": "api",
    "yolotune-store.lab.svc": "store",
    "yolotune-head-svc.lab.svc": "head",
    "yolotune-head-svc.lab.svc.cluster.local": "head",
}
_SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/etc", "/sys", sys.prefix, sys.base_prefix, str(ROOT)]


class Release:
    def __init__(self, folder, **values):
        if [name for _, name in socket.if_nameindex() if name != "lo"]:
            pytest.fail("These pods must run with no network but loopback. Use make test-long.")
        self.folder, self.objects, self.pods = folder, render(**values), []
        self.cluster = self.objects["RayCluster", "yolotune"]

    def secret(self, name, key):
        return base64.b64decode(self.objects["Secret", name]["data"][key]).decode()

    def client(self, token=None):
        return Client(f"http://{_ADDRESSES['api']}:8000", token or self.secret("yolotune-admin", "token"), quiet=True)

    def start_store(self):
        return self.start("store", self.objects["Deployment", "yolotune-store"]["spec"]["template"])

    def start_api(self):
        return self.start("api", self.objects["Deployment", "yolotune"]["spec"]["template"])

    def start_head(self, environment=None, **parameters):
        return self.start("head", kuberay.head_pod(self.cluster, **_own_ports(), **parameters), environment)

    def start_worker(self):
        pod = kuberay.worker_pod(self.cluster, self.cluster["spec"]["workerGroupSpecs"][0], **_own_ports())
        assert self.start("waiter", pod, container=pod["spec"]["initContainers"][0]).wait() == 0
        return self.start("worker", pod)

    def start(self, role, pod, environment=None, container=None):
        folder = self.folder / f"{role}-{len(self.pods)}"
        folder.mkdir()
        spec, address = pod["spec"], _ADDRESSES.get(role, f"127.0.1.{len(self.pods)}")
        container = container or spec["containers"][0]
        hosts = {"localhost": "127.0.0.1", folder.name: address} | {k: _ADDRESSES[v] for k, v in _SERVICES.items()}
        (folder / "hosts").write_text("".join(f"{ip} {name}\n" for name, ip in hosts.items()))
        user = spec["securityContext"]["runAsUser"]
        (folder / "passwd").write_text(f"yolotune:x:{user}:{user}::/home/yolotune:/bin/sh\n")

        command = [tool("bwrap"), "--unshare-user", "--uid", user, "--gid", user, "--unshare-pid", "--as-pid-1"]
        command += ["--new-session"]
        command += ["--unshare-uts", "--hostname", folder.name, "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
        volumes = {volume["name"]: volume for volume in spec.get("volumes", [])}
        for mount in container.get("volumeMounts", []):
            source = self._volume(volumes[mount["name"]], folder)
            command += ["--ro-bind" if mount.get("readOnly") else "--bind", source, mount["mountPath"]]
        for path in _SYSTEM:
            command += ["--ro-bind-try", path, path]
        command += ["--ro-bind", folder / "hosts", "/etc/hosts", "--ro-bind", folder / "passwd", "/etc/passwd"]
        command += ["--ro-bind", tool("weed"), "/tools/weed", "--dir", "/tmp", "--dir", "/home/yolotune"]
        command += ["--remount-ro", "/"] * container["securityContext"]["readOnlyRootFilesystem"]
        command += ["--chdir", container.get("workingDir", "/tmp"), *container["command"]]

        variables = {"PATH": "/tools"} if role == "store" else image_environment(sys.prefix) | _from_source()
        variables |= {each["name"]: self._value(each) for each in container["env"]} | (environment or {})
        self.pods.append(Pod(list(map(str, command)), variables, folder, address, spec, container))
        return self.pods[-1]

    def close(self):
        for pod in self.pods:
            pod.kill()

    def _value(self, variable):
        return variable["value"] if "value" in variable else self.secret(**variable["valueFrom"]["secretKeyRef"])

    def _volume(self, volume, pod_folder):
        claim = volume.get("persistentVolumeClaim")
        folder = self.folder / claim["claimName"] if claim else pod_folder / volume["name"]
        folder.mkdir(exist_ok=True)
        if "configMap" in volume:
            for name, text in self.objects["ConfigMap", volume["configMap"]["name"]]["data"].items():
                (folder / name).write_text(text)
        if secret := volume.get("secret", {}).get("secretName"):
            for name in self.objects["Secret", secret]["data"]:
                (folder / name).write_text(self.secret(secret, name))
        return folder


class Pod:
    def __init__(self, command, variables, folder, address, spec, container):
        self.folder, self.address, self._spec, self._container = folder, address, spec, container
        with (folder / "log").open("wb") as log:
            self._sandbox = subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._deadline = None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def process(self):
        return psutil.Process(self._sandbox.pid).children()[0]

    def wait_until_ready(self):
        for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
            if probe := self._container.get(kind):
                until(lambda probe=probe: self._answers(**probe["httpGet"]))

    def terminate(self):
        self._deadline = time.monotonic() + self._spec.get("terminationGracePeriodSeconds", 30)
        self.process.send_signal(signal.SIGTERM)

    def wait(self):
        """A pod that was told to terminate must end within its grace period."""
        return self._sandbox.wait(self._deadline - time.monotonic() if self._deadline else 300)

    def kill(self):
        self._sandbox.kill()
        self._sandbox.wait()

    def _answers(self, path, port):
        assert self._sandbox.poll() is None, self.log
        port = {each["name"]: each["containerPort"] for each in self._container.get("ports", [])}.get(port, port)
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{self.address}:{port}{path}", trust_env=False).is_success


def _own_ports():
    """Pods on a cluster do not share their ports."""
    names = ("metrics-export-port", "dashboard-agent-listen-port")
    return dict(zip(names, free_ports(2), strict=True)) | {"min-worker-port": 0, "max-worker-port": 0}


def _from_source():
    folders = ("tuner", "services", "tests/server/fake_gpus")
    return {"PYTHONPATH": os.pathsep.join(str(Path(ROOT, each)) for each in folders), "OMP_NUM_THREADS": "1"}
