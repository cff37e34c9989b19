"""`searchsorted` and `isin`."""

import math
from contextlib import nullcontext
from typing import Literal

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.engines.launching import ceil_div
from gpuhal.engines.sort import order
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.ops.indexing import keys, taking
from gpuhal.ops.sorting import sorts
from gpuhal.runtime import dtypes
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import BOOL, INT64, UINT64, DType, HostArray, bits_name
from gpuhal.runtime.reports import Describe
from gpuhal.runtime.view import View, allocate

_SEARCH = OpKernel(
    order.__file__, "search.h", "search_sorted", {"elements": 0, "sorter": 0, "report": 0}
)
_CPU_GRAIN = 512
_ELEMENTS_A_KEY = 64  # with more keys than this allows, a dense copy to search in pays for itself


def key_types(dtype: DType) -> dict[str, str]:
    """Return search.h's T and K."""
    size = dtype.itemsize
    return {"T": bits_name(min(size, 8)), "K": bits_name(size)}


def _promoted(op: str, x1: Readable, x2: Readable) -> tuple[DType, list[Source]]:
    try:
        return operands.promoted(op, x1=x1, x2=x2)
    except dtypes.RangeError:  # a scalar beyond the array's range still has its place
        return operands.promoted(op, x1=_not_weak(x1), x2=_not_weak(x2))


def _not_weak(x: Readable) -> Readable:
    if type(x) is int and not -(2**63) <= x < 2**64:
        # One step outward keeps it apart from the 64-bit integers that round to the same float.
        return np.asarray(math.nextafter(x, math.copysign(math.inf, x)))
    return x if hasattr(x, "dtype") else np.asarray(x)


