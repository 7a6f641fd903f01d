"""Spares the process page faults, which can cost more than the arithmetic on a fresh array. Loads no torch."""

import ctypes
import os
import platform

# The parameters of mallopt. The sizes are in bytes.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8
# A whole brain at 1 mm is over the last, and gets pages of its own: on the heap it would leave large gaps.
_KEPT = {_TRIM_THRESHOLD: 256 << 20, _TOP_PAD: 64 << 20, _MMAP_THRESHOLD: 16 << 20}
_HAS_GLIBC = platform.libc_ver()[0] == "glibc"


def keep_freed_memory() -> None:
    """glibc would return a tumor's working memory to the system between its stages, and fetch it again."""
    _tune(_KEPT)


def share_freed_memory() -> None:
    """Between threads, each of which would else keep its own. It must come before they start."""
    _tune({_ARENA_MAX: 1})


def return_freed_memory() -> None:
    """Also the gaps between what is in use, which glibc would else keep for good."""
    if _HAS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


def use_huge_pages() -> None:
    """For torch's large tensors, on Linux. It must come before torch is imported."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def _tune(values: dict[int, int]) -> None:
    tuned_by_user = any(name.startswith("MALLOC_") for name in os.environ)
    if _HAS_GLIBC and not tuned_by_user:
        for parameter, value in values.items():
            ctypes.CDLL(None).mallopt(parameter, value)
