"""The reductions of the Array API, as a table over the reduce engine."""

import builtins
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result
from gpuhal.dispatch import operands
from gpuhal.dispatch.graph import operation_of
from gpuhal.dispatch.op import fusing_op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.pending import store_fused
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.engines.reduce.engine import Fold
from gpuhal.engines.reduce.fused import Reduction
from gpuhal.ops.reductions import products_host
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import BOOL, FLOAT64, INT64, UINT64, DType, HostArray, real_of
from gpuhal.runtime.view import Shape, View

Axes = int | tuple[int, ...] | None


def summed_as(dtype: DType) -> DType:
    """Return the dtype of a sum or product: 64 bits for integers and bool."""
    return {"b": INT64, "i": INT64, "u": UINT64}.get(dtype.kind, dtype)


def _inexact(dtype: DType) -> DType:
    return dtype if dtypes.is_inexact(dtype) else FLOAT64


def _same(dtype: DType) -> DType:
    return dtype


def _always(dtype: DType) -> Callable[[DType], DType]:
    return lambda _: dtype


def cast_for_host(x: HostArray, cast: DType) -> HostArray:
    """Return `x` cast as the device would cast it, in the dtype that arithmetic on that runs in."""
    if x.dtype != cast:
        x, given = np.empty(x.shape, cast), x
        casting.cast_on_host(x, given)
    return x.astype(dtypes.wide(cast), copy=False)


@dataclass(frozen=True)
class _Reduction:
    fold: Fold
    host: Callable[..., Any]
    """The NumPy function that reduces the last axis, for emulation."""
    if_empty: float | None
    """The result for no elements, or None if that is an error."""
    cast: Callable[[DType], DType] = _same
    """Given the input's dtype, it returns the one that the elements are cast to."""
    result: Callable[[DType], DType] = _same
    """Given that dtype, it returns the result's."""
    averages: bool = False
    root: bool = False

    def on_device(
        self, name: str, y: View, x: View, axes: Shape, cast: DType, divisor: float
    ) -> None:
        reduction = Reduction(x.shape, self.fold, axes, cast, divisor, self.root)
        if not store_fused(operation_of(name, reduction, y.dtype), x, y):
            reduction.run(y, x)

    def on_host(self, y: HostArray, x: HostArray, axes: Shape, cast: DType, divisor: float) -> None:
        rows = np.moveaxis(cast_for_host(x, cast), axes, range(-len(axes), 0)).reshape(y.size, -1)
        values = self.host(np.ascontiguousarray(rows), axis=-1)  # so that NumPy sums pairwise
        if self.averages:
            values = (values.view(values.real.dtype) / divisor).view(values.dtype)
        y[...] = (np.sqrt(values) if self.root else values).reshape(y.shape)


def _squared_distances(rows: HostArray, axis: int) -> Any:
    shifted = rows - rows[:, :1]
    return (abs(shifted - shifted.mean(axis, keepdims=True)) ** 2).sum(axis)


_VARIANCE = partial(
    _Reduction, Fold("VARIANCE"), _squared_distances, np.nan, _inexact, real_of, True
)
_TABLE = {
    "sum": _Reduction(Fold("SUM"), np.sum, 0, summed_as),
    "prod": _Reduction(Fold("PRODUCT"), products_host.product, 1, summed_as),
    "mean": _Reduction(Fold("SUM"), np.sum, np.nan, _inexact, averages=True),
    "var": _VARIANCE(),
    "std": _VARIANCE(root=True),
    "min": _Reduction(Fold("EXTREME"), np.min, None),
    "max": _Reduction(Fold("EXTREME", True), np.max, None),
    "argmin": _Reduction(Fold("POSITION"), np.argmin, None, result=_always(INT64)),
    "argmax": _Reduction(Fold("POSITION", True), np.argmax, None, result=_always(INT64)),
    "all": _Reduction(Fold("EXTREME"), np.all, True, _always(BOOL)),
    "any": _Reduction(Fold("EXTREME", True), np.any, False, _always(BOOL)),
    "count_nonzero": _Reduction(Fold("SUM"), np.sum, 0, _always(BOOL), _always(INT64)),
}
# Only NumPy's functions reach these, and only for floats and complex numbers.
_UNLISTED = {
    "nanmin": _Reduction(Fold("EXTREME_NUMBER"), np.fmin.reduce, None),
    "nanmax": _Reduction(Fold("EXTREME_NUMBER", True), np.fmax.reduce, None),
}
_TABLE |= _UNLISTED
_OPS = {
    name: Implementation(name, partial(row.on_device, name), row.on_host)
    for name, row in _TABLE.items()
}
for _name in _OPS:
    if _name not in _UNLISTED:
        register(_OPS[_name])


