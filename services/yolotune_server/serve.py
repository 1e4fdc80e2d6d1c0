"""`yolotune serve`: one replica, which is the API and a candidate for controller."""

import gc
import ipaddress
import signal
import socket
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import uvicorn
from platformdirs import user_data_path

from yolotune.domain.errors import InputError
from yolotune.store.address import check_store, open_store
from yolotune_server.api.app import create_app
from yolotune_server.controller.cluster import Cluster, ExistingHead, Head
from yolotune_server.controller.embedded import EmbeddedHead
from yolotune_server.controller.loop import Controller
from yolotune_server.logs import configure_logs
from yolotune_server.service.whole import Service
from yolotune_server.settings import ServerSettings

_START_PATIENCE = 90
"""The store may be starting too."""
_REQUEST_PATIENCE = 15
"""After this a request is answered with 503, and the client tries again."""
_SHORTEST_TOKEN = 16
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
"""At Python's 700, looking for cycles takes half the time of reading a long journal, which has none."""


def serve(host: str, port: int) -> None:
    settings = ServerSettings()
    configure_logs()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn raises it again once it has shut down
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        _check_token(settings, listener)
        address = settings.store or str(user_data_path("yolotune") / "store")
        try:
            if "://" not in address:  # it holds everyone's data, and this machine may have other users
                Path(address).expanduser().mkdir(mode=0o700, parents=True, exist_ok=True)
            check_store(open_store(address, _START_PATIENCE))
        except OSError as error:
            raise InputError(f"YOLOTUNE_STORE: {address} cannot be written to ({error.strerror}).") from None
        service = Service(open_store(address, _REQUEST_PATIENCE), settings)
        token = service.users.set_up_admin()

        head: Head
        if settings.ray_address:
            head = ExistingHead(settings.ray_address)
        else:
            head = embedded = EmbeddedHead()
            stack.callback(embedded.close)
        cluster, stop = Cluster(head), threading.Event()
        controller = threading.Thread(target=Controller(service, cluster).run, args=[stop], daemon=True)
        controller.start()
        stack.callback(controller.join, 10)
        stack.callback(stop.set)

        _greet(listener, service, token)
        app = create_app(service, cluster)
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
        config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=3)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Before anything slow starts, so that a port in use is reported at once."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"--port: {host}:{port} cannot be listened on ({error.strerror}). Use another.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms for an ACK
    return listener


def _check_token(settings: ServerSettings, listener: socket.socket) -> None:
    is_local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    if settings.token and len(settings.token.get_secret_value()) < _SHORTEST_TOKEN and not is_local:
        raise InputError(
            f"YOLOTUNE_TOKEN: it could be guessed over the network. Use {_SHORTEST_TOKEN} random characters or more, "
            "or unset it to have one made."
        )


def _greet(listener: socket.socket, service: Service, token: str | None) -> None:
    """On standard output, apart from the log, which is on standard error and holds no secret."""
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    lines = [f"yolotune is serving, with its state in {service.store.address}."]
    lines.append(f"  export YOLOTUNE_URL=http://{host}:{port}")
    if token:
        lines += [f"  export YOLOTUNE_TOKEN={token}", "That is the administrator's token. It is shown only once."]
    elif not service.settings.token:
        lines.append(
            "Use the administrator's token from the first start. If it is lost, start with YOLOTUNE_TOKEN set."
        )
    print("\n".join(lines), flush=True)