def _comparable(op: str, context: Context, x1: Readable, x2: Readable) -> list[View]:
    """Return both in one dtype, except that integers which no dtype holds become 64-bit ones."""
    dtype, sources = _promoted(op, x1, x2)
    if dtypes.is_float(dtype) and all(s.dtype.kind in "iu" for s in sources):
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
    `sort`. `sorter` has indices that sort `x1`, if it is not sorted itself. A search for a few
    values reads only the elements and indices that it probes, whatever the layouts and dtypes, and
    so may not meet an index that is out of range.

    >>> gh.searchsorted(gh.asarray([1, 3, 3, 5]), [3, 9], side="right").numpy()
    array([3, 4])
    """
    op = "searchsorted"
    operands.choice(side, ("left", "right"), f"{op}: side")
    context = operands.context_for(op, x1, x2, sorter, out)
    dtype, (ordered, given) = _promoted(op, x1, x2)
    if not isinstance(ordered, View) or (
        dtypes.needs_float64(dtype) and not context.capabilities.float64
    ):
        ordered = casting.on_device(ordered, context, dtype)
    wanted, indices = casting.on_device(given, context, dtype), None
    if len(ordered.shape) != 1:
        raise ValueError(f"{op}: x1 must have one axis, and has shape {ordered.shape}")
    target = operands.output(out, context, wanted.shape, INT64, op)
    if sorter is not None:
        indices = operands.on_device(keys.checked_indices(sorter, op, "sorter"), context)
        if indices.shape != ordered.shape:
            raise ValueError(f"{op}: sorter must have shape {ordered.shape}, got {indices.shape}")
    execution.run(_SEARCHSORTED, dtype, (target,), (ordered, wanted, indices), True, side=side)
    return result(out, target)


@unscheduled_op
def isin(x1: Readable, x2: Readable, /, *, invert: bool = False, out: Array | None = None) -> Array:
    """Say for each element of `x1` whether one of `x2` equals it; with `invert`, whether none does.

    A NaN equals nothing. Integers of any two dtypes are compared exactly.

    >>> gh.isin(gh.asarray([1, 2, 3]), [3, 1]).numpy().tolist()
    [True, False, True]
    """
    context = operands.context_for("isin", x1, x2, out)
    wanted, members = _comparable("isin", context, x1, x2)
    target = operands.output(out, context, wanted.shape, BOOL, "isin")
    execution.run(_ISIN, wanted.dtype, (target,), (wanted, members), True, invert=bool(invert))
    return result(out, target)


def _searches_at_once(context: Context) -> int:
    return 8 if context.capabilities.cpu_shape else 2


def _defines(out: View, dtype: DType) -> dict[str, object]:
    """Return the defines for searching contiguous ordinals."""
    types = key_types(dtype)
    mode = {"MEMBERSHIP": out.dtype is BOOL, "SEARCHES": _searches_at_once(out.context)}
    return {"R": out.dtype, "S": types["K"], "I": INT64, **types, **mode}


def _in_place_kernel(out: View, ordered: View, dtype: DType, sorter: View | None) -> Variant | None:
    """Return the kernel that searches `ordered` as it is stored, if it is ready and of use."""
    converts = ordered.dtype is not dtype or dtype.kind == "c"
    needs_no_copy = ordered.contiguous and not (converts or sorter)
    if needs_no_copy or out.size * _ELEMENTS_A_KEY > ordered.size:
        return None
    if converts and dtypes.needs_float64(dtype) and not out.context.capabilities.float64:
        return None
    defines = _defines(out, dtype) | {"IN_PLACE": True}
    if converts:
        part = bits_name(dtypes.real_of(dtype).itemsize)
        defines |= {"CONVERTS": True, "COMPLEX": dtype.kind == "c"}
        defines |= {"S": ordered.dtype, "C": dtype, "PART": part}
    if sorter:
        defines |= {"INDIRECT": True, "I": sorter.dtype}
    return _SEARCH.if_ready(out.context, **defines)


def _sorter_error(length: int, dtype: DType) -> Describe:
    return keys.Bounds("searchsorted: sorter", 0, (length,), dtype, True).error


def _search(
    out: View,
    ordered: View,
    wanted: View,
    dtype: DType,
    sorter: View | None = None,
    *,
    last: int = 0,
    right: bool = False,
    invert: bool = False,
) -> None:
    """Run search.h's search, which compares in `dtype`."""
    if not out.size:
        return
    context, wanted = out.context, order.ordinals(wanted)
    if (kernel := _in_place_kernel(out, ordered, dtype, sorter)) is None:
        if sorter:
            ordered, sorter = taking.take(wrap(ordered), wrap(sorter))._view, None
        ordered = order.ordinals(casting.on_device(ordered, context, dtype))
        kernel = _SEARCH.variant(context, **_defines(out, dtype))
    read = ordered if ordered.size else wanted, wanted, sorter or wanted
    direct = out.contiguous and not any(map(out.overlaps, read))
    made = out if direct else allocate(context, out.shape, out.dtype)
    steps = [x.strides[0] // x.dtype.itemsize for x in (ordered, sorter or ordered)]
    scalars = out.size, ordered.size, *steps, right, invert, last, order.table(dtype)
    kernel.count_launch(wanted.nbytes * ordered.size.bit_length())  # the keys that it probes
    batches = ceil_div(out.size, _searches_at_once(context))
    describe = sorter and _sorter_error(ordered.size, sorter.dtype)
    with Checked(context, describe, [out]) if describe else nullcontext(made) as report:
        kernel.over(batches, _CPU_GRAIN, (made, *read, report), *scalars)
        if not direct:
            elementwise.copy(out, made)


def _searchsorted(
    out: View, ordered: View, wanted: View, sorter: View | None, *, side: str
) -> None:
    _search(out, ordered, wanted, wanted.dtype, sorter, right=side == "right")


def _searchsorted_on_host(
    out: HostArray,
    ordered: HostArray,
    wanted: HostArray,
    sorter: HostArray | None,
    *,
    side: Literal["left", "right"],
) -> None:
    if sorter is not None:
        bad = sorter[(sorter < -sorter.size) | (sorter >= sorter.size)]
        if bad.size:
            raise execution.DeferredError(_sorter_error(sorter.size, sorter.dtype)(1, int(bad[0])))
        ordered = ordered[sorter]
    out[...] = np.searchsorted(ordered.astype(wanted.dtype, copy=False), wanted, side)


def _isin(out: View, wanted: View, members: View, *, invert: bool) -> None:
    dtype, last = members.dtype, order.last_number(members.dtype)
    if wanted.dtype is not dtype:
        # An int64 and a uint64 with the same bits are equal only if the top one is clear.
        dtype, last = UINT64, 2**63 - 1
    flat = elementwise.contiguous(members).dense((members.size,), dtype=dtype)
    ordered = allocate(out.context, flat.shape, dtype)
    sorts.sort_into(flat, ordered, None)
    _search(out, ordered, wanted, dtype, last=last, invert=invert)


def _isin_on_host(out: HostArray, wanted: HostArray, members: HostArray, *, invert: bool) -> None:
    if wanted.dtype != members.dtype:
        members = members[members.view(INT64) >= 0].astype(wanted.dtype)
    out[...] = np.isin(wanted, members, invert=invert)


_SEARCHSORTED = register(
    Implementation("searchsorted", _searchsorted, _searchsorted_on_host, moves=True)
)
_ISIN = register(Implementation("isin", _isin, _isin_on_host, moves=True))
