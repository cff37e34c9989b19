"""`take`, `take_along_axis` and `repeat`."""

from typing import Any

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op, unscheduled_op
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.registry import FUNCTIONS, Implementation, register
from gpuhal.engines import elementwise
from gpuhal.kernels.variant import OpKernel
from gpuhal.ops.indexing import gather, keys
from gpuhal.ops.indexing.keys import Bounds
from gpuhal.runtime import layout, transfer
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import INT64, HostArray
from gpuhal.runtime.view import Shape, View, allocate, checked_shape

_OWNERS = OpKernel(__file__, "repeat.h", "find_owners")


def with_axis(x: Readable, axis: int | None, context: Context, op: str) -> tuple[View, int]:
    """Return `x` and an axis of it. For None, that is the only one of the flattened array."""
    view = operands.view(x, context, f"{op}: x")
    if axis is not None:
        return view, layout.checked_axis(axis, len(view.shape), f"{op}: axis")
    flat = (view.size,)
    return elementwise.reshaped(view, flat), 0


def _replaced(shape: Shape, axis: int, extents: Shape) -> Shape:
    return shape[:axis] + extents + shape[axis + 1 :]


@op
def take(
    x: Readable, indices: Readable, /, *, axis: int | None = None, out: Array | None = None
) -> Array:
    """Take the slices of `x` along `axis` that `indices` name; with no axis, of the flattened `x`.

    Negative indices count from the end. One out of range gives an `IndexError` at the next wait.

    >>> gh.take(gh.asarray([[1, 2], [3, 4]]), [-1, 0], axis=1).numpy().tolist()
    [[2, 1], [4, 3]]
    """
    context = operands.context_for("take", x, indices, out)
    source, along = with_axis(x, axis, context, "take")
    chosen = operands.on_device(keys.checked_indices(indices, "take"), context)
    shape = checked_shape(_replaced(source.shape, along, chosen.shape), "take")
    target = operands.output(out, context, shape, source.dtype, "take")
    bounds = Bounds("take", along, (source.shape[along],), chosen.dtype, True)
    execution.run(_TAKE, source.dtype, (target,), (source, chosen), True, batch=0, bounds=bounds)
    return result(out, target)


@op
def take_along_axis(
    x: Readable, indices: Readable, /, *, axis: int | None = -1, out: Array | None = None
) -> Array:
    """Take from each line of `x` along `axis` the elements that its own line of `indices` names.

    The two have one rank, and broadcast on the other axes. Indices are checked as by `take`.

    >>> gh.take_along_axis(gh.asarray([[1, 2], [3, 4]]), [[1], [0]]).numpy().tolist()
    [[2], [3]]
    """
    op = "take_along_axis"
    context = operands.context_for(op, x, indices, out)
    source, along = with_axis(x, axis, context, op)
    chosen = operands.on_device(keys.checked_indices(indices, op), context)
    if len(chosen.shape) != len(source.shape):
        raise ValueError(f"{op}: x {source.shape} and indices {chosen.shape} differ in rank")
    shape = layout.broadcast_shape(op, x=_replaced(source.shape, along, (1,)), indices=chosen.shape)
    target = operands.output(out, context, shape, source.dtype, op)
    bounds = Bounds(op, along, (source.shape[along],), chosen.dtype, True)
    if target.size:
        execution.run(_ALONG, source.dtype, (target,), (source, chosen), True, bounds=bounds)
    return result(out, target)


def _take_along(out: View, x: View, indices: View, *, bounds: Bounds) -> None:
    x, indices = elementwise.apart_from(x, out), elementwise.apart_from(indices, out)
    axis = bounds.first_axis
    across = _replaced(layout.broadcast_strides(x, out.shape), axis, (0,))
    strides = across, layout.broadcast_strides(indices, out.shape)
    with Checked(out.context, bounds.error, (out,)) as report:
        gather.launch(report, out, x, indices, axis, strides, raises=bounds.raises)


def permute_lines(out: View, x: View, origins: View) -> None:
    """Take along the last axis, by indices that are known to be in range."""
    if out.size:
        _take_along(out, x, origins, bounds=Bounds("", len(x.shape) - 1, (), INT64, False))


