"""Device memory, as the pool lends it and as a queue orders its uses."""

from itertools import count
from typing import Any, Protocol
from weakref import ref

from gpuhal.runtime.timeline import Timeline

_serials = count()


class Block:
    """A driver's buffer, and the work that has touched it."""

    __slots__ = ("buffer", "lease", "nbytes", "serial", "shared", "uses", "writer", "written")

    def __init__(self, buffer: Any, nbytes: int) -> None:
        self.buffer = buffer
        self.nbytes = nbytes
        self.serial = next(_serials)
        """Unlike an address, it is never another block's."""
        self.lease: ref[Any] | None = None
        """The `gpuhal.runtime.pool.Lease` by which pending expressions hold it, if any do."""
        self.shared = False
        """Whether another library can reach it, and so may write to it unseen."""
        self.writer: Timeline | None = None
        self.written = 0
        self.uses: dict[Timeline, int] = {}
        """The tick of each queue's last use, since and including the last write."""


class Watcher(Protocol):
    """What a queue tells before it writes to a block; see `gpuhal.dispatch.aliases`."""

    def before_write(self, queue: Any) -> None: ...


WATCHED: dict[Block, Watcher] = {}
"""The blocks of which a program holds single elements. In most programs it is empty."""
