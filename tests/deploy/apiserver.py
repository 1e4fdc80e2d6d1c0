"""A real etcd and kube-apiserver on loopback. They check and keep objects; nothing runs pods."""

import secrets
import subprocess
from contextlib import ExitStack, closing, contextmanager, suppress

import httpx
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.deploy.tools import tool
from tests.s3 import free_ports
from tests.server.replica import until


@contextmanager
def running_kubernetes(folder):
    """Yields an administrator's HTTP client. `folder/kubeconfig` is for Helm."""
    token, (etcd, peer, port) = secrets.token_hex(16), free_ports(3)
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    (folder / "key").write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*pem))
    urls = {"client": f"http://127.0.0.1:{etcd}", "peer": f"http://127.0.0.1:{peer}"}
    programs = {
        "etcd": {"data-dir": "etcd", "unsafe-no-fsync": "true", "advertise-client-urls": urls["client"]}
        | {f"listen-{kind}-urls": url for kind, url in urls.items()},
        "kube-apiserver": {
            "etcd-servers": urls["client"],
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "cert-dir": "certificates",
            "token-auth-file": "tokens",
            "service-account-key-file": "key",
            "service-account-signing-key-file": "key",
            "service-account-issuer": "https://127.0.0.1",
            "service-cluster-ip-range": "10.0.0.0/24",
            "endpoint-reconciler-type": "none",
        },
    }
    server = f"https://127.0.0.1:{port}"
    config = {
        "clusters": [{"name": "test", "cluster": {"server": server, "insecure-skip-tls-verify": True}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(yaml.safe_dump(config))
    with ExitStack() as stack:
        log, processes = stack.enter_context((folder / "log").open("wb")), []
        for name, flags in programs.items():
            command = [tool(name), *(f"--{flag}={value}" for flag, value in flags.items())]
            processes.append(stack.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)))
            stack.callback(processes[-1].kill)
        headers = {"Authorization": f"Bearer {token}"}
        client = httpx.Client(base_url=server, headers=headers, verify=False, trust_env=False, timeout=60)

        def is_ready():
            assert all(process.poll() is None for process in processes), (folder / "log").read_text()
            with suppress(httpx.TransportError):
                return client.get("/readyz").is_success

        until(is_ready)
        yield stack.enter_context(closing(client))
