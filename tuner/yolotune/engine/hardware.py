"""What each worker reserves, given the nodes that there are."""

import math
import re
from collections.abc import Sequence

from pydantic import JsonValue

from yolotune.domain.errors import InputError
from yolotune.domain.job import Job
from yolotune.domain.plan import Nodes, Placement

_MOST_CPUS = 8
"""For a trial on the CPU."""
_MOST_CPUS_PER_GPU = 16
"""They feed the loaders of the trials that share it."""
_MOST_CPU_WORKERS = 8
"""On one node. A search learns from the trials before it, so more cores go to each trial rather than to more trials."""


def named_gpus(device: JsonValue) -> list[int] | None:
    """The GPUs that `device` allows: none for the CPU, and None for all."""
    text = ",".join(map(str, device)) if isinstance(device, list) else str(device)
    text = text.lower().replace("cuda:", "").replace(" ", "")
    if device is None or text in ("", "cuda"):
        return None
    if text == "cpu":
        return []
    if not re.fullmatch(r"\d+(,\d+)*", text):
        raise InputError(f"device: {device!r} is not supported. Use cpu, or NVIDIA GPUs by number, as in device=0,1.")
    return list(dict.fromkeys(int(index) for index in text.split(",")))


def place(job: Job, cluster: Sequence[Nodes]) -> Placement:
    asked = job.resources
    most_gpus = max(nodes.gpus for nodes in cluster)
    cpu_only = named_gpus(job.train.get("device")) == []
    if cpu_only and asked.gpus:
        raise InputError(f"resources.gpus is {asked.gpus:g}, but device is cpu. Remove one of them.")
    gpus = asked.gpus if asked.gpus is not None else float(most_gpus > 0 and not cpu_only)
    if gpus > most_gpus:
        fix = f"Use {most_gpus:g} or less." if most_gpus else "Remove it to train on the CPU."
        raise InputError(
            f"resources.gpus: each trial asks for {gpus:g}, but no node has more than {most_gpus:g}. {fix}"
        )
    if gpus > 1 and not gpus.is_integer():
        raise InputError(f"resources.gpus: a trial takes whole GPUs above 1, not {gpus:g}. Use {math.floor(gpus)}.")
    if 0 < gpus < 0.01:
        raise InputError(f"resources.gpus: {gpus:g} would put over 100 trials on a GPU. Use 0.01 or more.")
    usable = [nodes for nodes in cluster if nodes.cpus and nodes.gpus >= gpus]
    if not usable:
        raise InputError("No node of the Ray cluster offers a CPU core for trials. Start one with --num-cpus above 0.")
    cpus = asked.cpus or min(_cpus_each(nodes, gpus, asked.max_parallel) for nodes in usable)
    if cpus > 1 and not float(cpus).is_integer():
        raise InputError(f"resources.cpus: Ray takes whole numbers above 1, not {cpus:g}. Use {math.floor(cpus)}.")
    if not (workers := capacity(usable, gpus, cpus)):
        most = max(nodes.cpus for nodes in usable)
        raise InputError(
            f"resources.cpus: each trial asks for {cpus:g}, but no node has more than {most:g}. Use fewer."
        )
    return Placement(gpus=gpus, cpus=cpus, workers=min(workers, asked.max_parallel or workers))


def capacity(cluster: Sequence[Nodes], gpus: float, cpus: float) -> int:
    return sum(
        nodes.count * min(_times(nodes.cpus, cpus), _on_gpus(nodes, gpus) if gpus else math.ceil(nodes.cpus / cpus))
        for nodes in cluster
    )


def _cpus_each(nodes: Nodes, gpus: float, max_parallel: int | None) -> float:
    """As many as leave no GPU idle, even if that is a fraction of a core."""
    workers = _on_gpus(nodes, gpus) if gpus else min(nodes.cpus, _MOST_CPU_WORKERS, max_parallel or math.inf)
    share = nodes.cpus / workers
    most = _MOST_CPUS_PER_GPU * math.ceil(gpus) or _MOST_CPUS
    return min(math.floor(share), most) if share >= 1 else max(math.floor(share * 100), 1) / 100


def _on_gpus(nodes: Nodes, gpus: float) -> int:
    if gpus > 1:
        return _times(nodes.gpus, gpus)
    return int(nodes.gpus) * _times(1, gpus)  # a fraction cannot span two GPUs


def _times(whole: float, part: float) -> int:
    return int(whole / part + 1e-9)
