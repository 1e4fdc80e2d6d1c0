"""NVML for GPUs that exist only in Ray's books. Ray has a copy of its own, so only our workers are taken in.

FAKE_GPUS lists each one's gigabytes. A trial always takes 3 of them, and keeps its GPU 30% busy.
"""

import os
from types import SimpleNamespace


class NVMLError(Exception):
    pass


def nvmlInit():
    if "FAKE_GPUS" not in os.environ:
        raise NVMLError


def nvmlDeviceGetCount():
    return len(os.environ["FAKE_GPUS"].split(","))


def nvmlDeviceGetHandleByIndex(index):
    return int(os.environ["FAKE_GPUS"].split(",")[index])


def nvmlDeviceGetName(gigabytes):
    return "Pretended"


def nvmlDeviceGetMemoryInfo(gigabytes):
    return SimpleNamespace(total=gigabytes * 10**9, used=3 * 10**9)


def nvmlDeviceGetUtilizationRates(gigabytes):
    return SimpleNamespace(gpu=30)
