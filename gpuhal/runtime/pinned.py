"""A pool of page-locked host memory, which is slow to get from a driver."""

from collections import defaultdict, deque
from threading import Lock

import numpy as np

from gpuhal.hal import Driver, HostBytes, OutOfMemoryError
from gpuhal.runtime.process import refuse_if_forked
from gpuhal.runtime.sizes import size_class

MOST_CACHED = 256 << 20


class _Lease:
    """The NumPy base of the arrays over a block. It returns the block when the last is dropped.

    Pending copies hold those arrays, so a block is not reused while it is being copied.
    """

    def __init__(self, block: HostBytes, nbytes: int, returned: deque[HostBytes]) -> None:
        self._block = block
        self._returned = returned
        self.__array_interface__ = block[:nbytes].__array_interface__

    def __del__(self) -> None:
        self._returned.append(self._block)


def is_pinned(host: object) -> bool:
    """Say whether an array lies in a pool's memory."""
    while isinstance(host, np.ndarray):
        host = host.base
    return isinstance(host, _Lease)


class PinnedPool:
    """Lends pinned blocks, each until the last array over it is dropped."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._lock = Lock()
        self._returned: deque[HostBytes] = deque()  # finalisers may not take locks
        self._free: defaultdict[int, list[HostBytes]] = defaultdict(list)
        self._cached = 0

    def take(self, nbytes: int) -> HostBytes:
        """Return `nbytes` of uninitialised pinned memory."""
        refuse_if_forked()
        size = size_class(max(nbytes, 4096))
        with self._lock:
            self._collect(MOST_CACHED)
            if self._free[size]:
                self._cached -= size
                block = self._free[size].pop()
            else:
                try:
                    block = self._driver.pin(size)
                except OutOfMemoryError:
                    self._collect(0)
                    block = self._driver.pin(size)
        return np.asarray(_Lease(block, nbytes, self._returned))

    def trim(self, keep: int = 0) -> None:
        """Give unused blocks back to the driver, until at most `keep` bytes remain."""
        with self._lock:
            self._collect(keep)

    def _collect(self, keep: int) -> None:
        while self._returned:
            block = self._returned.popleft()
            self._cached += block.size
            self._free[block.size].append(block)
        while self._cached > keep:
            size = max(size for size, free in self._free.items() if free)
            self._cached -= size
            self._driver.unpin(self._free[size].pop())
