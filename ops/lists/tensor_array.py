"""`TensorArray`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import NoReturn

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import methods_as_ops
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.ops.in_place import add_
from gpuhal.ops.indexing.scatter import scatter
from gpuhal.ops.lists import segments, shapes, store
from gpuhal.ops.lists.arena import Item, zeros
from gpuhal.ops.lists.store import Store
from gpuhal.runtime import dtypes, pickles, selection
from gpuhal.runtime.device import context_of
from gpuhal.runtime.dtypes import DType, HostArray
from gpuhal.runtime.view import Shape

_OP = register(Implementation("tensor_array", segments.on_device, segments.on_host, moves=True))


@methods_as_ops
class TensorArray:
    """Slots that are each written once and then read, as in a loop's forward and backward pass.

    A slot takes one write, and none after it has been read. With `clear_after_read` it also gives
    one read, and then frees its item. `dynamic_size` lets a write past the end grow the array.

    An unset slot reads as zeros if its shape is known: from `element_shape` or, with
    `identical_element_shapes`, from the first write. Items are values, positions may be negative
    and refused calls change nothing, all as in `TensorList`.

    >>> a = ops.TensorArray("int32", 0, dynamic_size=True)
    >>> a.write(0, [1, 2])
    >>> a.write(1, [3, 4])
    >>> a.stack().numpy().tolist()
    [[1, 2], [3, 4]]
    """

    __slots__ = (
        "_clears",
        "_closed",
        "_dynamic",
        "_forward_shapes",
        "_gradient",
        "_identical",
        "_pattern",
        "_read",
        "_store",
        "_sums",
        "_written",
    )

    def __init__(
        self,
        dtype: DTypeLike,
        size: int,
        *,
        element_shape: Iterable[int | None] | None = None,
        dynamic_size: bool = False,
        clear_after_read: bool = True,
        identical_element_shapes: bool = False,
        device: selection.DeviceLike = None,
    ) -> None:
        self._pattern = shapes.pattern(element_shape, "TensorArray: element_shape")
        context = None if device is None else context_of(selection.device(device))
        slots: list[Item | None] = [None] * store.count(size, "TensorArray: size")
        self._store = Store(_OP, dtypes.supported(dtype, "TensorArray"), context, slots)
        self._dynamic = dynamic_size
        self._clears = clear_after_read
        self._identical = identical_element_shapes
        self._written: dict[int, Shape] = {}  # the gradient array needs cleared items' shapes too
        self._read: set[int] = set()
        self._closed = self._sums = False
        self._forward_shapes: dict[int, Shape] = {}
        self._gradient: TensorArray | None = None

    @property
    def dtype(self) -> DType:
        """The dtype of every item."""
        return self._store.dtype

    def __len__(self) -> int:
        self._require_open("__len__")
        return len(self._store.slots)

    def write(self, index: int | Array, x: Readable) -> None:
        """Store a snapshot of `x` in a slot."""
        what = self._require_open("write")
        position = self._store.position(index, what, grows=self._dynamic)
        source = self._store.checked(x, what)
        self._write([position], source, [source.shape], what)

    def scatter(self, indices: Readable, x: Readable) -> None:
        """Write the rows of `x` to these slots."""
        what = self._require_open("scatter")
        positions = self._store.positions(indices, what, grows=self._dynamic)
        source = self._store.checked(x, what)
        self._write(
            positions, source, shapes.rows(source.shape, len(positions), f"{what}: x"), what
        )

    def split(self, x: Readable, lengths: Readable) -> None:
        """Cut the first axis of `x` into pieces of these lengths, and write one to each slot."""
        what = self._require_open("split")
        source = self._store.checked(x, what)
        parts = shapes.pieces(source.shape, lengths, what)
        if len(parts) < len(self) or (len(parts) > len(self) and not self._dynamic):
            raise ValueError(f"{what}: there are {len(parts)} lengths for {len(self)} slots")
        self._write(range(len(parts)), source, parts, what)

    def read(self, index: int | Array) -> Array:
        """Return a slot's item, read-only."""
        what = self._require_open("read")
        positions = [self._store.position(index, what)]
        value = self._store.read(*self._items(positions, what))
        self._mark_read(positions)
        return value

    def gather(self, indices: Readable, *, out: Array | None = None) -> Array:
        """Read these slots, whose items must have one shape, into the rows of a new array."""
        what = self._require_open("gather")
        return self._stack(self._store.positions(indices, what), out, what)

    def stack(self, *, out: Array | None = None) -> Array:
        """Like `gather`, for every slot."""
        what = self._require_open("stack")
        return self._stack(range(len(self)), out, what)

    def concat(self, *, out: Array | None = None) -> tuple[Array, HostArray]:
        """Read every slot; return the items joined along their first axis, and their lengths."""
        what = self._require_open("concat")
        positions = range(len(self))
        joined = self._store.concat(self._items(positions, what), self._pattern, out, what)
        self._mark_read(positions)
        return joined

    def grad(self) -> TensorArray:
        """Return the array of this one's gradients, the same one each time, and fix the size.

        It sums repeated writes to a slot, and its unset slots are zeros shaped as the items here.
        """
        self._require_open("grad")
        if self._gradient is None:
            self._store.require_changeable()
            gradient = TensorArray(self.dtype, len(self), element_shape=self._pattern)
            gradient._store.context = self._store.context
            gradient._identical, gradient._sums = self._identical, True
            gradient._forward_shapes = self._written
            self._gradient, self._dynamic = gradient, False
        return self._gradient

    def close(self) -> None:
        """Free the items. Arrays that were read stay valid, and any further use is an error."""
        self._store.require_changeable()
        self._closed = True
        self._store.slots, self._store.arena = [], None

    def _require_open(self, method: str) -> str:
        """Refuse a closed array, and return the method's name for error messages."""
        if self._closed:
            raise ValueError(f"TensorArray.{method}: the array is closed")
        return f"TensorArray.{method}"

    def _write(
        self, positions: Sequence[int], source: Source, parts: list[Shape], what: str
    ) -> None:
        self._store.require_changeable()
        pattern, added = self._pattern, dict[int, Shape]()
        for position, shape in zip(positions, parts, strict=True):
            if position in self._read:
                raise ValueError(f"{what}: slot {position} has already been read")
            earlier = self._written.get(position, added.get(position))
            if earlier is not None and not self._sums:
                raise ValueError(f"{what}: slot {position} has already been written")
            shapes.merge(self._forward_shapes.get(position, earlier), shape, what)
            merged = shapes.merge(pattern, shape, what)
            pattern = merged if self._identical else pattern
            added[position] = shape
        if len(added) < len(parts) or any(position in self._written for position in added):
            source = self._summed(positions, source, added)
        self._store.put(list(added), self._store.add(source, list(added.values())))
        self._pattern = pattern
        self._written.update(added)

    def _summed(self, positions: Sequence[int], source: Source, slots: dict[int, Shape]) -> Source:
        """Return the items of `slots` plus the gradients in `source`, end to end."""
        items = [self._store.slots[p] or zeros(shape) for p, shape in slots.items()]
        context = self._store.device_for(source)
        gradients = wrap(operands.on_device(source, context))
        with context.device:
            sums = wrap(self._store.joined(items, (sum(map(prod, slots.values())),), None, ""))
        if len(slots) == len(positions):
            add_(sums.reshape(gradients.shape), gradients)
        else:
            rows = {position: row for row, position in enumerate(slots)}
            indices = np.array([rows[position] for position in positions])
            scatter(sums.reshape(len(slots), *gradients.shape[1:]), indices, gradients, op="add")
        return sums._view

    def _items(self, positions: Sequence[int], what: str) -> list[Item]:
        items, taken = [], set()
        for position in positions:
            if self._clears and (position in self._read or position in taken):
                raise ValueError(
                    f"{what}: slot {position} was cleared by an earlier read; "
                    "pass clear_after_read=False to read twice"
                )
            taken.add(position)
            known = self._forward_shapes.get(position, self._pattern)
            items.append(self._store.slots[position] or zeros(shapes.complete(known, (), what)))
        return items

    def _stack(self, positions: Sequence[int], out: Array | None, what: str) -> Array:
        stacked = self._store.stack(self._items(positions, what), self._pattern, out, what)
        self._mark_read(positions)
        return stacked

    def _mark_read(self, positions: Sequence[int]) -> None:
        self._store.require_changeable()
        self._read.update(positions)
        if self._clears:
            self._store.put(positions, [None] * len(positions))
            if len(self._read) == len(self):
                self._store.arena = None

    def __copy__(self) -> NoReturn:
        raise TypeError("a TensorArray cannot be copied")

    def __deepcopy__(self, memo: object) -> NoReturn:
        self.__copy__()

    def __reduce__(self) -> pickles.Reduced:
        # A pickle keeps objects' identity, so `_written` stays the gradient's `_forward_shapes`.
        return pickles.reduced(
            "TensorArray",
            element_shape=self._pattern,
            dynamic_size=bool(self._dynamic),
            clear_after_read=bool(self._clears),
            identical_element_shapes=bool(self._identical),
            written=self._written,
            read=sorted(self._read),
            closed=self._closed,
            sums=self._sums,
            forward_shapes=self._forward_shapes,
            gradient=self._gradient,
            **self._store.state(),
        )

    def __repr__(self) -> str:
        state = "closed" if self._closed else f"{len(self)} {self.dtype} slots"
        return f"<TensorArray: {state}>"


@pickles.reads("TensorArray", 1)
def _restored(state: pickles.State) -> TensorArray:
    made = TensorArray(
        state["values"].dtype,
        0,
        element_shape=state["element_shape"],
        dynamic_size=state["dynamic_size"],
        clear_after_read=state["clear_after_read"],
        identical_element_shapes=state["identical_element_shapes"],
    )
    made._store.restore(state)
    made._written, made._read = state["written"], set(state["read"])
    made._closed, made._sums = state["closed"], state["sums"]
    made._forward_shapes, made._gradient = state["forward_shapes"], state["gradient"]
    return made
