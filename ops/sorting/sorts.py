"""`sort` and `argsort`."""

from functools import partial

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, result
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.engines.sort import engine, order
from gpuhal.ops.indexing import taking
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import COMPLEX64, INT64, HostArray
from gpuhal.runtime.view import View, allocate


@op
def sort(
    x: Readable,
    /,
    *,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    out: Array | None = None,
) -> Array:
    """Return `x` sorted along `axis`; for None, the flattened `x` sorted.

    The order is NumPy's: NaN is greatest, -0.0 equals 0.0, and complex numbers go by their real
    parts first. Equal elements keep their order, even if `descending` or not `stable`, and all keep
    their bits.

    >>> gh.sort(gh.asarray([2, np.nan, -1], "float32")).numpy().tolist()
    [-1.0, 2.0, nan]
    """
    return _run(_SORT, x, axis, descending, out)


@op
def argsort(
    x: Readable,
    /,
    *,
    axis: int | None = -1,
    descending: bool = False,
    stable: bool = True,
    out: Array | None = None,
) -> Array:
    """Return the int64 indices along `axis` that put `x` in the order of `sort`.

    >>> gh.argsort(gh.asarray([1, 3, 1]), descending=True).numpy()
    array([1, 0, 2])
    """
    return _run(_ARGSORT, x, axis, descending, out)


def _run(
    op: Implementation, x: Readable, axis: int | None, descending: bool, out: Array | None
) -> Array:
    context = operands.context_for(op.name, x, out)
    source, along = taking.with_axis(x, axis, context, op.name)
    dtype = source.dtype if op is _SORT else INT64
    target = operands.output(out, context, source.shape, dtype, op.name)
    if target.size:
        last = len(source.shape) - 1
        written, read = (layout.move_axes(view, along, last) for view in (target, source))
        execution.run(op, source.dtype, (written,), (read,), True, descending=bool(descending))
    return result(out, target)


def sort_into(x: View, values: View | None, origins: View | None, descending: bool = False) -> None:
    """Sort any array along its last axis, into contiguous results that are apart from it."""
    keys, table = order.ordinals(x), order.table(x.dtype, descending)
    if x.dtype.kind != "c":
        engine.sort_rows(keys, table, values, origins)
        return
    origins = origins or allocate(x.context, x.shape, INT64)
    if x.dtype is COMPLEX64:
        engine.sort_rows(keys, table, None, origins)
    else:  # by the low word, and then by the high one
        low, high = order.words(keys)
        first, second = (allocate(x.context, x.shape, INT64) for _ in range(2))
        word = elementwise.copied(low)
        engine.sort_rows(word, table, None, first)
        taking.permute_lines(word, high, first)
        engine.sort_rows(word, table, None, second)
        taking.permute_lines(origins, first, second)
    if values:
        taking.permute_lines(values, x, origins)


def _native(out: View, x: View, descending: bool, *, indices: bool) -> None:
    direct = out.contiguous and not out.overlaps(x)
    made = out if direct else allocate(out.context, out.shape, out.dtype)
    sort_into(x, None if indices else made, made if indices else None, descending)
    if not direct:
        elementwise.copy(out, made)


def _order_on_host(x: HostArray, descending: bool) -> HostArray:
    if not descending:
        return np.argsort(x, kind="stable")
    backwards: HostArray = x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")
    return backwards[..., ::-1]


def _argsort_on_host(out: HostArray, x: HostArray, *, descending: bool) -> None:
    out[...] = _order_on_host(x, descending)


def _sort_on_host(out: HostArray, x: HostArray, *, descending: bool) -> None:
    out[...] = np.take_along_axis(x, _order_on_host(x, descending), -1)


_SORT = register(Implementation("sort", partial(_native, indices=False), _sort_on_host, moves=True))
_ARGSORT = register(
    Implementation("argsort", partial(_native, indices=True), _argsort_on_host, moves=True)
)
