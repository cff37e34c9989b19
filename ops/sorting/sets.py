"""The unique elements of an array: sort it, mark where it changes, and select by the marks."""

from typing import NamedTuple

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import FUNCTIONS, Implementation, register
from gpuhal.engines import elementwise
from gpuhal.engines.sort import order
from gpuhal.expressions.rows import Row
from gpuhal.kernels.variant import OpKernel
from gpuhal.ops.indexing import masks, taking
from gpuhal.ops.indexing.keys import INDEXING_GRAIN
from gpuhal.ops.sorting import searches, sorts
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import BOOL, INT64, HostArray
from gpuhal.runtime.view import View, allocate

_MARK = OpKernel(order.__file__, "search.h", "mark_changes")
_NUMBER = OpKernel(order.__file__, "search.h", "number_origins")
_LENGTHS = Row("run_lengths", "T start, T stop", "stop - start")


class UniqueAll(NamedTuple):
    """What `unique_all` returns."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    """What `unique_counts` returns."""

    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    """What `unique_inverse` returns."""

    values: Array
    inverse_indices: Array


@unscheduled_op
def unique_values(x: Readable, /) -> Array:
    """Return the distinct elements of `x`, in the order of `sort`. This waits for the device.

    Each NaN is distinct. Of equal elements, such as 0.0 and -0.0, the first is kept.

    >>> gh.unique_values(gh.asarray([[3, 1], [1, 3]])).numpy()
    array([1, 3])
    """
    return _Runs("unique_values", x, traced=False).values()


@unscheduled_op
def unique_counts(x: Readable, /) -> UniqueCounts:
    """Return `unique_values(x)`, and how often each occurs.

    >>> gh.unique_counts(gh.asarray([3, 1, 3])).counts.numpy()
    array([1, 2])
    """
    runs = _Runs("unique_counts", x, traced=False)
    return UniqueCounts(runs.values(), runs.counts())


@unscheduled_op
def unique_inverse(x: Readable, /) -> UniqueInverse:
    """Return `unique_values(x)`, and for each element of `x` its index among those.

    >>> gh.unique_inverse(gh.asarray([3, 1, 3])).inverse_indices.numpy()
    array([1, 0, 1])
    """
    runs = _Runs("unique_inverse", x, traced=True)
    return UniqueInverse(runs.values(), runs.inverse())


@unscheduled_op
def unique_all(x: Readable, /) -> UniqueAll:
    """Return `unique_values(x)`, each one's first index in the flattened `x`, inverse and counts.

    >>> [part.numpy().tolist() for part in gh.unique_all(gh.asarray([3, 1, 3]))]
    [[1, 3], [1, 0], [1, 0, 1], [1, 2]]
    """
    runs = _Runs("unique_all", x, traced=True)
    return UniqueAll(runs.values(), runs.indices(), runs.inverse(), runs.counts())


class _Runs:
    """The runs of equal elements in the sorted array. If `traced`, each knows where it was."""

    def __init__(self, op: str, x: Readable, *, traced: bool) -> None:
        self._context = context = operands.context_for(op, x)
        source = operands.view(x, context, f"{op}: x")
        flat, _ = taking.with_axis(wrap(source), None, context, op)
        self._shape = source.shape
        self._sorted = allocate(context, flat.shape, flat.dtype)
        self._origins = allocate(context, flat.shape if traced else (0,), INT64)
        marks = allocate(context, flat.shape, BOOL)
        if flat.size:
            execution.run(_UNIQUE, flat.dtype, (self._sorted, self._origins, marks), (flat,), True)
        self._starts = masks.count(marks, context)

    def values(self) -> Array:
        return wrap(masks.compress(self._sorted, self._starts))

    def indices(self) -> Array:
        return wrap(masks.compress(self._origins, self._starts))

    def counts(self) -> Array:
        total = self._starts.total
        edges, counts = (allocate(self._context, (n,), INT64) for n in (total + 1, total))
        starts = masks.positions(self._starts, out=layout.index(edges, slice(total)))
        elementwise.copy(layout.index(edges, total), np.int64(self._sorted.size))
        elementwise.apply(_LENGTHS, counts, starts, layout.index(edges, slice(1, None)))
        return wrap(counts)

    def inverse(self) -> Array:
        inverse = allocate(self._context, self._shape, INT64)
        numbers = FUNCTIONS["cumulative_sum"](wrap(self._starts.mask), dtype=INT64)._view
        kernel = _NUMBER.variant(self._context, **searches.key_types(INT64))
        kernel.over(inverse.size, INDEXING_GRAIN, (inverse, numbers, self._origins), inverse.size)
        return wrap(inverse)


def _find_runs(ordered: View, origins: View, marks: View, x: View) -> None:
    sorts.sort_into(x, ordered, origins if origins.size else None)
    kernel = _MARK.variant(x.context, **searches.key_types(x.dtype))
    scalars = x.size, order.last_number(x.dtype), order.table(x.dtype)
    kernel.over(x.size, INDEXING_GRAIN, (marks, order.ordinals(ordered)), *scalars)


def _find_runs_on_host(
    ordered: HostArray, origins: HostArray, marks: HostArray, x: HostArray
) -> None:
    places = np.argsort(x, kind="stable")
    ordered[...], origins[...] = x[places], places[: origins.size]
    marks[0], marks[1:] = True, ordered[1:] != ordered[:-1]


_UNIQUE = register(Implementation("unique", _find_runs, _find_runs_on_host, moves=True))
