"""`device.memory`, the public view of a device's memory pools."""

import operator
from collections.abc import Callable

from gpuhal.runtime.pool import Pool


class Memory:
    """A device's memory statistics and limit, in bytes: `device.memory`.

    Sizes are rounded up by at most a sixteenth, and to at least 256 bytes.

    >>> memory = gh.device().memory
    >>> before = memory.used
    >>> x = gh.empty(1024, "float32")
    >>> memory.used - before
    4096
    """

    __slots__ = ("_pool", "_trim_pinned")

    def __init__(self, pool: Pool, trim_pinned: Callable[[], None]) -> None:
        self._pool = pool
        self._trim_pinned = trim_pinned

    @property
    def used(self) -> int:
        """What live arrays hold."""
        self._pool.flush()
        return self._pool.totals()[0]

    @property
    def cached(self) -> int:
        """What the pool keeps for reuse."""
        return self._pool.totals()[1]

    @property
    def peak(self) -> int:
        """The most that was ever `used`, or since `reset_peak`."""
        self._pool.flush()
        return self._pool.peak

    @property
    def limit(self) -> int | None:
        """The most that may be used and cached together, or None. Lowering it harms no array."""
        return self._pool.limit

    @limit.setter
    def limit(self, nbytes: int | None) -> None:
        if nbytes is not None:
            try:
                nbytes = operator.index(nbytes)
            except TypeError:
                raise TypeError(f"memory.limit: expected an int or None, got {nbytes!r}") from None
            if nbytes < 0:
                raise ValueError(f"memory.limit: {nbytes} is negative")
            if self.limit is None or nbytes < self.limit:
                self._pool.flush()  # pending arrays get the memory that their calls would have
        self._pool.limit = nbytes
        if nbytes is not None:
            self._pool.shrink(max(nbytes - self._pool.totals()[0], 0))

    def reset_peak(self) -> None:
        """Start `peak` again from what is used now."""
        self._pool.peak = self.used

    def trim(self) -> None:
        """Give all cached memory back to the driver, after any queued work that uses it."""
        for clear in [*self._pool.caches.values()]:
            clear()
        self._pool.shrink(0)
        self._trim_pinned()

    def __repr__(self) -> str:
        used, cached = self._pool.totals()  # with no launch, which could run out of memory
        return f"Memory(used={used}, cached={cached}, peak={self._pool.peak}, limit={self.limit})"
