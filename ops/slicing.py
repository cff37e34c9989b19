"""TensorFlow's strided slice, as a view, and its gradient."""

from collections.abc import Sequence
from typing import Any

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op, unscheduled_op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.view import ShapeLike, View, checked_shape

Key = tuple[Any, ...]


@unscheduled_op
def strided_slice(
    x: Readable,
    begin: Readable,
    end: Readable,
    strides: Readable = None,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Array:
    """Return the view `x[begin[0]:end[0]:strides[0], ...]`.

    Bit `i` of a mask describes entry `i`, not axis `i`. In order of precedence it makes the entry
    `...`, `None`, the integer `begin[i]`, or a slice with no start or no stop.

    >>> ops.strided_slice(gh.arange(6).reshape(2, 3), [1, 0], [2, 0], [1, -1],
    ...                   shrink_axis_mask=1, begin_mask=2, end_mask=2).numpy()
    array([5, 4, 3])
    """
    op = "strided_slice"
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    key = _key(op, begin, end, strides, masks)
    view = operands.view(x, operands.context_for(op, x), f"{op}: x")
    return wrap(layout.index(view, key, op))


@op
def strided_slice_grad(
    shape: ShapeLike,
    dy: Readable,
    begin: Readable,
    end: Readable,
    strides: Readable = None,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    out: Array | None = None,
) -> Array:
    """Return zeros of `shape`, with `dy` where `strided_slice` would read. `dy` does not broadcast.

    >>> ops.strided_slice_grad([5], [7, 8], [1], [5], [2]).numpy()
    array([0, 7, 0, 8, 0])
    """
    op = "strided_slice_grad"
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    key = _key(op, begin, end, strides, masks)
    context = operands.context_for(op, dy, out)
    gradient = operands.source(dy, f"{op}: dy")
    dtype = operands.dtype_of(gradient)
    extents = checked_shape(operands.integers(shape, f"{op}: shape"), op)
    target = operands.output(out, context, extents, dtype, op)
    if (sliced := layout.index(target, key, op).shape) != gradient.shape:
        raise ValueError(f"{op}: dy has shape {gradient.shape}, and the slice has {sliced}")
    execution.run(_GRAD, dtype, (target,), (operands.on_device(gradient, context),), True, key=key)
    return result(out, target)


def _key(op: str, begin: Readable, end: Readable, strides: Readable, masks: Sequence[int]) -> Key:
    starts, stops = operands.integers(begin, f"{op}: begin"), operands.integers(end, f"{op}: end")
    steps = [1] * len(starts) if strides is None else operands.integers(strides, f"{op}: strides")
    if not len(starts) == len(stops) == len(steps):
        lengths = f"{len(starts)}, {len(stops)} and {len(steps)}"
        raise ValueError(f"{op}: begin, end and strides must have one length, got {lengths}")
    bits = [layout.integer(mask, f"{op}: a mask") for mask in masks]
    key: list[Any] = []
    for entry, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        no_start, no_stop, ellipsis, new_axis, shrink = (mask >> entry & 1 for mask in bits)
        if ellipsis and Ellipsis in key:
            raise ValueError(f"{op}: ellipsis_mask {bits[2]:#b} has more than one bit")
        if ellipsis or new_axis:
            key.append(Ellipsis if ellipsis else None)
        elif step == 0 or (shrink and step < 0):
            need = "be positive to shrink its axis" if shrink else "not be 0"
            raise ValueError(f"{op}: strides[{entry}] is {step}, and must {need}")
        elif shrink:
            key.append(start)
        else:
            key.append(slice(None if no_start else start, None if no_stop else stop, step))
    return tuple(key)


def _grad(dx: View, dy: View, *, key: Key) -> None:
    dy = elementwise.apart_from(dy, dx)
    if dy.size < dx.size:
        elementwise.copy(dx, dx.dtype.type(0))
    elementwise.copy(layout.index(dx, key), dy)


def _grad_on_host(dx: HostArray, dy: HostArray, *, key: Key) -> None:
    dx[...] = 0
    dx[key] = dy


# The slice is a view, so it runs no kernel and is never emulated.
register(Implementation("strided_slice", layout.index, None, moves=True))
_GRAD = register(Implementation("strided_slice_grad", _grad, _grad_on_host, moves=True))
