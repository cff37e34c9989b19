"""CuPy's memory pools, as names for `device.memory`."""

from gpuhal.hal import OutOfMemoryError
from gpuhal.runtime import selection
from gpuhal.runtime.device import context_of

__all__ = ["OutOfMemoryError"]


class MemoryPool:
    """The pool of whichever device is current."""

    def used_bytes(self) -> int:
        """Return what live arrays hold."""
        return selection.device().memory.used

    def free_bytes(self) -> int:
        """Return what is kept for reuse."""
        return selection.device().memory.cached

    def total_bytes(self) -> int:
        """Return the sum of the used and the free bytes."""
        return self.used_bytes() + self.free_bytes()

    def free_all_blocks(self) -> None:
        """Give what is kept for reuse back to the driver."""
        selection.device().memory.trim()

    def get_limit(self) -> int:
        """Return the most that it may hold, or 0 if there is no limit."""
        return selection.device().memory.limit or 0

    def set_limit(self, size: int | None = None, fraction: float | None = None) -> None:
        """Limit it to a size, or to a fraction of the device's memory. 0 lifts the limit."""
        device = selection.device()
        if fraction is not None:
            if size is not None or not 0 <= fraction <= 1:
                raise ValueError("set_limit: give either a size, or a fraction from 0 to 1")
            size = int(fraction * device.capabilities.memory_bytes)
        device.memory.limit = size or None


class PinnedMemoryPool:
    """The current device's pool of pinned host memory."""

    def free_all_blocks(self) -> None:
        """Give what is kept for reuse back to the driver."""
        context_of(selection.device()).pinned.trim()


def get_default_memory_pool() -> MemoryPool:
    """Return the pool of device memory.

    >>> import gpuhal.numpy as np
    >>> np.get_default_memory_pool().used_bytes() == gh.device().memory.used
    True
    """
    return MemoryPool()


def get_default_pinned_memory_pool() -> PinnedMemoryPool:
    """Return the pool of pinned host memory.

    >>> import gpuhal.numpy as np
    >>> np.get_default_pinned_memory_pool().free_all_blocks()
    """
    return PinnedMemoryPool()