def _checked_axes(name: str, axis: Any, rank: int) -> Shape:
    if axis is not None and _TABLE[name].fold.name == "POSITION":
        return (layout.checked_axis(axis, rank, f"{name}: axis"),)
    return tuple(sorted(layout.axes_or_all(axis, rank, f"{name}: axis")))


@lru_cache(1024)
def _result_shape_and_count(shape: Shape, axes: Shape, keepdims: bool) -> tuple[Shape, int]:
    return layout.reduced_shape(shape, axes, keepdims), math.prod(shape[a] for a in axes)


def _apply(
    name: str,
    x: Readable,
    axis: Axes,
    keepdims: bool,
    out: Array | None,
    dtype: DTypeLike | None = None,
    correction: float = 0,
) -> Array:
    row = _TABLE[name]
    context = operands.context_for(name, x, out)
    source = operands.source(x, f"{name}: x")
    stored = operands.dtype_of(source)
    axes = _checked_axes(name, axis, len(source.shape))
    shape, count = _result_shape_and_count(source.shape, axes, bool(keepdims))
    if not count and row.if_empty is None:
        raise ValueError(f"{name}: x has shape {source.shape}, so no elements along axis {axis}")
    cast = row.cast(stored) if dtype is None else dtypes.supported(dtype, f"{name}: dtype")
    target = operands.output(out, context, shape, row.result(cast), name)
    if not count:
        elementwise.copy(target, target.dtype.type(row.if_empty))
    elif target.size:
        divisor = builtins.max(count - correction, 0) if row.averages else 1
        computed_in = stored if dtypes.needs_float64(stored) else cast
        inputs = operands.on_device(source, context), axes, cast, divisor
        execution.run(_OPS[name], computed_in, (target,), inputs)
    return result(out, target)


def _checked_correction(name: str, correction: Any, ddof: Any) -> float:
    if ddof is not None:
        if correction:
            raise ValueError(f"{name}: give correction or ddof, which mean the same, and not both")
        correction = ddof
    if not isinstance(correction, numbers.Real):
        raise TypeError(f"{name}: correction must be a real number, got {correction!r}")
    return float(correction)


@fusing_op(defers=False)
def sum(
    x: Readable,
    /,
    *,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Array | None = None,
) -> Array:
    """Return the sum over `axis`, or over all axes, of the elements cast to `dtype`.

    Integers and bool sum in 64 bits by default. Float sums are compensated, so their error does
    not grow with the number of terms, and they repeat bit for bit on one device.

    >>> gh.sum(gh.ones((2, 300), "bool"), axis=1).numpy()
    array([300, 300])
    """
    return _apply("sum", x, axis, keepdims, out, dtype)


@fusing_op(defers=False)
def prod(
    x: Readable,
    /,
    *,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    out: Array | None = None,
) -> Array:
    """Return the product over `axis`, or over all axes, of the elements cast to `dtype`.

    Integers and bool multiply in 64 bits by default. A product of floats, real or complex,
    overflows or underflows only if its final value does.

    >>> gh.prod(gh.asarray([[1, 2], [3, 4]]), axis=0).numpy()
    array([3, 8])
    """
    return _apply("prod", x, axis, keepdims, out, dtype)


