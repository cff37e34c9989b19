"""Copying arrays into larger or reordered ones."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np

from gpuhal.arrays import casting
from gpuhal.arrays.array import Array, result
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op, unscheduled_op
from gpuhal.dispatch.operands import Readable
from gpuhal.engines import elementwise
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.layout import with_extent
from gpuhal.runtime.view import View, allocate, checked_shape

_AXES_PER_PASS = 3  # rolling k axes at once takes 2^k copies
# Looking up a schedule takes time in the square of the number of arrays, so larger joins have none.
_MOST_SCHEDULED = 64


def _call_unpacked(
    op: str, join: Any, arrays: Iterable[Readable], axis: int | None, out: Array | None
) -> Array:
    """Call the op `join` with each array as an argument, since an op does not look into lists."""
    if not np.iterable(arrays):
        raise TypeError(f"{op}: arrays must be a sequence, got {type(arrays).__name__}")
    listed = list(arrays)
    if not listed:
        raise ValueError(f"{op}: arrays is empty")
    call: Callable[..., Array] = join if len(listed) <= _MOST_SCHEDULED else join.__wrapped__
    return call(axis, out, *listed)


def _views(op: str, arrays: Sequence[Readable], out: Array | None) -> list[View]:
    context = operands.context_for(op, *arrays, out)
    return [operands.view(x, context, f"{op}: arrays[{k}]") for k, x in enumerate(arrays)]


def _join(op: str, views: list[View], axis: int, out: Array | None) -> Array:
    first = views[0].shape
    for k, view in enumerate(views):
        if len(view.shape) != len(first) or with_extent(view.shape, axis, first[axis]) != first:
            raise ValueError(
                f"{op}: arrays[{k}] has shape {view.shape}, which differs from the first one's, "
                f"{first}, outside axis {axis}"
            )
    shape = checked_shape(with_extent(first, axis, sum(view.shape[axis] for view in views)), op)
    dtype = dtypes.promote(*{view.dtype for view in views})
    target = operands.output(out, views[0].context, shape, dtype, op)
    start = 0
    for view in [elementwise.apart_from(view, target) for view in views]:
        place = target.arranged(view.shape, target.strides, start * target.strides[axis])
        casting.assign(place, view)
        start += view.shape[axis]
    return result(out, target)


def _flat(view: View) -> View:
    return elementwise.reshaped(view, (view.size,))


@unscheduled_op
def concat(
    arrays: Sequence[Readable], /, *, axis: int | None = 0, out: Array | None = None
) -> Array:
    """Join arrays along an axis, or flattened if that is None. Each array costs a launch.

    >>> gh.concat([gh.asarray([1, 2]), gh.asarray([3])]).numpy()
    array([1, 2, 3])
    """
    return _call_unpacked("concat", _concatenated, arrays, axis, out)


@op
def _concatenated(axis: int | None, out: Array | None, *arrays: Readable) -> Array:
    views = _views("concat", arrays, out)
    if axis is None:
        return _join("concat", list(map(_flat, views)), 0, out)
    along = layout.checked_axis(axis, len(views[0].shape), "concat: axis")
    return _join("concat", views, along, out)


@unscheduled_op
def stack(arrays: Sequence[Readable], /, *, axis: int = 0, out: Array | None = None) -> Array:
    """Join arrays of one shape along a new axis. Each array costs a launch.

    >>> gh.stack([gh.asarray([1, 2]), gh.asarray([3, 4])], axis=1).numpy().tolist()
    [[1, 3], [2, 4]]
    """
    return _call_unpacked("stack", _stacked, arrays, axis, out)


@op
def _stacked(axis: int, out: Array | None, *arrays: Readable) -> Array:
    views = _views("stack", arrays, out)
    first = views[0].shape
    for k, view in enumerate(views):
        if view.shape != first:
            raise ValueError(f"stack: arrays[{k}] has shape {view.shape}, and the first {first}")
    along = layout.checked_axis(axis, len(first) + 1, "stack: axis")
    key = (*[slice(None)] * along, None)
    return _join("stack", [layout.index(view, key) for view in views], along, out)


@op
def roll(
    x: Readable,
    /,
    shift: int | Sequence[int],
    *,
    axis: int | Sequence[int] | None = None,
    out: Array | None = None,
) -> Array:
    """Shift elements along axes, or in C order. Those that leave one end enter at the other.

    >>> gh.roll(gh.asarray([1, 2, 3]), 1).numpy()
    array([3, 1, 2])
    """
    view = on_common_device("roll", x, out)._view
    source = _flat(view) if axis is None else view
    shifts = operands.integers(shift, "roll: shift")
    axes = operands.integers(0 if axis is None else axis, "roll: axis")
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ValueError(f"roll: shift {shift} and axis {axis} differ in length")
    totals = [0] * len(source.shape)
    for k in range(len(shifts) if len(axes) == 1 else len(axes)):
        along = layout.checked_axis(axes[k % len(axes)], len(totals), "roll: axis")
        totals[along] += shifts[k % len(shifts)]
    target = operands.output(out, view.context, view.shape, view.dtype, "roll")
    moves = [(a, n % source.shape[a]) for a, n in enumerate(totals) if view.size]
    moves = [move for move in moves if move[1]]
    landing = layout.reshape(target, source.shape)
    while len(moves) > _AXES_PER_PASS or landing is None:
        rolled = allocate(view.context, source.shape, view.dtype)
        _roll_axes(rolled, source, moves[:_AXES_PER_PASS])
        source, moves = rolled, moves[_AXES_PER_PASS:]
        if landing is None:
            source, landing = rolled.dense(view.shape), target
    _roll_axes(landing, elementwise.apart_from(source, landing), moves)
    return result(out, target)


def _roll_axes(target: View, source: View, moves: list[tuple[int, int]]) -> None:
    for wraps in product((False, True), repeat=len(moves)):
        written, read = [slice(None)] * len(source.shape), [slice(None)] * len(source.shape)
        for (axis, n), wrapped in zip(moves, wraps, strict=True):
            written[axis] = slice(n) if wrapped else slice(n, None)
            read[axis] = slice(-n, None) if wrapped else slice(-n)
        elementwise.copy(layout.index(target, tuple(written)), layout.index(source, tuple(read)))


@op
def tile(x: Readable, repetitions: Sequence[int], /, *, out: Array | None = None) -> Array:
    """Repeat a whole array along each axis. The shorter of its shape and `repetitions` gets 1s.

    >>> gh.tile(gh.asarray([1, 2]), (2, 2)).numpy().tolist()
    [[1, 2, 1, 2], [1, 2, 1, 2]]
    """
    view = on_common_device("tile", x, out)._view
    counts = checked_shape(repetitions, "tile: repetitions")
    counts = (1,) * (len(view.shape) - len(counts)) + counts
    view = layout.index(view, (None,) * (len(counts) - len(view.shape)))
    shape = checked_shape(
        [n * extent for n, extent in zip(counts, view.shape, strict=True)], "tile"
    )
    target = operands.output(out, view.context, shape, view.dtype, "tile")
    if target.size:
        # Each axis splits into the repetitions and the elements of one. An entry here has an
        # extent, the stride to write by and the stride to read by.
        axes = [(1, 0, 0)]
        for n, extent, to, of in zip(counts, view.shape, target.strides, view.strides, strict=True):
            axes += (axis for axis in [(n, to * extent, 0), (extent, to, of)] if axis[0] > 1)
        split, target_strides, strides = zip(*axes, strict=True)
        elementwise.copy(target.arranged(split, target_strides), view.arranged(split, strides))
    return result(out, target)
