"""A relay on loopback in front of S3, which can be told to mistreat the requests that name a job."""

import re
import socket
import threading
from contextlib import suppress

_REQUEST = re.compile(rb"(GET|PUT|POST|HEAD|DELETE) /\S* HTTP/1\.1\r\n")
_UNAVAILABLE = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Proxy:
    def __init__(self, port):
        self._port = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._plans = {}
        self._lock = threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def mistreat(self, pattern, how, times):
        """The next requests whose first line matches are refused, carried out with no answer, or held.

        One that is held reaches S3 after all, once its sender has given up.
        """
        with self._lock:
            self._plans[pattern.encode()] = [how] * times

    def left(self, pattern):
        return len(self._plans[pattern.encode()])

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _treatment(self, line):
        with self._lock:
            return next(
                (plan.pop() for pattern, plan in self._plans.items() if plan and re.search(pattern, line)), None
            )

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def _relay(self, near):
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._port)) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            is_mute = threading.Event()
            answers = threading.Thread(target=_pass_answers, args=[far, near, is_mute], daemon=True)
            answers.start()
            while data := near.recv(2**18):
                how = self._treatment(line[0]) if (line := _REQUEST.match(data)) else None
                if how == "refuse":
                    near.sendall(_UNAVAILABLE)
                    break
                if how:
                    is_mute.set()
                if how == "hold":
                    far.sendall(b"".join([data, *iter(lambda: near.recv(2**18), b"")]))
                    answers.join(5)
                    break
                far.sendall(data)
            far.shutdown(socket.SHUT_RDWR)


def _pass_answers(far, near, is_mute):
    with suppress(OSError):
        while (data := far.recv(2**18)) and (not is_mute.is_set() or data == b"HTTP/1.1 100 Continue\r\n\r\n"):
            near.sendall(data)
    with suppress(OSError):
        near.shutdown(socket.SHUT_RDWR)