def _take_along_on_host(
    out: HostArray, x: HostArray, indices: HostArray, *, bounds: Bounds
) -> None:
    places, good, error = keys.resolve_on_host(indices[..., None], bounds)
    out[...] = 0
    if x.size:
        np.copyto(out, np.take_along_axis(x, places, bounds.first_axis), where=good)
    if error:
        raise execution.DeferredError(error)


@unscheduled_op
def repeat(
    x: Readable, repeats: Readable, /, *, axis: int | None = None, out: Array | None = None
) -> Array:
    """Repeat each slice of `x` along `axis`; with no axis, each element of the flattened `x`.

    `repeats` is one count for all, or one for each. If it is on the device, this waits.

    >>> gh.repeat(gh.asarray([5, 6, 7]), [2, 0, 1]).numpy()
    array([5, 5, 7])
    """
    context = operands.context_for("repeat", x, repeats, out)
    source, along = with_axis(x, axis, context, "repeat")
    counts, extent = keys.checked_indices(repeats, "repeat", "repeats"), source.shape[along]
    layout.require_broadcast(counts.shape, (extent,), "repeat: repeats")
    each: View | int
    if counts.size == 1:
        each = _checked_count((wrap(counts) if isinstance(counts, View) else counts).item())
        total = each * extent
    else:
        each, total = _ends(counts, context)
    shape = checked_shape(_replaced(source.shape, along, (total,)), "repeat")
    target = operands.output(out, context, shape, source.dtype, "repeat")
    if target.size:
        execution.run(_REPEAT, source.dtype, (target,), (source, each), True, axis=along)
    return result(out, target)


def _checked_count(count: Any) -> int:
    if count < 0:
        raise ValueError(f"repeat: repeats must not be negative, and holds {count}")
    return int(count)


def _ends(counts: Source, context: Context) -> tuple[View, int]:
    """Return where each run of repeats ends, and where the last does."""
    if not counts.size:
        return allocate(context, (0,), INT64), 0
    ends: Any
    if isinstance(counts, View):
        ends = FUNCTIONS["cumulative_sum"](wrap(counts), dtype=INT64)
        least, lowest = FUNCTIONS["min"](wrap(counts)), FUNCTIONS["min"](ends)
        most, stored = FUNCTIONS["max"](wrap(counts)), ends._view
    else:
        stored = allocate(
            context, counts.shape, INT64
        )  # first, as a broadcast may be far too large
        ends = np.cumsum(counts, dtype=INT64)
        transfer.write(stored, ends)
        least, lowest, most = counts.min(), ends.min(), counts.max()
    _checked_count(least.item())
    if lowest.item() < 0 or most.item() >= 2**63:
        raise ValueError(f"repeat: repeats holds {most.item()}, and its sum is above 2^63")
    return stored, ends[-1].item()


def _repeat(out: View, x: View, each: View | int, *, axis: int) -> None:
    if isinstance(each, int):
        shape, step = _replaced(x.shape, axis, (x.shape[axis], each)), out.strides[axis]
        runs = out.arranged(shape, _replaced(out.strides, axis, (step * each, step)))
        elementwise.copy(runs, x.arranged(shape, _replaced(x.strides, axis, (x.strides[axis], 0))))
        return
    owners = allocate(out.context, (out.shape[axis],), INT64)
    kernel = _OWNERS.variant(out.context)
    kernel.over(owners.size, keys.INDEXING_GRAIN, (owners, each), owners.size, each.size)
    gather.gather_into(out, x, owners, Bounds("repeat", axis, each.shape, INT64, False))


def _repeat_on_host(out: HostArray, x: HostArray, each: HostArray | int, *, axis: int) -> None:
    out[...] = np.repeat(x, each if isinstance(each, int) else np.diff(each, prepend=0), axis)


_TAKE = register(Implementation("take", gather.GATHER.native, gather.GATHER.host, moves=True))
_ALONG = register(Implementation("take_along_axis", _take_along, _take_along_on_host, moves=True))
_REPEAT = register(Implementation("repeat", _repeat, _repeat_on_host, moves=True))
