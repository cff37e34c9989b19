"""Reading a subscript that has arrays in it, by NumPy's rules."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gpuhal.arrays import casting
from gpuhal.arrays.array import wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.operands import Source
from gpuhal.engines import elementwise
from gpuhal.expressions.rows import Row
from gpuhal.ops.indexing import keys, masks
from gpuhal.ops.indexing.keys import Bounds
from gpuhal.runtime import host_data, layout
from gpuhal.runtime.dtypes import BOOL, INT64, UINT64
from gpuhal.runtime.view import DeviceArray, Shape, View, allocate, checked_shape

_ARRAYS = (DeviceArray, np.ndarray, list, tuple, range, bool, np.bool_)
# Wrapped, a huge index would count from the end.
_SATURATE = Row("saturate", "u64 x -> i64", "x >> 63 ? HAL_I64_MAX : (i64)x")


@dataclass(frozen=True, slots=True)
class Subscript:
    """What is left of a subscript once its integers and slices have made a view."""

    op: str
    view: View
    first: int
    """The view's indexed axes lie together from here on, where the result has the indices' axes."""
    entries: tuple[Source, ...]
    """Integer arrays for one axis each, and masks for as many as they have."""
    labels: Shape
    """Each indexed axis's number in the original array."""

    @property
    def lone_mask(self) -> Source | None:
        """The only entry, if that is a mask."""
        entry = self.entries[0]
        return entry if len(self.entries) == 1 and entry.dtype == BOOL else None

    def result_shape(self, listed: Shape) -> Shape:
        """Return the shape of what is selected, if the indices broadcast to `listed`."""
        shape = self.view.shape
        return shape[: self.first] + listed + shape[self.first + len(self.labels) :]


def _is_array(entry: Any) -> bool:
    """Another library's array is one too, even if it has `__index__`."""
    foreign = hasattr(entry, "__array__") and not isinstance(entry, np.generic)
    return foreign or isinstance(entry, _ARRAYS)


def _array(entry: Any, op: str) -> Source:
    """Return an entry of a subscript as an array of integers or bools."""
    if isinstance(entry, range):
        entry = layout.listed(entry, f"{op}: an index")
    try:
        checked = operands.source(entry, f"{op}: an index")
        if checked.dtype.kind == "b":
            return checked
        return keys.checked_indices(entry, op)
    except TypeError as error:
        raise IndexError(f"{error}; an index array holds integers or bools") from None


def parse(view: View, key: Any, op: str) -> Subscript:
    """Apply the basic part of a subscript. One with no array at all acts as if `True` led it."""
    given = key if isinstance(key, tuple) else (key,)
    operands.context_for(op, *given, wrap(view))
    entries = [_array(e, op) if _is_array(e) else e for e in given]
    if len(entries) == 1 and _is_whole_mask(entries[0], view):  # the usual case, found quickly
        view.settle()
        return Subscript(op, view, 0, (entries[0],), tuple(range(len(view.shape))))
    if not any(isinstance(entry, View | np.ndarray) for entry in entries):
        entries.insert(0, np.array(True))
    widths = [_width(entry) for entry in entries]
    if (spare := len(view.shape) - sum(widths)) < 0:
        raise IndexError(f"{op}: {sum(widths)} indices are too many for shape {view.shape}")

    basic: list[Any] = []
    arrays: list[Source] = []
    indexed: list[int] = []  # axes of the new view
    labels: list[int] = []
    advanced: list[int] = []  # places in the subscript; beside an array, an integer counts too
    axis = kept = first = 0
    for place, (entry, width) in enumerate(zip(entries, widths, strict=True)):
        if entry is None or entry is Ellipsis or isinstance(entry, slice):
            basic.append(entry)
            axis += spare if entry is Ellipsis else width
            kept += spare if entry is Ellipsis else 1
            continue
        first = first if advanced else kept
        advanced.append(place)
        if isinstance(entry, View | np.ndarray):
            if entry.dtype == BOOL:
                entry = _fitted(entry, view.shape[axis : axis + width], op)
            basic += [slice(None)] * width or [None]
            arrays.append(entry)
            indexed += range(kept, kept + max(width, 1))
            labels += range(axis, axis + max(width, 1))
            kept += max(width, 1)
        else:
            basic.append(entry)
        axis += width

    view = layout.index(view, tuple(basic), op)
    if advanced[-1] - advanced[0] >= len(advanced):
        first = 0
        view = layout.permute(
            view, indexed + [a for a in range(len(view.shape)) if a not in indexed]
        )
    return Subscript(op, view, first, tuple(arrays), tuple(labels))


