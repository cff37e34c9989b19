"""Giving every library on a CPU the kind of memory that gpuhal's pool gives it.

By default glibc maps each large array afresh, so a library that allocates its result pays for page
faults, which can cost several times the op. That would measure the allocator, in our favour.
"""

import ctypes
import platform

import numpy as np

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory(nbytes: int) -> bool:
    """Make `malloc` reuse what is freed, the first `nbytes` in huge pages. Say whether it could.

    Call it before a library starts its threads.
    """
    if platform.libc_ver()[0] != "glibc":
        return False
    settings = {_M_TRIM_THRESHOLD: -1, _M_MMAP_MAX: 0, _M_ARENA_MAX: 1}
    if not all(ctypes.CDLL(None).mallopt(*setting) for setting in settings.items()):
        return False
    np.empty(nbytes, np.uint8)  # NumPy asks for huge pages, and the heap keeps that advice
    return True
