"""Finding the bins that values fall in, and counting the values in each."""

from typing import Any

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.registry import FUNCTIONS, Implementation, register
from gpuhal.engines.launching import by_name, ceil_div
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import INT64, HostArray
from gpuhal.runtime.view import View, allocate

MOST_COUNTED = 4096
"""The most bins that `count_bins` takes, since their counters are in a group's local memory."""

_FIND = OpKernel(__file__, "bins.h", "find_bins", {"edges": 0})
_COUNT = OpKernel(__file__, "bins.h", "count_bins", {"edges": 0})
_GRAIN = 16384
_CPU_BATCH = 8
_GROUPS_A_UNIT = 8


@unscheduled_op
def find_bins(x: Array, edges: Array, /, *, scale: float = 0) -> Array:
    """Return the bin of each element of a real vector, or the count of bins if it is in none.

    There are at least two edges. They do not decrease, and their dtype is one to compute in. If
    they are evenly spaced, `scale` may be the reciprocal of the spacing, which saves a search.
    """
    found = allocate(x._view.context, x.shape, INT64)
    if x.size:
        execution.run(_FIND_BINS, edges.dtype, (found,), (x._view, edges._view), scale=scale)
    return wrap(found)


@unscheduled_op
def count_bins(x: Array, bins: Array | int, /, *, scale: float = 0) -> Array:
    """Count the elements of a vector that is not empty, between edges as for `find_bins`.

    If `bins` is a number, each element is known to be the index of one of so many bins.
    """
    edges, count = (None, bins) if isinstance(bins, int) else (bins._view, bins.size - 1)
    counts = allocate(x._view.context, (count,), INT64)
    execution.run(_COUNT_BINS, (edges or x).dtype, (counts,), (x._view, edges), scale=scale)
    return wrap(counts)


def _variant(kernel: OpKernel, x: View, edges: View | None) -> Variant:
    types: dict[str, Any] = dict.fromkeys("ST", dtypes.bits_name(x.dtype.itemsize))
    if edges:
        types = {"S": x.dtype, "T": edges.dtype}
    batch = _CPU_BATCH if x.context.capabilities.cpu_shape else 1
    return kernel.variant(
        x.context, EDGES=bool(edges), MOST_BINS=MOST_COUNTED, BATCH=batch, **types
    )


def _find(found: View, x: View, edges: View, *, scale: float) -> None:
    kernel = _variant(_FIND, x, edges)
    scalars = by_name(kernel, size=x.size, bins=edges.size - 1, scale=scale)
    kernel.over(x.size, _GRAIN, (found, x, edges), *scalars)


def _count(counts: View, x: View, edges: View | None, *, scale: float) -> None:
    kernel = _variant(_COUNT, x, edges)
    groups = min(ceil_div(x.size, _GRAIN), x.context.capabilities.compute_units * _GROUPS_A_UNIT)
    groups = max(groups, ceil_div(x.size, 2**31))  # a group's counters have 32 bits
    parts = allocate(x.context, (groups, counts.size), INT64) if groups > 1 else counts
    scalars = by_name(kernel, size=x.size, bins=counts.size, scale=scale)
    kernel.in_groups(groups, (parts, x, edges or x), *scalars)
    if groups > 1:
        FUNCTIONS["sum"](wrap(parts), axis=0, out=wrap(counts))


def _find_on_host(found: HostArray, x: HostArray, edges: HostArray, *, scale: float) -> None:
    values = x.astype(edges.dtype)
    inside = (values >= edges[0]) & (values <= edges[-1])
    found[...] = np.where(inside, np.searchsorted(edges[:-1], values, "right") - 1, edges.size - 1)


def _count_on_host(
    counts: HostArray, x: HostArray, edges: HostArray | None, *, scale: float
) -> None:
    found = x.astype(INT64)
    if edges is not None:
        _find_on_host(found, x, edges, scale=scale)
    counts[...] = np.bincount(found, minlength=counts.size)[: counts.size]


_REAL = dtypes.of_kinds("iuf")
_FIND_BINS = register(Implementation("find_bins", _find, _find_on_host, _REAL, dense=True))
_COUNT_BINS = register(Implementation("count_bins", _count, _count_on_host, _REAL, dense=True))
