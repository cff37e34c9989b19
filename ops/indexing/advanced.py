"""NumPy's advanced indexing: reading, assignment and `ufunc.at`."""

from dataclasses import replace
from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from gpuhal.arrays import casting, copies
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op as scheduled_op
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.ops.indexing import gather, masks, scatter, subscripts
from gpuhal.ops.indexing.subscripts import Subscript
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import View, allocate, checked_shape


@unscheduled_op
def getitem(x: Array, key: Any) -> Array:
    """Return `x[key]`, a new array."""
    plain = isinstance(key, Array) and key.dtype.kind in "iu"
    found = (_scheduled_read if plain else _read)(x, key)
    if found.shape and _is_view_in_numpy(key):
        copies.mark(found)
    return found


def _is_view_in_numpy(key: Any) -> bool:
    """Say whether a subscript would be basic if its 0-d arrays of integers were scalars."""
    return all(map(_is_scalar_or_basic, key if isinstance(key, tuple) else (key,)))


def _is_scalar_or_basic(entry: Any) -> bool:
    if isinstance(entry, Array):
        return not entry.shape and entry.dtype.kind in "iu"
    return type(entry) in (int, slice, NoneType, EllipsisType) or isinstance(entry, np.integer)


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
        target = layout.move_axes(out, subscript.first, 0, len(listed))
        source = layout.move_axes(view, subscript.first, 0, len(bounds.extents))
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
    values = casting.assigned(value, view.dtype, what)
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
    updates = _readable(casting.converted(values, view.dtype))
    scatter.scatter_into(view, indices, listed, updates, "update", bounds)


def at(x: Array, key: Any, updates: Readable, op: str) -> None:
    """Combine `updates` into `x[key]` one by one, so that repeated indices all count.

    As in NumPy, each step is computed in the dtype that `x` and `updates` promote to, and its
    result is cast to that of `x`. A Python number is not weak here.
    """
    name = f"{op}.at"
    operands.context_for(name, x, updates)
    subscript = subscripts.parse(operands.writable(x, f"{name}: the target"), key, name)
    values = operands.source(updates, f"{name}: updates")
    stored = x.dtype
    dtypes.require_assignable(values.dtype, stored, f"{name}: updates")
    view, indices, listed, bounds = subscripts.resolve(subscript)
    loop = _loop_dtype(stored, values, op)
    if loop is None and not np.can_cast(values.dtype, stored, "same_kind"):
        values = casting.converted(values, stored)
    scatter.scatter_into(view, indices, listed, _readable(values), op, bounds, loop=loop)


def _loop_dtype(stored: DType, updates: Source, op: str) -> DType | None:
    """Return the dtype to compute `at` in, or None if `scatter`'s early cast gives the same."""
    given = operands.dtype_of(updates)
    loop = dtypes.promote(stored, given)
    if op in ("min", "max") and (np.can_cast(given, stored, "same_kind") or _fit(updates, stored)):
        return None  # rounding keeps the order, and scatter refuses an integer that would wrap
    if op in ("add", "sub", "mul") and stored.kind in "iu" and given.kind in "biu":
        return None  # these wrap alike in any width
    # With over twice the digits, one operation on narrow numbers is not harmed by rounding twice.
    # So host data such as 1.0 needs no float64 to give the bits that float64 would.
    one_operation = dtypes.is_float(stored) or (stored.kind == "c" and op in ("add", "sub"))
    if one_operation and _fit(updates, stored):
        loop = stored
    return None if loop is stored and not dtypes.is_narrow(stored) else loop  # scatter widens those


def _fit(updates: Source, dtype: DType) -> bool:
    """Say whether updates are known to keep their values in a dtype."""
    with np.errstate(all="ignore"):
        return not isinstance(updates, View) and bool((updates.astype(dtype) == updates).all())


def _readable(values: Source) -> Readable:
    return wrap(values) if isinstance(values, View) else values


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
