"""`TensorList`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Self, cast

from numpy.typing import DTypeLike

from gpuhal.arrays.array import Array
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import methods_as_ops, unscheduled_op
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.ops.lists import segments, shapes, store
from gpuhal.ops.lists.arena import Item, zeros
from gpuhal.ops.lists.store import Store
from gpuhal.runtime import dtypes, pickles, selection
from gpuhal.runtime.device import context_of
from gpuhal.runtime.dtypes import DType, HostArray
from gpuhal.runtime.view import Shape

_OP = register(Implementation("tensor_list", segments.on_device, segments.on_host, moves=True))


@methods_as_ops
class TensorList:
    """A list of arrays of one dtype, on one device, whose items are values.

    Storing takes a snapshot, and reading gives a read-only array. Negative positions count from
    the end. A call that is refused leaves the list as it was.

    `element_shape` constrains the items; None, alone or for an extent, means any. The list starts
    with `size` unset items, which read as zeros, and never grows past `max_size`. With no `device`,
    it lives where its first item does. Like a Python list, one list is for one thread at a time.

    >>> t = ops.TensorList("int32", (2,), size=1)
    >>> t.append([1, 2])
    >>> t.stack().numpy().tolist()
    [[0, 0], [1, 2]]
    """

    __slots__ = ("_inferred", "_max_size", "_pattern", "_store")

    def __init__(
        self,
        dtype: DTypeLike,
        element_shape: Iterable[int | None] | None = None,
        *,
        size: int = 0,
        max_size: int | None = None,
        device: selection.DeviceLike = None,
    ) -> None:
        self._pattern = shapes.pattern(element_shape, "TensorList: element_shape")
        self._max_size = None if max_size is None else store.count(max_size, "TensorList: max_size")
        context = None if device is None else context_of(selection.device(device))
        self._store = Store(_OP, dtypes.supported(dtype, "TensorList"), context, [])
        self._inferred: Shape | None = None  # the result of `_unset_shape`, until it may change
        self.resize(size)

    @classmethod
    def from_array(cls, x: Readable) -> Self:
        """Return a list of the rows of `x`.

        >>> len(ops.TensorList.from_array(gh.zeros((3, 2))))
        3
        """
        source = operands.source(x, "TensorList.from_array: x")
        parts = shapes.rows(source.shape, None, "TensorList.from_array: x")
        return cls._from_parts(source, parts, source.shape[1:])

    @classmethod
    def split(cls, x: Readable, lengths: Readable) -> Self:
        """Return a list of the pieces that `lengths` cut the first axis of `x` into.

        >>> [item.shape for item in ops.TensorList.split(gh.zeros((3, 2)), [1, 2])]
        [(1, 2), (2, 2)]
        """
        source = operands.source(x, "TensorList.split: x")
        parts = shapes.pieces(source.shape, lengths, "TensorList.split")
        return cls._from_parts(source, parts, (None, *source.shape[1:]))

    @classmethod
    def _from_parts(cls, source: Source, parts: list[Shape], pattern: shapes.Pattern) -> Self:
        made = cls(source.dtype, pattern)
        made._set(range(len(parts)), source, parts, "TensorList")
        return made

    @property
    def dtype(self) -> DType:
        """The dtype of every item."""
        return self._store.dtype

    @property
    def element_shape(self) -> shapes.Pattern:
        """The items' shape as it was declared."""
        return self._pattern

    def __len__(self) -> int:
        return len(self._store.slots)

    def __iter__(self) -> Iterator[Array]:
        frozen = self.copy()
        return map(frozen._store.read, frozen._items(range(len(self)), "TensorList"))

    @unscheduled_op
    def __getitem__(self, index: int | Array) -> Array:
        (item,) = self._items([self._store.position(index, "TensorList")], "TensorList")
        return self._store.read(item)

    @unscheduled_op
    def __setitem__(self, index: int | Array, x: Readable) -> None:
        position = self._store.position(index, "TensorList")
        source = self._store.checked(x, "TensorList")
        self._set([position], source, [source.shape], "TensorList")

    def append(self, x: Readable) -> None:
        """Add an item at the end, in amortised constant time."""
        source = self._store.checked(x, "TensorList.append")
        self._set([len(self)], source, [source.shape], "TensorList.append")

    def insert(self, index: int | Array, x: Readable) -> None:
        """Put an item before the one at `index`, or at the end if that is the list's length.

        As in ONNX's SequenceInsert, and unlike in a Python list, a position beyond either end is an
        `IndexError`. No other item moves on the device.

        >>> t = ops.TensorList.from_array(gh.asarray([1, 3]))
        >>> t.insert(-1, 2)
        >>> t.stack().tolist()
        [1, 2, 3]
        """
        what = "TensorList.insert"
        position = self._store.position(index, what, grows=True)
        if position > len(self):
            raise IndexError(f"{what}: position {position} is out of range for {len(self)} items")
        source = self._store.checked(x, what)
        self._set([len(self)], source, [source.shape], what)
        self._store.slots.insert(position, self._store.slots.pop())

    def pop(self) -> Array:
        """Remove and return the last item. If that is unset, `element_shape` must be complete."""
        self._store.require_changeable()
        if not self._store.slots:
            raise IndexError("TensorList.pop: the list is empty")
        last = self._store.slots[-1]
        value = self._store.read(
            last or zeros(shapes.complete(self._pattern, (), "TensorList.pop"))
        )
        self.resize(len(self) - 1)
        return value

    def extend(self, other: TensorList | Iterable[Readable]) -> None:
        """Add the items of another list, in one launch, or of any iterable, all or none."""
        self._store.require_changeable()
        what = "TensorList.extend"
        if not isinstance(other, Iterable):
            raise TypeError(f"{what}: expected a TensorList or an iterable, got {other!r}")
        if not isinstance(other, TensorList):
            staged = TensorList(self.dtype, self._pattern)
            staged._store.context = self._store.context
            for each in other:
                staged.append(each)
            other = staged
        if other.dtype is not self.dtype:
            raise TypeError(f"{what}: the list holds {self.dtype}, got {other.dtype}")
        shapes.merge(self._pattern, other._pattern, what)
        self._require_fit(
            len(self) + len(other), (item.shape for item in other._store.slots if item), what
        )
        added = self._store.add_from(other._store, what)
        if shapes.is_complete(other._pattern) and not shapes.is_complete(self._pattern):
            unset = zeros(other._unset_shape(what))  # or they would lose their shape here
            added = [item or unset for item in added]
        self._store.slots += added
        self._inferred = None

    def resize(self, size: int) -> None:
        """Drop items from the end, or add unset ones, until there are `size`."""
        self._store.require_changeable()
        count = store.count(size, "TensorList: size")
        self._require_fit(count, (), "TensorList")
        if count < len(self):
            self._store.truncate(count)
            self._inferred = None
        self._store.slots += [None] * (count - len(self))

    def copy(self) -> TensorList:
        """Return an independent list with the same items. No device data is copied."""
        twin = TensorList(self.dtype, self._pattern, max_size=self._max_size)
        twin._store = self._store.copy()
        return twin

    def stack(self, *, out: Array | None = None) -> Array:
        """Return the items, which must have one shape, as the rows of a new array."""
        what = "TensorList.stack"
        return self._store.stack(self._items(None, what), self._pattern, out, what)

    def gather(self, indices: Readable, *, out: Array | None = None) -> Array:
        """Like `stack`, for the items at these positions. It waits for those on a device."""
        what = "TensorList.gather"
        items = self._items(self._store.positions(indices, what), what)
        known = self._pattern if items else self._unset_shape(what)
        return self._store.stack(items, known, out, what)

    def scatter(self, indices: Readable, x: Readable) -> None:
        """Set the items at these positions to the rows of `x`, growing the list if need be.

        Of rows for one position, the last wins.
        """
        what = "TensorList.scatter"
        positions = self._store.positions(indices, what, grows=True)
        source = self._store.checked(x, what)
        self._set(positions, source, shapes.rows(source.shape, len(positions), f"{what}: x"), what)

    def concat(self, *, out: Array | None = None) -> tuple[Array, HostArray]:
        """Return the items joined along their first axis, and their lengths as a NumPy array."""
        what = "TensorList.concat"
        return self._store.concat(self._items(None, what), self._pattern, out, what)

    def _require_fit(self, size: int, parts: Iterable[Shape], what: str) -> None:
        if self._max_size is not None and size > self._max_size:
            raise ValueError(f"{what}: {size} items would be more than max_size={self._max_size}")
        for shape in dict.fromkeys(parts):
            shapes.merge(self._pattern, shape, what)

    def _set(self, positions: Sequence[int], source: Source, parts: list[Shape], what: str) -> None:
        self._require_fit(max(positions, default=-1) + 1, parts, what)
        self._store.put(positions, self._store.add(source, parts))
        if any(shape != self._inferred for shape in parts):
            self._inferred = None

    def _unset_shape(self, what: str) -> Shape:
        """An unset item has the declared shape, completed by those of the other items."""
        if self._inferred is None:
            slots = () if shapes.is_complete(self._pattern) else self._store.slots
            self._inferred = shapes.complete(self._pattern, (i.shape for i in slots if i), what)
        return self._inferred

    def _items(self, positions: Iterable[int] | None, what: str) -> list[Item]:
        slots = self._store.slots
        chosen = slots.copy() if positions is None else [slots[position] for position in positions]
        if all(chosen):
            return cast(list[Item], chosen)
        unset = zeros(self._unset_shape(what))
        return [item or unset for item in chosen]

    def __copy__(self) -> TensorList:
        return self.copy()

    def __deepcopy__(self, memo: object) -> TensorList:
        return self.copy()

    def __reduce__(self) -> pickles.Reduced:
        return pickles.reduced(
            "TensorList",
            element_shape=self._pattern,
            max_size=self._max_size,
            **self._store.state(),
        )

    def __repr__(self) -> str:
        return f"<TensorList of {len(self)} {self.dtype} items, element_shape={self._pattern}>"


@pickles.reads("TensorList", 1)
def _restored(state: pickles.State) -> TensorList:
    made = TensorList(state["values"].dtype, state["element_shape"], max_size=state["max_size"])
    made._store.restore(state)
    return made
