"""A webhook's receiver, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace


@contextmanager
def receiver(*statuses, location=""):
    """Answers with each of the statuses in turn, and then with 204."""
    bodies, paths, answers = [], [], iter(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            paths.append(self.path)
            self.send_response(next(answers, 204))
            self.send_header("Location", location)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        try:
            yield SimpleNamespace(host=host, url=f"http://{host}/private-path", bodies=bodies, paths=paths)
        finally:
            server.shutdown()