def _is_whole_mask(entry: Any, view: View) -> bool:
    return isinstance(entry, View) and entry.dtype == BOOL and entry.shape == view.shape != ()


def _width(entry: Any) -> int:
    """Return how many axes of the array an entry uses up."""
    if isinstance(entry, View | np.ndarray) and entry.dtype == BOOL:
        return len(entry.shape)
    return int(entry is not None and entry is not Ellipsis)


def _fitted(mask: Source, shape: Shape, op: str) -> Source:
    """Return a mask of `shape`, or of the new axis that a 0-d one indexes."""
    if not shape:
        return mask.dense((1,)) if isinstance(mask, View) else mask.reshape(1)
    if mask.shape == shape:
        return mask
    if all(own in (0, extent) for own, extent in zip(mask.shape, shape, strict=True)):
        return np.broadcast_to(False, shape)  # NumPy lets an empty mask fit any axis
    raise IndexError(f"{op}: a mask of shape {mask.shape} cannot index axes of shape {shape}")


def resolve(subscript: Subscript) -> tuple[View, View, Shape, Bounds]:
    """Return the view, the indices, the shape of their list, and their bounds.

    For several axes, the indices are tuples along one more axis. A mask on the device waits.
    """
    op, view, first, labels = subscript.op, subscript.view, subscript.first, subscript.labels
    context, mask = view.context, subscript.lone_mask
    if mask is not None and (flat := layout.reshape(view, subscript.result_shape((mask.size,)))):
        found = masks.positions(masks.count(mask, context))
        return flat, found, found.shape, Bounds(op, first, (mask.size,), INT64, True)

    arrays: list[Source] = []
    for entry in subscript.entries:
        if entry.dtype != BOOL:
            arrays.append(entry)
        elif isinstance(entry, View) or host_data.distinct(entry).size < entry.size:
            chosen = masks.count(entry, context)
            arrays += [masks.positions(chosen, axis) for axis in range(len(entry.shape))]
        else:
            arrays += entry.nonzero()
    shapes = [array.shape for array in arrays]
    try:
        listed = np.broadcast_shapes(*shapes) if len(shapes) > 1 else shapes[0]
    except ValueError:
        raise IndexError(f"{op}: indices of shapes {shapes} do not broadcast") from None

    extents = view.shape[first : first + len(labels)]
    # Memory comes first, so that broadcast indices that could never fit are not read through.
    if len(arrays) == 1:
        indices = operands.on_device(arrays[0], context)
    else:
        indices = allocate(context, checked_shape((*listed, len(arrays)), op), INT64)
    for array, extent, label in zip(arrays, extents, labels, strict=True):
        if not isinstance(array, View) and (0 not in listed or not array.shape):
            stored = host_data.distinct(array)
            for value in int(stored.min()), int(stored.max()):
                if not -extent <= value < extent:
                    raise Bounds(op, label, (extent,), INT64, True).error(1, value)
    if len(arrays) > 1:
        for place, array in enumerate(arrays):
            column = layout.index(indices, (..., place))
            huge = isinstance(array, View) and array.dtype is UINT64
            write = partial(elementwise.apply, _SATURATE) if huge else elementwise.copy
            write(column, casting.for_kernel(array, INT64, context))
    return view, indices, listed, Bounds(op, first, extents, indices.dtype, True, labels)
