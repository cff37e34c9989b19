"""Which memory is shared with other libraries, so that one byte never lies in two blocks.

Ordering and the tests for overlap both compare blocks, and would miss an alias in another.
"""

from bisect import bisect_left, insort
from collections import deque
from threading import RLock
from typing import Any, Protocol
from weakref import ref

import numpy as np

from gpuhal.hal import Place
from gpuhal.hal.sharing import ADDRESSES
from gpuhal.runtime.block import Block
from gpuhal.runtime.process import refuse_if_forked


class Holder(Protocol):
    """What keeps a block's memory alive."""

    block: Block


class Ranges:
    """Disjoint ranges of bytes, each listed while its holder lives. Callers hold `lock`."""

    def __init__(self, lock: RLock) -> None:
        self.lock = lock
        self._starts: list[Place] = []
        self._ranges: dict[Place, tuple[int, ref[Holder]]] = {}
        self._dropped: deque[Place] = deque()  # finalisers may not take locks

    def add(self, start: Place, stop: int, holder: Holder) -> None:
        """Add a range. Any other that it overlaps was stale or overstated, and is dropped."""
        for first, _, other in self.overlapping(start, stop):
            if other is holder:
                return
            self._forget(Place(start.space, first))
        if self not in _in_use:
            _in_use.append(self)
        insort(self._starts, start)
        self._ranges[start] = stop, ref(holder, lambda _: self._dropped.append(start))

    def overlapping(self, start: Place, stop: int) -> list[tuple[int, int, Holder]]:
        """Return the start, stop and holder of each range that shares a byte with this one."""
        while self._dropped:
            self._holder(self._dropped.popleft())
        first = max(bisect_left(self._starts, start) - 1, 0)
        found = []
        for place in self._starts[first : bisect_left(self._starts, (start.space, stop))]:
            end = self._ranges[place][0]
            if place.space == start.space and end > start.start and (holder := self._holder(place)):
                found.append((place.start, end, holder))
        return found

    def __bool__(self) -> bool:
        return bool(self._ranges)

    def _holder(self, start: Place) -> Holder | None:
        """Return a range's holder, or forget the range if that is gone."""
        if start not in self._ranges:
            return None
        if (holder := self._ranges[start][1]()) is None:
            self._forget(start)
        return holder

    def _forget(self, start: Place) -> None:
        del self._ranges[start], self._starts[bisect_left(self._starts, start)]


_in_use: list[Ranges] = []  # of each device that has ever shared memory


def any_shared() -> bool:
    """Say whether some device may be sharing memory with another library."""
    return any(_in_use)


def wait_for_work_on(host: np.ndarray[Any, Any]) -> None:
    """Wait for all work on our arrays that lie in a host array's memory, before the host uses it.

    Errors stay for the user's next wait.
    """
    if not (host.size and any_shared()):
        return
    refuse_if_forked()
    start, stop = np.lib.array_utils.byte_bounds(host)
    for ranges in _in_use:
        with ranges.lock:
            met = ranges.overlapping(Place(ADDRESSES, start), stop)
            uses = [use for *_, holder in met for use in holder.block.uses.items()]
        for queue, tick in uses:
            queue.wait(queue.mark_reaching(tick))
