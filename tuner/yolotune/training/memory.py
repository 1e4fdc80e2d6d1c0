"""Keeps a worker from paying for its memory again at every step."""

import ctypes
import gc
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, which must then clear them again for the next step's tensors."""
    if glibc := _glibc():
        glibc.mallopt(_M_MMAP_MAX, 0)
        glibc.mallopt(_M_TRIM_THRESHOLD, -1)


def return_freed_memory() -> None:
    """For when the next work may need less, or blocks of other sizes."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def exempt_imports_from_collection() -> None:
    """Building a model sets off full garbage collections, which would each visit all of torch's own objects."""
    gc.collect()
    gc.freeze()
