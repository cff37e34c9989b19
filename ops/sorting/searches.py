"""`searchsorted` and `isin`."""

from typing import Literal

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.engines.sort import order
from gpuhal.kernels.variant import OpKernel
from gpuhal.ops.indexing import keys, taking
from gpuhal.ops.sorting import sorts
from gpuhal.runtime import dtypes
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import BOOL, INT64, UINT64, DType, HostArray, bits_name
from gpuhal.runtime.view import View, allocate

_SEARCH = OpKernel(order.__file__, "search.h", "search_sorted", {"sorted": 0})
_CPU_GRAIN = 512


def key_types(dtype: DType) -> dict[str, str]:
    """Return search.h's T and K."""
    size = dtype.itemsize
    return {"T": bits_name(min(size, 8)), "K": bits_name(size)}


def _alike(op: str, context: Context, x1: Readable, x2: Readable, exact: bool) -> list[View]:
    """Return both in one dtype. If `exact`, integers that no dtype holds become 64-bit ones."""
    try:
        dtype, sources = operands.promoted(op, x1=x1, x2=x2)
    except dtypes.RangeError:  # a scalar beyond the array's range still has its place
        x1, x2 = (x if hasattr(x, "dtype") else np.asarray(x) for x in (x1, x2))
        dtype, sources = operands.promoted(op, x1=x1, x2=x2)
    if exact and dtype.kind == "f" and all(s.dtype.kind in "iu" for s in sources):
        return [
            casting.on_device(s, context, INT64 if s.dtype.kind == "i" else UINT64) for s in sources
        ]
    return [casting.on_device(source, context, dtype) for source in sources]


@unscheduled_op
def searchsorted(
    x1: Readable,
    x2: Readable,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Readable | None = None,
    out: Array | None = None,
) -> Array:
    """Return where each element of `x2` would go in `x1`, which has one axis and is sorted.

    That is before any equal elements or, with `side="right"`, after them. The order is that of
    `sort`. `sorter` has indices that sort `x1`, if it is not sorted itself.

    >>> gh.searchsorted(gh.asarray([1, 3, 3, 5]), [3, 9], side="right").numpy()
    array([3, 4])
    """
    op = "searchsorted"
    operands.choice(side, ("left", "right"), f"{op}: side")
    context = operands.context_for(op, x1, x2, sorter, out)
    ordered, wanted = _alike(op, context, x1, x2, exact=False)
    if len(ordered.shape) != 1:
        raise ValueError(f"{op}: x1 must have one axis, and has shape {ordered.shape}")
    target = operands.output(out, context, wanted.shape, INT64, op)
    if sorter is not None:
        indices = operands.on_device(keys.checked_indices(sorter, op, "sorter"), context)
        if indices.shape != ordered.shape:
            raise ValueError(f"{op}: sorter must have shape {ordered.shape}, got {indices.shape}")
        ordered = taking.take(wrap(ordered), wrap(indices))._view
    execution.run(_SEARCHSORTED, wanted.dtype, (target,), (ordered, wanted), True, side=side)
    return result(out, target)


@unscheduled_op
def isin(x1: Readable, x2: Readable, /, *, invert: bool = False, out: Array | None = None) -> Array:
    """Say for each element of `x1` whether one of `x2` equals it; with `invert`, whether none does.

    A NaN equals nothing. Integers of any two dtypes are compared exactly.

    >>> gh.isin(gh.asarray([1, 2, 3]), [3, 1]).numpy().tolist()
    [True, False, True]
    """
    context = operands.context_for("isin", x1, x2, out)
    wanted, members = _alike("isin", context, x1, x2, exact=True)
    target = operands.output(out, context, wanted.shape, BOOL, "isin")
    execution.run(_ISIN, wanted.dtype, (target,), (wanted, members), True, invert=bool(invert))
    return result(out, target)


def _search(
    out: View, ordered: View, wanted: View, last: int, *, right: bool = False, invert: bool = False
) -> None:
    if not out.size:
        return
    context, dtype = out.context, ordered.dtype
    ordered, wanted = order.ordinals(ordered), order.ordinals(wanted)
    direct = out.contiguous and not (out.overlaps(ordered) or out.overlaps(wanted))
    made = out if direct else allocate(context, out.shape, out.dtype)
    searches = 8 if context.capabilities.cpu_shape else 2
    kernel = _SEARCH.variant(
        context, R=out.dtype, MEMBERSHIP=out.dtype is BOOL, SEARCHES=searches, **key_types(dtype)
    )
    scalars = out.size, ordered.size, right, invert, last, order.table(dtype)
    kernel.count_launch(wanted.nbytes * ordered.size.bit_length())  # the keys that it probes
    views = made, ordered if ordered.size else wanted, wanted
    kernel.over(-(-out.size // searches), _CPU_GRAIN, views, *scalars)
    if not direct:
        elementwise.copy(out, made)


def _searchsorted(out: View, ordered: View, wanted: View, *, side: str) -> None:
    _search(out, ordered, wanted, 0, right=side == "right")


def _searchsorted_on_host(
    out: HostArray, ordered: HostArray, wanted: HostArray, *, side: Literal["left", "right"]
) -> None:
    out[...] = np.searchsorted(ordered, wanted, side)


def _isin(out: View, wanted: View, members: View, *, invert: bool) -> None:
    dtype, last = members.dtype, order.last_number(members.dtype)
    if wanted.dtype is not dtype:
        # An int64 and a uint64 with the same bits are equal only if the top one is clear.
        dtype, last = UINT64, 2**63 - 1
    flat = elementwise.contiguous(members).dense((members.size,), dtype=dtype)
    ordered = allocate(out.context, flat.shape, dtype)
    sorts.sort_into(flat, ordered, None)
    _search(out, ordered, wanted, last, invert=invert)


def _isin_on_host(out: HostArray, wanted: HostArray, members: HostArray, *, invert: bool) -> None:
    if wanted.dtype != members.dtype:
        members = members[members.view(INT64) >= 0].astype(wanted.dtype)
    out[...] = np.isin(wanted, members, invert=invert)


_SEARCHSORTED = register(
    Implementation("searchsorted", _searchsorted, _searchsorted_on_host, moves=True)
)
_ISIN = register(Implementation("isin", _isin, _isin_on_host, moves=True))
