"""Keeps a worker from paying for its memory again at every step."""

import ctypes
import gc
import mmap
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h
_HEAP_AHEAD = 2 << 30  # bytes of addresses, which take no memory until they are used


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, which must then clear them again for the next step's tensors."""
    if glibc := _glibc():
        glibc.mallopt(_M_MMAP_MAX, 0)
        glibc.mallopt(_M_TRIM_THRESHOLD, -1)
        _ask_for_huge_pages(glibc)


def _ask_for_huge_pages(glibc: ctypes.CDLL) -> None:
    """A step touches far more 4 kB pages than a CPU keeps addresses for. Linux often gives 2 MB ones only if asked.

    The advice holds for addresses that the heap has already, so it is grown first. A refusal changes nothing.
    """
    glibc.malloc.restype = ctypes.c_void_p
    if block := glibc.malloc(ctypes.c_size_t(_HEAP_AHEAD)):
        glibc.madvise(ctypes.c_void_p(block - block % mmap.PAGESIZE), ctypes.c_size_t(_HEAP_AHEAD), mmap.MADV_HUGEPAGE)
        glibc.free(ctypes.c_void_p(block))


def return_freed_memory() -> None:
    """For when the next work may need less, or blocks of other sizes."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def exempt_imports_from_collection() -> None:
    """Building a model sets off full garbage collections, which would each visit all of torch's own objects."""
    gc.collect()
    gc.freeze()
