"""Copying arrays into larger or reordered ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from operator import attrgetter
from typing import Any

import numpy as np

from gpuhal.arrays import casting
from gpuhal.arrays.array import Array, result
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op, unscheduled_op
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.engines import elementwise
from gpuhal.ops.shaping import pieces
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType, HostArray
from gpuhal.runtime.layout import with_extent
from gpuhal.runtime.view import Shape, View, allocate, checked_shape

_AXES_PER_PASS = 3  # rolling k axes at once takes 2^k copies
# Up to so many arrays take a launch each, from a schedule. More share launches, and have none.
_FEW_ARRAYS = 24
_MOST_BATCHED_BYTES = 1 << 16  # of a host array; a larger one hides the cost of its own upload
_SHAPE, _DTYPE = attrgetter("shape"), attrgetter("dtype")


def _call_unpacked(
    op: str, join: Any, arrays: Iterable[Readable], axis: int | None, out: Array | None
) -> Array:
    """Call the op `join` with each array as an argument, since an op does not look into lists."""
    if not np.iterable(arrays):
        raise TypeError(f"{op}: arrays must be a sequence, got {type(arrays).__name__}")
    listed = layout.listed(arrays, f"{op}: arrays")
    if not listed:
        raise ValueError(f"{op}: arrays is empty")
    call: Callable[..., Array] = join if len(listed) <= _FEW_ARRAYS else join.__wrapped__
    return call(axis, out, *listed)


def _views(op: str, arrays: Sequence[Readable], out: Array | None) -> list[View]:
    if len(arrays) > _FEW_ARRAYS and set(map(type, arrays)) == {Array}:
        views = list(map(attrgetter("_view"), arrays))
        if len(set(map(attrgetter("context"), views))) == 1:
            operands.context_for(op, arrays[0], out)
            return views
    context = operands.context_for(op, *arrays, out)
    sources = [operands.source(x, f"{op}: arrays[{k}]") for k, x in enumerate(arrays)]
    if len(arrays) > _FEW_ARRAYS:
        sources = _uploaded_together(sources, context)
    return [operands.on_device(source, context) for source in sources]


def _uploaded_together(sources: Sequence[Source], context: Context) -> list[Source]:
    """Put the small host arrays on the device, with one upload for each dtype."""
    by_dtype: defaultdict[DType, dict[int, HostArray]] = defaultdict(dict)
    for k, source in enumerate(sources):
        if not isinstance(source, View) and source.nbytes <= _MOST_BATCHED_BYTES:
            by_dtype[source.dtype][k] = source
    uploaded: dict[int, View] = {}
    for hosts in by_dtype.values():
        whole = operands.on_device(np.concatenate([*hosts.values()], axis=None), context)
        uploaded.update(zip(hosts, _cut(whole, map(_SHAPE, hosts.values())), strict=True))
    return [uploaded.get(k, source) for k, source in enumerate(sources)]


def _cut(whole: View, shapes: Iterable[Shape]) -> Iterator[View]:
    """Yield views of these shapes, which lie end to end in a contiguous one."""
    start = 0
    for shape in shapes:
        yield (piece := whole.dense(shape, start))
        start += piece.nbytes


def _join(op: str, views: list[View], axis: int, out: Array | None) -> Array:
    shapes, numbers = pieces.numbered(list(map(_SHAPE, views)))
    first = shapes[0]
    for number, shape in enumerate(shapes):
        if len(shape) != len(first) or with_extent(shape, axis, first[axis]) != first:
            raise ValueError(
                f"{op}: arrays[{np.argmax(numbers == number)}] has shape {shape}, which differs "
                f"from the first one's, {first}, outside axis {axis}"
            )
    extents = np.array([shape[axis] for shape in shapes])[numbers]
    shape = checked_shape(with_extent(first, axis, sum(extents.tolist())), op)
    target = operands.output(out, views[0].context, shape, _promoted(views), op)
    _place(target, target.strides, (extents.cumsum() - extents) * target.strides[axis], views)
    return result(out, target)


def _promoted(views: Sequence[View]) -> DType:
    return dtypes.promote(*pieces.numbered(list(map(_DTYPE, views)))[0])


def _place(target: View, steps: Shape, starts: HostArray, views: list[View]) -> None:
    """Copy each view to `starts` bytes into `target`, with the strides `steps`."""
    if len(views) > _FEW_ARRAYS:
        views = _cast_together(views, target.dtype)
        if pieces.try_copy(target, steps, starts, views):
            return
    apart = [elementwise.apart_from(view, target) for view in views]
    for view, start in zip(apart, starts.tolist(), strict=True):
        casting.assign(target.arranged(view.shape, steps, start), view)


def _cast_together(views: list[View], dtype: DType) -> list[View]:
    """Return the views in a dtype. Those of each other dtype are joined, and then cast as one."""
    found, numbers = pieces.numbered(list(map(_DTYPE, views)))
    cast = list(views)
    for number, own in enumerate(found):
        if own is not dtype:
            places = np.flatnonzero(numbers == number).tolist()
            group = [views[k] for k in places]
            whole = casting.on_device(_flattened("", group, None)._view, group[0].context, dtype)
            for k, view in zip(places, _cut(whole, map(_SHAPE, group)), strict=True):
                cast[k] = view
    return cast


def _flattened(op: str, views: list[View], out: Array | None) -> Array:
    return _join(op, list(map(_flat, views)), 0, out)


def _flat(view: View) -> View:
    return view if len(view.shape) == 1 else elementwise.reshaped(view, (view.size,))


@unscheduled_op
def concat(
    arrays: Sequence[Readable], /, *, axis: int | None = 0, out: Array | None = None
) -> Array:
    """Join arrays along an axis, or flattened if that is None.

    A few arrays take a launch each. Many small ones take a launch for dozens of allocations.

    >>> gh.concat([gh.asarray([1, 2]), gh.asarray([3])]).numpy()
    array([1, 2, 3])
    """
    return _call_unpacked("concat", _concatenated, arrays, axis, out)


@op
def _concatenated(axis: int | None, out: Array | None, *arrays: Readable) -> Array:
    views = _views("concat", arrays, out)
    if axis is None:
        return _flattened("concat", views, out)
    along = layout.checked_axis(axis, len(views[0].shape), "concat: axis")
    return _join("concat", views, along, out)


@unscheduled_op
def stack(arrays: Sequence[Readable], /, *, axis: int = 0, out: Array | None = None) -> Array:
    """Join arrays of one shape along a new axis, in as many launches as `concat` takes.

    >>> gh.stack([gh.asarray([1, 2]), gh.asarray([3, 4])], axis=1).numpy().tolist()
    [[1, 3], [2, 4]]
    """
    return _call_unpacked("stack", _stacked, arrays, axis, out)


@op
def _stacked(axis: int, out: Array | None, *arrays: Readable) -> Array:
    views = _views("stack", arrays, out)
    (first, *others), numbers = pieces.numbered(list(map(_SHAPE, views)))
    if others:
        k = np.argmax(numbers == 1)
        raise ValueError(f"stack: arrays[{k}] has shape {others[0]}, and the first {first}")
    along = layout.checked_axis(axis, len(first) + 1, "stack: axis")
    shape = checked_shape((*first[:along], len(views), *first[along:]), "stack")
    target = operands.output(out, views[0].context, shape, _promoted(views), "stack")
    steps = target.strides[:along] + target.strides[along + 1 :]
    _place(target, steps, np.arange(len(views)) * target.strides[along], views)
    return result(out, target)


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