@fusing_op(defers=False)
def mean(
    x: Readable, /, *, axis: Axes = None, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Return the mean over `axis`, or over all axes: float64 for integers, and NaN of nothing.

    >>> gh.mean(gh.asarray([[1, 2], [3, 5]]), axis=1).numpy()
    array([1.5, 4. ])
    """
    return _apply("mean", x, axis, keepdims, out)


@fusing_op(defers=False)
def var(
    x: Readable,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    out: Array | None = None,
    ddof: float | None = None,
) -> Array:
    """Return the squared distances from the mean, summed and divided by `N - correction`.

    A large mean costs no accuracy. As in NumPy, a divisor below zero counts as zero, and `ddof` is
    another name for `correction`.

    >>> gh.var(gh.asarray([10000, 10001, 10002], "float32"), correction=1).numpy()
    array(1., dtype=float32)
    """
    return _apply("var", x, axis, keepdims, out, None, _checked_correction("var", correction, ddof))


@fusing_op(defers=False)
def std(
    x: Readable,
    /,
    *,
    axis: Axes = None,
    correction: float = 0.0,
    keepdims: bool = False,
    out: Array | None = None,
    ddof: float | None = None,
) -> Array:
    """Return the square root of `var`.

    >>> gh.std(gh.asarray([1.0, 5.0])).numpy()
    array(2.)
    """
    return _apply("std", x, axis, keepdims, out, None, _checked_correction("std", correction, ddof))


@fusing_op(defers=False)
def min(
    x: Readable, /, *, axis: Axes = None, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Return the least element over `axis`, or NaN if any is. No elements is a `ValueError`.

    >>> gh.min(gh.asarray([[1, 5], [3, 2]]), axis=0).numpy()
    array([1, 2])
    """
    return _apply("min", x, axis, keepdims, out)


@fusing_op(defers=False)
def max(
    x: Readable, /, *, axis: Axes = None, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Return the greatest element over `axis`, or NaN if any is. No elements is a `ValueError`.

    >>> gh.max(gh.asarray([[1, 5], [3, np.nan]]), axis=1).numpy()
    array([ 5., nan])
    """
    return _apply("max", x, axis, keepdims, out)


@fusing_op(defers=False)
def argmin(
    x: Readable, /, *, axis: int | None = None, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Return the position of the first NaN or least element, along `axis` or else in C order.

    >>> gh.argmin(gh.asarray([[4, 1], [1, 3]])).numpy()
    array(1)
    """
    return _apply("argmin", x, axis, keepdims, out)


@fusing_op(defers=False)
def argmax(
    x: Readable, /, *, axis: int | None = None, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Return the position of the first NaN or greatest element, along `axis` or else in C order.

    >>> gh.argmax(gh.asarray([[4, 4], [1, 3]]), axis=1).numpy()
    array([0, 1])
    """
    return _apply("argmax", x, axis, keepdims, out)


@fusing_op(defers=False)
def all(
    x: Readable, /, *, axis: Axes = None, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Say whether no element over `axis`, or over all axes, is zero.

    >>> gh.all(gh.asarray([[1, 0], [2, 3]]), axis=1).numpy()
    array([False,  True])
    """
    return _apply("all", x, axis, keepdims, out)


@fusing_op(defers=False)
def any(
    x: Readable, /, *, axis: Axes = None, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Say whether some element over `axis`, or over all axes, is not zero.

    >>> gh.any(gh.asarray([0.0, np.nan])).numpy()
    array(True)
    """
    return _apply("any", x, axis, keepdims, out)


@fusing_op(defers=False)
def count_nonzero(
    x: Readable, /, *, axis: Axes = None, keepdims: bool = False, out: Array | None = None
) -> Array:
    """Count the elements over `axis`, or over all axes, that are not zero.

    >>> gh.count_nonzero(gh.asarray([[1, 0], [2, 3]]), axis=0).numpy()
    array([2, 1])
    """
    return _apply("count_nonzero", x, axis, keepdims, out)


@fusing_op(defers=False)
def nanmin(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Like `min`, but pass over NaNs unless there is nothing else."""
    return _apply("nanmin" if dtypes.is_inexact(x.dtype) else "min", x, axis, keepdims, None)


@fusing_op(defers=False)
def nanmax(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Like `max`, but pass over NaNs unless there is nothing else."""
    return _apply("nanmax" if dtypes.is_inexact(x.dtype) else "max", x, axis, keepdims, None)
