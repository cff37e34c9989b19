"""NumPy's advanced indexing: reading, assignment and `ufunc.at`."""

from dataclasses import replace
from typing import Any

from gpuhal.arrays import casting
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op as scheduled_op
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.ops.indexing import gather, masks, scatter, subscripts
from gpuhal.ops.indexing.subscripts import Subscript
from gpuhal.runtime import layout
from gpuhal.runtime.view import View, allocate, checked_shape


@unscheduled_op
def getitem(x: Array, key: Any) -> Array:
    """Return `x[key]`, a new array."""
    plain = isinstance(key, Array) and key.dtype.kind in "iu"
    return (_scheduled_read if plain else _read)(x, key)


def _read(x: Array, key: Any) -> Array:
    subscript = subscripts.parse(x._view, key, "Array")
    view, mask = subscript.view, subscript.lone_mask
    if mask is not None and mask.shape == view.shape:
        return wrap(masks.compress(view, masks.count(mask, view.context)))
    view, indices, listed, bounds = subscripts.resolve(subscript)
    out = allocate(view.context, checked_shape(subscript.result_shape(listed), "Array"), view.dtype)
    if indices.shape == listed:
        gather.gather_into(out, view, indices, bounds)
    else:
        target = scatter.to_front(out, subscript.first, len(listed))
        source = scatter.to_front(view, subscript.first, len(bounds.extents))
        gather.gather_nd_into(target, source, indices, replace(bounds, first_axis=0))
    return wrap(out)


_scheduled_read = scheduled_op(name="getitem")(_read)


@unscheduled_op
def setitem(x: Array, key: Any, value: Readable) -> None:
    """Do `x[key] = value`. Of several writes to one element, the last wins."""
    op = "Array assignment"
    context = operands.context_for(op, x, value)
    subscript = subscripts.parse(operands.writable(x, f"{op}: the target"), key, op)
    view, mask, what = subscript.view, subscript.lone_mask, f"{op}: the value"
    values = operands.assigned(value, view.dtype, what)
    if mask is not None:
        shape = subscript.result_shape((1,))
        values = operands.without_leading_ones(values, len(shape))
        after = len(shape) - subscript.first - 1
        if len(values.shape) <= after or values.shape[-after - 1] == 1:
            layout.require_broadcast(values.shape, shape, what)
            _fill(subscript, mask, values, after)
            return
        if mask.shape == view.shape:
            chosen = masks.count(mask, context)
            layout.require_broadcast(values.shape, (chosen.total,), what)
            masks.expand(view, chosen, casting.on_device(values, context, view.dtype))
            return
    view, indices, listed, bounds = subscripts.resolve(subscript)
    shape = subscript.result_shape(listed)
    values = operands.without_leading_ones(values, len(shape))
    layout.require_broadcast(values.shape, shape, what)
    updates = wrap(values) if isinstance(values, View) else values
    scatter.scatter_into(view, indices, listed, updates, "update", bounds)


def at(x: Array, key: Any, updates: Readable, op: str) -> None:
    """Combine `updates` into `x[key]` one by one, so that repeated indices all count."""
    name = f"{op}.at"
    operands.context_for(name, x, updates)
    subscript = subscripts.parse(operands.writable(x, f"{name}: the target"), key, name)
    view, indices, listed, bounds = subscripts.resolve(subscript)
    scatter.scatter_into(view, indices, listed, updates, op, bounds)


def _fill(subscript: Subscript, mask: Source, values: Source, after: int) -> None:
    """Assign values that are the same for all the mask's true elements, so need no count."""
    view = subscript.view
    where = layout.index(operands.on_device(mask, view.context), (..., *[None] * after))
    if not (values.shape or isinstance(values, View)):
        masks.fill(view, where, casting.for_kernel(values, view.dtype, view.context))
        return
    spread = casting.on_device(values, view.context, view.dtype)
    if len(spread.shape) > after:
        added = (..., *[None] * (len(mask.shape) - 1), *[slice(None)] * after)
        spread = layout.index(spread, added)
    masks.fill(view, where, spread)
