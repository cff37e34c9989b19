"""Which memory is shared with other libraries, so that one byte never lies in two blocks.

Ordering and the tests for overlap both compare blocks, and would miss an alias in another.
"""

from bisect import bisect_left, insort
from collections import deque
from typing import Protocol
from weakref import ref

from gpuhal.hal import Place
from gpuhal.runtime.block import Block


class Holder(Protocol):
    """What keeps a block's memory alive."""

    block: Block


class Ranges:
    """Disjoint ranges of bytes, each listed while its holder lives. Callers hold the lock."""

    def __init__(self) -> None:
        self._starts: list[Place] = []
        self._ranges: dict[Place, tuple[int, ref[Holder]]] = {}
        self._dropped: deque[Place] = deque()  # finalisers may not take locks

    def add(self, start: Place, stop: int, holder: Holder) -> None:
        """Add a range. Any other that it overlaps was stale or overstated, and is dropped."""
        for first, _, other in self.overlapping(start, stop):
            if other is holder:
                return
            self._forget(Place(start.space, first))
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

    def _holder(self, start: Place) -> Holder | None:
        """Return a range's holder, or forget the range if that is gone."""
        if start not in self._ranges:
            return None
        if (holder := self._ranges[start][1]()) is None:
            self._forget(start)
        return holder

    def _forget(self, start: Place) -> None:
        del self._ranges[start], self._starts[bisect_left(self._starts, start)]
