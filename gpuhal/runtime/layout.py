"""Indexing, broadcasting, transposing and reshaping views, none of which moves data."""

import operator
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from gpuhal.runtime.dtypes import DType, real_of
from gpuhal.runtime.view import FORM_ALIGNMENT, Form, Shape, View, form_of


def integer(value: Any, what: str) -> int:
    """Return an argument that must be an integer, and not a bool."""
    if type(value) is int:
        return value
    if not isinstance(value, bool | np.bool_) and hasattr(value, "__index__"):
        return operator.index(value)
    raise TypeError(f"{what} must be an integer, got {value!r}")


def require_listable(count: int, what: str) -> None:
    """Refuse more entries than the host could go through one by one, as a broadcast may have."""
    if count >= 2**31:
        raise ValueError(f"{what} has {count} entries, above the limit of 2^31 - 1")


def listed(values: Any, what: str) -> list[Any]:
    """Return an argument's entries."""
    require_listable(operator.length_hint(values), what)
    return list(values)


def checked_axis(axis: Any, rank: int, what: str) -> int:
    """Return an axis, counted from the front."""
    number = integer(axis, what)
    if not -rank <= number < rank:
        raise np.exceptions.AxisError(f"{what} is {number}, out of range for rank {rank}")
    return number % rank


def checked_axes(axes: Any, rank: int, what: str) -> list[int]:
    """Return an axis or a sequence of distinct ones, counted from the front."""
    given = listed(axes, what) if np.iterable(axes) else [axes]
    found = [checked_axis(axis, rank, what) for axis in given]
    if len(set(found)) < len(found):
        raise ValueError(f"{what} {tuple(axes)} repeats an axis")
    return found


def axes_or_all(axes: Any, rank: int, what: str) -> list[int]:
    """Do as `checked_axes` does, and take None for all the axes."""
    return list(range(rank)) if axes is None else checked_axes(axes, rank, what)


def reduced_shape(shape: Shape, axes: Sequence[int], keepdims: bool) -> Shape:
    """Return the shape of a reduction's result."""
    return tuple(1 if a in axes else n for a, n in enumerate(shape) if keepdims or a not in axes)


def with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    """Return a shape with the extent of one axis replaced."""
    return (*shape[:axis], extent, *shape[axis + 1 :])


def _is_basic(entries: Sequence[Any]) -> bool:
    """Say whether an index has no array, list or bool in it, and so gives a view."""
    for entry in entries:
        if type(entry) is int or type(entry) is slice or isinstance(entry, np.integer):
            continue
        # Another library's array of one element may have `__index__`, and still has axes.
        if isinstance(entry, list | tuple | range | bool) or hasattr(entry, "__array__"):
            return False
    return True


def index(view: View, key: Any, what: str = "Array") -> View:
    """Apply NumPy's basic indexing."""
    if (found := index_if_basic(view, key, what)) is None:
        raise IndexError(f"{what}: an index is an integer, a slice, ... or None, got {key!r}")
    return found


def index_if_basic(view: View, key: Any, what: str = "Array") -> View | None:
    """Like `index`, but return None if the key has an array, a list or a bool in it.

    Loops over rows come this way, so it makes one pass, and tries the usual entries first.
    """
    entries = key if isinstance(key, tuple) else (key,)
    extents, steps = view.shape, view.strides
    shape: Shape = ()
    strides: Shape = ()
    axis = shift = 0
    try:
        for entry in entries:
            if type(entry) is slice:
                chosen, stride = range(extents[axis])[entry], steps[axis]
                if count := len(chosen):
                    shift += stride * chosen.start
                    if entry.step is not None and abs(chosen.step) <= extents[axis]:
                        stride *= chosen.step
                shape += (count,)
                strides += (stride,)
                axis += 1
                continue
            if type(entry) is not int:
                if entry is None:
                    shape, strides = (*shape, 1), (*strides, 0)
                    continue
                if not _is_basic(entries):
                    return None
                if entry is Ellipsis:
                    stop = axis + _unindexed_axes(extents, entries, what)
                    shape, strides = shape + extents[axis:stop], strides + steps[axis:stop]
                    axis = stop
                    continue
                entry = _position(entry, what)
            if not -(extent := extents[axis]) <= entry < extent:
                raise IndexError(
                    f"{what}: index {entry} is out of range for axis {axis} of size {extent}"
                )
            shift += steps[axis] * (entry % extent)
            axis += 1
    except (IndexError, TypeError, ValueError) as error:
        if not _is_basic(entries):
            return None
        if not isinstance(error, IndexError):
            raise type(error)(f"{what}: {entry}: {error}") from None
        _unindexed_axes(extents, entries, what)
        raise
    if axis < len(extents):
        shape, strides = shape + extents[axis:], strides + steps[axis:]
    offset = view.offset + shift if view.size else view.offset
    form = form_of(view.context, shape, strides, view.dtype, offset % FORM_ALIGNMENT, view.writable)
    return form.over(view.allocation, offset)


def _unindexed_axes(shape: Shape, entries: Sequence[Any], what: str) -> int:
    """Return how many axes an ellipsis stands for."""
    ellipses = sum(entry is Ellipsis for entry in entries)
    consumed = sum(entry is not None for entry in entries) - ellipses
    if ellipses > 1:
        raise IndexError(f"{what}: an index can have only one ellipsis") from None
    if consumed > len(shape):
        raise IndexError(f"{what}: {consumed} indices are too many for shape {shape}") from None
    return len(shape) - consumed


