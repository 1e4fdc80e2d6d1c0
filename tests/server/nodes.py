"""A Ray cluster on loopback: a head that takes no trials, and nodes that each have their own cache and folder."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import nullcontext
from pathlib import Path

import psutil

from yolotune.engine.embedded import embedded_environment, end_with_parent


class RayNodes:
    """It runs in a process of its own, because Ray reads its environment as it is imported."""

    def __init__(self, folder, environment=None, wrapper=(), **head):
        self.folder = folder
        self.scratch = Path(tempfile.mkdtemp(prefix="yolotune-", dir="/tmp"))  # the paths of sockets must be short
        private = embedded_environment(self.scratch)
        self.environment = {name: value for name, value in private.items() if name.startswith("RAY_")}
        paths = filter(None, [str(Path(__file__).with_name("fake_gpus")), os.environ.get("PYTHONPATH")])
        private |= {"RAY_TMPDIR": str(self.scratch), "PYTHONPATH": os.pathsep.join(paths)}
        orders, self._orders = os.pipe()
        self._process = subprocess.Popen(
            [*wrapper, sys.executable, "-P", __file__, str(self.scratch), str(orders)],
            env=os.environ | private | {"OMP_NUM_THREADS": "1"} | (environment or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[orders],
            text=True,
            start_new_session=True,
        )
        os.close(orders)
        answer = self._ask(name="head", num_cpus=0, include_dashboard=True, dashboard_port=0, **head)
        self.address, self.head = answer["address"], psutil.Process(answer["pid"])

    def add(self, name, **resources):
        """Returns the pid of its raylet, with which the whole node dies."""
        return self._ask(name=name, **resources)["pid"]

    def cache(self, name):
        return self.folder / name / "cache"

    def close(self):
        self._process.communicate(timeout=60)
        os.close(self._orders)

    def _ask(self, name, **arguments):
        (self.folder / name).mkdir()
        os.write(self._orders, json.dumps([str(self.folder / name), arguments]).encode() + b"\n")
        return json.loads(next(line for line in self._process.stdout if line.startswith("{")))


def _serve(scratch, orders):
    threading.Thread(target=end_with_parent, args=[scratch], daemon=True).start()
    from ray.cluster_utils import Cluster

    from yolotune.engine.cluster import lean_start

    cluster = Cluster()
    for line in os.fdopen(orders):
        folder, arguments = json.loads(line)
        os.chdir(folder)
        os.environ["YOLOTUNE_CACHE"] = f"{folder}/cache"
        if cluster.head_node is None:
            arguments |= {"dashboard_agent_listen_port": 0}
        with lean_start() if cluster.head_node else nullcontext():
            node = cluster.add_node(
                object_store_memory=80 * 2**20, no_monitor=True, include_log_monitor=False, **arguments
            )
        print(json.dumps({"address": cluster.address, "pid": node.all_processes["raylet"][0].process.pid}), flush=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
