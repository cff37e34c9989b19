"""The slots behind both kinds of list. Their items lie in an arena, which copies share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import prod

import numpy as np

from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.registry import Implementation
from gpuhal.engines import elementwise
from gpuhal.hal import OutOfMemoryError
from gpuhal.ops.lists import shapes
from gpuhal.ops.lists.arena import Arena, Item, shapes_of, size_of
from gpuhal.runtime import layout, pickles, selection, transfer
from gpuhal.runtime.activity import Recording, recording
from gpuhal.runtime.device import Context, context_of
from gpuhal.runtime.dtypes import INT64, PYTHON_SCALARS, DType, HostArray
from gpuhal.runtime.view import Shape, View, checked_shape

_MOST_ITEMS = 2**31 - 1


@dataclass
class Store:
    """A list's slots, each of which is None or an item. A method that raises changes no slot."""

    op: Implementation
    dtype: DType
    context: Context | None
    """None until it is given a device or stores something."""
    slots: list[Item | None]
    arena: Arena | None = None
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
        values = np.empty(size_of(items), self.dtype)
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
        context = self.device_for(source)
        if isinstance(source, View):
            return self._add(
                context, parts, lambda room: elementwise.copy(room.dense(source.shape), source)
            )
        return self._add(context, parts, partial(transfer.write, host=source))

    def add_from(self, other: Store, what: str) -> list[Item | None]:
        """Return another store's slots, having copied into this arena any items not yet in it."""
        self.require_changeable()
        self._require_device(other.context, what)
        if other.arena is None or other.arena is self.arena:
            return list(other.slots)
        items = [item for item in other.slots if item]
        parts, write = [item.shape for item in items], partial(other.arena.join, items=items)
        moved = iter(self._add(other.device_for(None), parts, write))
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
        dropped = len(self.slots) - count
        del self.slots[count:]
        if not self.slots:
            self.arena = None
        elif self.arena:
            self.arena.note_dropped(dropped)

    def _add(
        self, context: Context, parts: Sequence[Shape], write: Callable[[View], None]
    ) -> list[Item]:
        # A copy made while a plan is recorded must not append to the arena that it shares. Nor can
        # one that finds no memory for the other copies' items as well as its own.
        if self.arena and recording() in (None, self.arena.made_in):
            with suppress(OutOfMemoryError):
                return self.arena.add(parts, write)
        size = sum(map(prod, parts))
        if self.arena:
            arena = self.arena.split_off(filter(None, self.slots), size)
        else:
            arena = Arena.with_room(self.op, context, self.dtype, size)
        items = arena.add(parts, write)
        self.arena, self.context = arena, context
        return items

    def read(self, item: Item) -> Array:
        """Return an item as a read-only array."""
        stored = self.arena.view_of(item) if self.arena else None
        return wrap((stored or self.joined([item], item.shape, None, "")).read_only())

    def stack(
        self, items: Sequence[Item], known: shapes.Pattern, out: Array | None, what: str
    ) -> Array:
        """Return items of one shape as the rows of a new array."""
        found = shapes_of(items)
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
        """Return items end to end, in an array of this shape. `found` is as for `Arena.join`."""
        given = out._view if isinstance(out, Array) else None
        self._require_device(given.context if given else None, what)
        target = operands.output(out, self.device_for(given), shape, self.dtype, what)
        if self.arena:
            self.arena.join(target, items, found)
        else:
            elementwise.copy(target, self.dtype.type(0))
        return target


def count(value: object, what: str) -> int:
    """Return a number of items."""
    if not 0 <= (number := layout.integer(value, what)) <= _MOST_ITEMS:
        raise ValueError(f"{what} must be from 0 to 2^31 - 1, got {number}")
    return number
