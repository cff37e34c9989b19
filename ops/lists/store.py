"""The storage behind both kinds of list.

Items lie end to end in an *arena* that is only ever appended to, so a stored item never changes:
copies of a list share the arena, and reading gives a view. When it is full, the list moves its live
items to one of twice their size. So storing is amortised O(1), and replaced items are reclaimed.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from math import prod
from operator import itemgetter
from threading import Lock
from typing import NamedTuple

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.registry import Implementation
from gpuhal.engines import elementwise
from gpuhal.hal import OutOfMemoryError
from gpuhal.ops.lists import shapes
from gpuhal.runtime import layout, pickles, selection, transfer
from gpuhal.runtime.activity import Recording, recording
from gpuhal.runtime.device import Context, context_of
from gpuhal.runtime.dtypes import INT64, PYTHON_SCALARS, DType, HostArray
from gpuhal.runtime.view import Shape, View, allocate, checked_shape

_ZEROS = -1
_MOST_ITEMS = 2**31 - 1
_START, _SHAPE = itemgetter(0), itemgetter(1)


class Item(NamedTuple):
    """Where an item starts in the arena, in elements, and its shape."""

    start: int
    shape: Shape


def zeros(shape: Shape) -> Item:
    """Return an item that reads as zeros, and takes no room."""
    return Item(_ZEROS, shape)


@dataclass
class _Arena:
    view: View
    used: int = 0
    lock: Lock = field(default_factory=Lock)  # the lists that share it may be in other threads
    made_in: Recording | None = field(default_factory=recording)

    def reserve(self, size: int) -> int | None:
        with self.lock:
            if self.used + size > self.view.size:
                return None
            self.used += size
            return self.used - size


@dataclass
class Store:
    """A list's slots, each of which is None or an item. A method that raises changes no slot."""

    op: Implementation
    dtype: DType
    context: Context | None
    """None until it is given a device or stores something."""
    slots: list[Item | None]
    arena: _Arena | None = None
    _longest: int = 0
    made_in: Recording | None = field(default_factory=recording)

    def require_changeable(self) -> None:
        """Refuse to let a plan change an outside list: a replay repeats only the device's work."""
        if (current := recording()) and current is not self.made_in:
            current.refuse("changes a list that was made outside the function")

    def copy(self) -> Store:
        """Return a store with the same items, and no new device memory."""
        return Store(self.op, self.dtype, self.context, list(self.slots), self.arena)

    def state(self) -> pickles.State:
        """Return the slots' shapes, and the items end to end on the host, for a pickle."""
        items = [item for item in self.slots if item]
        values = np.empty(self._live_size(), self.dtype)
        if values.size:
            wrap(self.joined(items, values.shape, None, "")).numpy(values)
        return {"shapes": [item and item.shape for item in self.slots], "values": values}

    def restore(self, state: pickles.State) -> None:
        """Fill an empty store from `state`, on the current device."""
        parts = [shape for shape in state["shapes"] if shape is not None]
        items = iter(self.add(state["values"], parts) if parts else ())
        self.slots = [None if shape is None else next(items) for shape in state["shapes"]]

    def position(self, index: object, what: str, *, grows: bool = False) -> int:
        """Return a slot's number. With `grows`, it may lie past the end."""
        if isinstance(index, Array) and not index.shape:
            index = index.item()
        number = layout.integer(index, f"{what}: the position")
        if number < -len(self.slots) or number >= (_MOST_ITEMS if grows else len(self.slots)):
            raise IndexError(
                f"{what}: position {number} is out of range for {len(self.slots)} items"
            )
        return number + len(self.slots) if number < 0 else number

    def positions(self, indices: Readable, what: str, *, grows: bool = False) -> list[int]:
        """Return several slots' numbers."""
        listed = operands.integers(indices, f"{what}: indices")
        return [self.position(index, what, grows=grows) for index in listed]

    def checked(self, value: Readable, what: str) -> Source:
        """Return a value to store. An array must have the list's dtype, and be on its device."""
        if isinstance(value, list | tuple) or type(value) in PYTHON_SCALARS:
            return operands.source_like(value, self.dtype, what)
        source = operands.source(value, what)
        if source.dtype != self.dtype:
            raise TypeError(f"{what}: the list holds {self.dtype}, got {source.dtype}")
        if isinstance(source, View):
            self._require_device(source.context, what)
        return source

    def _require_device(self, context: Context | None, what: str) -> None:
        if self.context and context and context is not self.context:
            specs = f"{self.context.device.spec} and {context.device.spec}"
            raise ValueError(f"{what}: the operands are on two devices, {specs}; use to_device")

    def device_for(self, source: object) -> Context:
        """Return its own device or, until it has one, that of `source` or the current one."""
        if self.context is None and isinstance(source, View):
            return source.context
        return self.context or context_of(selection.device())

    def add(self, source: Source, parts: Sequence[Shape]) -> list[Item]:
        """Copy a value into the arena, and return it cut into items for the caller to `put`."""
        self.require_changeable()
        room, start = self._reserve(self.device_for(source), source.size)
        if isinstance(source, View):
            elementwise.copy(room.dense(source.shape), source)
        else:
            transfer.write(room, source)
        return _end_to_end(start, parts)

    def add_from(self, other: Store, what: str) -> list[Item | None]:
        """Return another store's slots, having copied into this arena any items not yet in it."""
        self.require_changeable()
        self._require_device(other.context, what)
        if other.arena is None or other.arena is self.arena:
            return list(other.slots)
        source, items = other.arena.view, [item for item in other.slots if item]
        room, start = self._reserve(source.context, sum(prod(item.shape) for item in items))
        self._join(room, source, items)
        moved = iter(_end_to_end(start, [item.shape for item in items]))
        return [item and next(moved) for item in other.slots]

    def put(self, positions: Sequence[int], items: Sequence[Item | None]) -> None:
        """Set slots in order, adding unset ones as needed."""
        self.require_changeable()
        self.slots += [None] * (max(positions, default=-1) + 1 - len(self.slots))
        for position, item in zip(positions, items, strict=True):
            self.slots[position] = item

    def truncate(self, count: int) -> None:
        """Drop the slots from `count` on, and most of the arena if little of it is left in use."""
        self.require_changeable()
        self._longest = max(self._longest, len(self.slots))
        del self.slots[count:]
        if not self.slots:
            self.arena = None
        elif self.arena and 4 * count <= self._longest:  # seldom, so that popping stays O(1)
            self._longest = count
            if 8 * self._live_size() < self.arena.view.size:
                with suppress(OutOfMemoryError):
                    self._reallocate(self.arena.view.context, 0)

    def _live_size(self) -> int:
        return sum(prod(item.shape) for item in self.slots if item)

    def _reserve(self, context: Context, size: int) -> tuple[View, int]:
        # A copy made while a plan is recorded must not append to the arena that it shares.
        arena = self.arena if self.arena and recording() in (None, self.arena.made_in) else None
        if arena is None or (start := arena.reserve(size)) is None:
            arena, start = self._reallocate(context, size)
        return arena.view.dense((size,), start * self.dtype.itemsize), start

    def _reallocate(self, context: Context, size: int) -> tuple[_Arena, int]:
        """Move the live items to a new arena, and return it with the start of `size` more."""
        items, live = [item for item in self.slots if item], self._live_size()
        needed = live + size
        # The spare room grows with the number of slots too, since a move costs the host a step for
        # each. There is little of it if memory is short, and in a first arena, since many lists are
        # made in one piece.
        spares = [live + len(self.slots)] * bool(self.arena) + [needed // 16]
        for spare in spares:
            with suppress(OutOfMemoryError):
                view = allocate(context, (needed + spare,), self.dtype)
                break
        else:
            view = allocate(context, (needed,), self.dtype)
        if self.arena:
            self._join(view.dense((live,)), self.arena.view, items)
        elif live:  # with no arena, every item is zeros
            elementwise.copy(view.dense((live,)), self.dtype.type(0))
        moved = iter(_end_to_end(0, [item.shape for item in items]))
        self.slots = [item and next(moved) for item in self.slots]
        self.arena, self.context = _Arena(view, needed), context
        return self.arena, live

    def _join(
        self, out: View, source: View, items: Sequence[Item], found: Sequence[Shape] = ()
    ) -> None:
        starts = np.fromiter(map(_START, items), INT64, len(items))
        if len(found := found or _shapes(items)) == 1:
            sizes = np.full(len(items), prod(found[0]), INT64)
        else:
            sizes = np.fromiter(map(prod, found), INT64, len(items))
        execution.run(self.op, self.dtype, (out,), (source,), True, starts=starts, sizes=sizes)

    def read(self, item: Item) -> Array:
        """Return an item as a read-only array."""
        if self.arena is None or item.start == _ZEROS:
            return wrap(self.joined([item], item.shape, None, "").read_only())
        return wrap(self.arena.view.dense(item.shape, item.start * self.dtype.itemsize).read_only())

    def stack(
        self, items: Sequence[Item], known: shapes.Pattern, out: Array | None, what: str
    ) -> Array:
        """Return items of one shape as the rows of a new array."""
        found = _shapes(items)
        shape = checked_shape((len(items), *shapes.complete(known, found, what)), what)
        return result(out, self.joined(items, shape, out, what, found))

    def concat(
        self, items: Sequence[Item], known: shapes.Pattern, out: Array | None, what: str
    ) -> tuple[Array, HostArray]:
        """Return items joined along their first axis, and their lengths."""
        shape = shapes.concatenated(known, [item.shape for item in items], what)
        lengths = np.array([item.shape[0] for item in items], INT64)
        return result(out, self.joined(items, shape, out, what)), lengths

    def joined(
        self,
        items: Sequence[Item],
        shape: Shape,
        out: Array | None,
        what: str,
        found: Sequence[Shape] = (),
    ) -> View:
        """Return items end to end, in an array of this shape. `found` is `_shapes(items)` or ()."""
        given = out._view if isinstance(out, Array) else None
        self._require_device(given.context if given else None, what)
        target = operands.output(out, self.device_for(given), shape, self.dtype, what)
        if self.arena:
            self._join(target, self.arena.view, items, found)
        else:
            elementwise.copy(target, self.dtype.type(0))
        return target


def _shapes(items: Sequence[Item]) -> list[Shape]:
    """Return each item's shape, or just one if all are alike.

    Counting one shape, mostly by identity, is several times quicker than hashing each.
    """
    every = list(map(_SHAPE, items))
    return every[:1] if not every or every.count(every[0]) == len(every) else every


def _end_to_end(start: int, parts: Sequence[Shape]) -> list[Item]:
    return list(map(Item, accumulate(map(prod, parts), initial=start), parts))


def count(value: object, what: str) -> int:
    """Return a number of items."""
    if not 0 <= (number := layout.integer(value, what)) <= _MOST_ITEMS:
        raise ValueError(f"{what} must be from 0 to 2^31 - 1, got {number}")
    return number
