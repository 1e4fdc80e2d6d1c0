"""The device that a worker trains on: opening it, timing work on it, and telling when it is full."""

import gc
import statistics
import time
from collections.abc import Callable

import torch

from yolotune.domain.errors import JobError
from yolotune.domain.measurements import Outcome

_OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "cublas_status_alloc_failed",
    "unable to find an engine",
    "is killed by signal: killed",  # torch, of a loader process that the kernel has killed
)
_WARM_UP, _TIMED = 3, 20


class Diverged(ArithmeticError):
    pass


def open_device(gpu: bool) -> torch.device:
    """With `gpu`, the one GPU that this process can see."""
    if not gpu:
        return torch.device("cpu")
    device = torch.device("cuda", 0)
    try:
        torch.ones(1, device=device).add(1).item()  # a kernel, since a torch built for other GPUs fails only here
    except (AssertionError, RuntimeError) as error:
        raise JobError(
            f"This machine has a GPU, but torch {torch.__version__} cannot use it: {error!s:.300}\n"
            "Install a torch built for this GPU and its driver, or train on the CPU with device=cpu."
        ) from error
    return device


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"


def outcome_of(train: Callable[[], Outcome]) -> Outcome:
    """Divergence and lack of memory become outcomes."""
    try:
        return train()
    except Diverged:
        return "diverged"
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and not any(sign in str(error).lower() for sign in _OUT_OF_MEMORY):
            raise
    gc.collect()  # the failed pass's tensors are free only now that its traceback is gone
    torch.cuda.empty_cache()
    return "out_of_memory"


def timed(work: Callable[[], object], device: torch.device) -> float:
    began = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter() - began


def median_ms(work: Callable[[], object], device: torch.device) -> float:
    seconds = [timed(work, device) for _ in range(_WARM_UP + _TIMED)]
    return round(1e3 * statistics.median(seconds[_WARM_UP:]), 3)
