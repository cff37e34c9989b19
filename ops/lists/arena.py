"""The device memory that a list shares with its copies.

Items lie end to end in a buffer that is only ever appended to, so a stored item never changes and
reading gives a view. When the buffer is full, the items that any of the lists still holds move to
one of twice their size. So storing is amortised O(1), replaced items are reclaimed, and an item is
stored once however many copies hold it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, count
from math import prod
from operator import attrgetter
from threading import Lock
from weakref import ref

import numpy as np

from gpuhal.arrays import execution
from gpuhal.dispatch.registry import Implementation
from gpuhal.hal import OutOfMemoryError
from gpuhal.runtime.activity import recording
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import INT64, DType
from gpuhal.runtime.view import Shape, View, allocate

_ZEROS = -1  # both the key and the start of an item that takes no room
_KEY, _SHAPE = attrgetter("key"), attrgetter("shape")
_keys = count()


@dataclass(slots=True, weakref_slot=True, eq=False)
class Item:
    """A stored value. An arena keeps its elements for as long as this object lives."""

    key: int
    shape: Shape


def zeros(shape: Shape) -> Item:
    """Return an item that reads as zeros, and takes no room."""
    return Item(_ZEROS, shape)


def shapes_of(items: Sequence[Item]) -> list[Shape]:
    """Return each item's shape, or just one if all are alike.

    Counting one shape, mostly by identity, is several times quicker than hashing each.
    """
    every = list(map(_SHAPE, items))
    return every[:1] if not every or every.count(every[0]) == len(every) else every


def size_of(items: Iterable[Item]) -> int:
    """Return how many elements the items have in all."""
    return sum(map(prod, map(_SHAPE, items)))


@dataclass(slots=True)
class _Buffer:
    """Replaced as a whole when items move, so that a reader in another thread needs no lock."""

    view: View
    used: int = 0
    starts: dict[int, int] = field(default_factory=lambda: {_ZEROS: _ZEROS})
    """Where each item starts, in elements, by its key."""
    items: list[ref[Item]] = field(default_factory=list)

    def place(self, items: Sequence[Item]) -> None:
        """Note that these items lie end to end after those that it has."""
        start = self.used
        starts = list(accumulate(map(prod, map(_SHAPE, items)), initial=start))
        self.used = starts.pop()
        self.starts.update(zip(map(_KEY, items), starts, strict=True))
        self.items += map(ref, items)

    def living(self) -> list[Item]:
        """Return the items that some list still holds."""
        return [item for reference in self.items if (item := reference())]


class Arena:
    """The items of some lists, which may be in different threads. `op` moves them."""

    def __init__(self, op: Implementation, buffer: _Buffer) -> None:
        self._op, self._buffer = op, buffer
        self._lock = Lock()
        self._dropped = 0
        self.made_in = recording()

    @classmethod
    def with_room(cls, op: Implementation, context: Context, dtype: DType, size: int) -> Arena:
        """Return an empty arena for `size` elements, and few more: many lists never grow."""
        return cls(op, _Buffer(_allocated(context, dtype, size, [size // 16])))

    def split_off(self, items: Iterable[Item], size: int) -> Arena:
        """Return another arena with just these items, and room for `size` more elements."""
        stored = [item for item in dict.fromkeys(items) if item.key != _ZEROS]
        return Arena(self._op, self._moved(stored, size))

    def add(self, parts: Sequence[Shape], write: Callable[[View], None]) -> list[Item]:
        """Return new items of these shapes, whose elements `write` stores in a flat view."""
        if not (size := sum(map(prod, parts))):
            return list(map(zeros, parts))
        items = [Item(next(_keys), shape) for shape in parts]
        with self._lock:
            if self._buffer.used + size > self._buffer.view.size:
                self._buffer = self._moved(self._buffer.living(), size)
            view = self._buffer.view
            write(view.dense((size,), self._buffer.used * view.dtype.itemsize))
            self._buffer.place(items)
        return items

    def note_dropped(self, items: int) -> None:
        """Hear that a list has let go of so many items, and shrink if little is left in use."""
        if recording() not in (None, self.made_in):
            return
        with self._lock:
            self._dropped += items
            if 4 * self._dropped < 3 * len(self._buffer.items):  # so that popping stays O(1)
                return
            self._dropped, living = 0, self._buffer.living()
            self._buffer.items = list(map(ref, living))
            if 8 * size_of(living) < self._buffer.view.size:
                with suppress(OutOfMemoryError):
                    self._buffer = self._moved(living, 0)

    def _moved(self, items: Sequence[Item], size: int) -> _Buffer:
        """Return a new buffer with these items, and room for at least `size` more elements."""
        old, live = self._buffer.view, size_of(items)
        # The spare room grows with the number of items too, since a move costs the host a step for
        # each. There is little of it if memory is short.
        spares = [live + len(items), (live + size) // 16]
        buffer = _Buffer(_allocated(old.context, old.dtype, live + size, spares))
        self.join(buffer.view.dense((live,)), items)
        buffer.place(items)
        return buffer

    def view_of(self, item: Item) -> View | None:
        """Return an item's elements, or None if it reads as zeros."""
        buffer = self._buffer
        if item.key == _ZEROS:
            return None
        return buffer.view.dense(item.shape, buffer.starts[item.key] * buffer.view.dtype.itemsize)

    def join(self, out: View, items: Sequence[Item], found: Sequence[Shape] = ()) -> None:
        """Fill `out` with items end to end. `found` is `shapes_of(items)`, if that is known."""
        buffer = self._buffer
        starts = np.fromiter(map(buffer.starts.__getitem__, map(_KEY, items)), INT64, len(items))
        if len(found := found or shapes_of(items)) == 1:
            sizes = np.full(len(items), prod(found[0]), INT64)
        else:
            sizes = np.fromiter(map(prod, found), INT64, len(items))
        execution.run(self._op, out.dtype, (out,), (buffer.view,), True, starts=starts, sizes=sizes)


def _allocated(context: Context, dtype: DType, size: int, spares: Sequence[int]) -> View:
    """Return memory for `size` elements, with the first of `spares` that there is room for."""
    for spare in spares:
        with suppress(OutOfMemoryError):
            return allocate(context, (size + spare,), dtype)
    return allocate(context, (size,), dtype)