def _position(entry: Any, what: str) -> int:
    try:
        return integer(entry, what)
    except TypeError:
        raise IndexError(
            f"{what}: an index is an integer, a slice, ..., None, or an array of integers or "
            f"bools, got {type(entry).__name__}"
        ) from None


def broadcast_shape(op: str, **shapes: Shape) -> Shape:
    """Return the shape that named operands broadcast to."""
    distinct = set(shapes.values()) - {()}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else ()
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise ValueError(f"{op}: the shapes do not broadcast: {listed}") from None


def require_broadcast(given: Shape, shape: Shape, what: str) -> None:
    """Refuse an operand that does not broadcast to `shape`."""
    if given != shape and (
        len(given) > len(shape)
        or any(own not in (1, n) for own, n in zip(given[::-1], shape[::-1], strict=False))
    ):
        raise ValueError(f"{what} has shape {given}, which does not broadcast to {shape}")


def broadcast_strides(view: View | Form, shape: Shape) -> Shape:
    """Return the strides with which a view fills a shape that it broadcasts to."""
    if view.shape == shape:
        return view.strides
    own = (0 if n == 1 else stride for n, stride in zip(view.shape, view.strides, strict=True))
    return (0,) * (len(shape) - len(view.shape)) + tuple(own)


def broadcast(view: View, shape: Shape) -> View:
    """Return a read-only view of a shape that `view` broadcasts to."""
    return view.arranged(shape, broadcast_strides(view, shape)).read_only()


def permute(view: View, axes: Sequence[int]) -> View:
    """Reorder the axes."""
    return view.arranged(tuple(view.shape[a] for a in axes), tuple(view.strides[a] for a in axes))


def move_axes(view: View, first: int, to: int, count: int = 1) -> View:
    """Move `count` axes, from `first` on, so that they start at `to`."""
    if first == to:
        return view
    others = [*range(first), *range(first + count, len(view.shape))]
    return permute(view, [*others[:to], *range(first, first + count), *others[to:]])


def diagonal(view: View, offset: int, first: int, second: int) -> View:
    """Replace two axes by a last one, which runs along their diagonal `offset` above the main."""
    row, column = max(-offset, 0), max(offset, 0)
    length = max(min(view.shape[first] - row, view.shape[second] - column), 0)
    rest = permute(view, [a for a in range(len(view.shape)) if a not in (first, second)])
    down, right = view.strides[first], view.strides[second]
    shift = row * down + column * right if length and view.size else 0
    return view.arranged((*rest.shape, length), (*rest.strides, down + right), shift)


def real_part(view: View) -> View:
    """Return the real parts of a complex view."""
    return view.arranged(view.shape, view.strides, 0, real_of(view.dtype))


def imaginary_part(view: View) -> View:
    """Return the imaginary parts of a complex view."""
    real = real_part(view)
    return real.arranged(view.shape, view.strides, real.dtype.itemsize if view.size else 0)


def reinterpret(view: View, dtype: DType) -> View:
    """Return the same bytes as another dtype. If its size differs, so does the last extent."""
    old, new = view.dtype.itemsize, dtype.itemsize
    if old == new:
        shape, strides = view.shape, view.strides
    elif (
        not view.shape
        or (view.strides[-1] != old and view.shape[-1] > 1)
        or view.shape[-1] * old % new
    ):
        raise ValueError(
            f"view: to see {view.dtype} as {dtype}, the last axis must be contiguous and hold a "
            f"multiple of {new} bytes; the shape is {view.shape} and the strides {view.strides}"
        )
    else:
        shape, strides = (*view.shape[:-1], view.shape[-1] * old // new), (*view.strides[:-1], new)
    if any(
        step % new for n, step in zip((2, *shape), (view.offset, *strides), strict=True) if n > 1
    ):
        raise ValueError(f"view: the elements would not be aligned for {dtype}; copy it first")
    return view.arranged(shape, strides, 0, dtype)


def reshape(view: View, shape: Shape) -> View | None:
    """Return the elements in C order under another shape, or None if that needs a copy."""
    if view.contiguous:
        return view.dense(shape)
    # Each new axis must fall within a run of old axes that could be merged into one.
    old = [axis for axis in zip(view.shape, view.strides, strict=True) if axis[0] > 1]
    strides = []
    left, stride = 1, view.dtype.itemsize
    for extent in reversed(shape):
        if left == 1 and extent > 1:
            left, stride = old.pop()
        while left % extent:
            if not old or old[-1][1] != left * stride:
                return None
            left *= old.pop()[0]
        strides.append(stride)
        left, stride = left // extent, stride * extent
    return view.arranged(shape, tuple(reversed(strides)))


def inferred_shape(extents: Sequence[int], size: int, what: str) -> Shape:
    """Fill in a shape's one -1, and check that it holds `size` elements."""
    known = prod(extent for extent in extents if extent != -1)
    shape = tuple(size // known if extent == -1 and known else extent for extent in extents)
    if list(extents).count(-1) > 1 or min(shape, default=0) < 0 or prod(shape) != size:
        raise ValueError(f"{what}: cannot arrange {size} elements in shape {tuple(extents)}")
    return shape
