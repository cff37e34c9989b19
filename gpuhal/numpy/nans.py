"""NumPy's reductions and scans that skip NaNs."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.signatures import as_numpy
from gpuhal.ops.reductions import statistics
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import DType


def _without_nans(op: str, a: Any, value: int) -> Array:
    x = on_common_device(op, a)
    return gh.where(gh.isnan(x), value, x) if x.dtype.kind in "fc" else x


@as_numpy
def nansum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    return _without_nans("nansum", a, 0).sum(axis, dtype, None, keepdims)


@as_numpy
def nanprod(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    return _without_nans("nanprod", a, 1).prod(axis, dtype, None, keepdims)


@as_numpy
def nancumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Array:
    return _without_nans("nancumsum", a, 0).cumsum(axis, dtype)


@as_numpy
def nancumprod(a: Any, axis: int | None = None, dtype: Any = None) -> Array:
    return _without_nans("nancumprod", a, 1).cumprod(axis, dtype)


def _inexact(op: str, x: Array, dtype: Any) -> DType:
    kind = x.dtype if dtype is None else dtypes.supported(dtype, f"{op}: dtype")
    if kind.kind not in "fc":
        raise TypeError(f"{op}: dtype must be a float or complex dtype, got {kind}")
    return kind


@as_numpy
def nanmean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    x = on_common_device("nanmean", a)
    if x.dtype.kind not in "fc":
        return x.mean(axis, dtype, None, keepdims)
    kind = _inexact("nanmean", x, dtype)
    total = nansum(x, axis, dtypes.wide(kind), keepdims=keepdims)
    count = gh.count_nonzero(x == x, axis=axis, keepdims=keepdims)
    return (total / count.astype(total.dtype)).astype(kind, copy=False)


def _spread(name: str, a: Any, axis: Any, dtype: Any, ddof: float, keepdims: bool) -> Array:
    """Return the variance or its root. With no degrees of freedom left, that is NaN."""
    op = f"nan{name}"
    x = on_common_device(op, a)
    if x.dtype.kind not in "fc":
        plain: Array = getattr(x, name)(axis, dtype, None, ddof, keepdims)
        return plain
    kind = _inexact(op, x, dtype)
    x = x.astype(dtypes.wide(dtypes.promote(x.dtype, kind)), copy=False)
    distances = gh.where(gh.isnan(x), 0, abs(x - nanmean(x, axis, keepdims=True)))
    total = (distances * distances).sum(axis, None, None, keepdims)
    freedom = gh.count_nonzero(x == x, axis=axis, keepdims=keepdims).astype(total.dtype) - ddof
    variance = gh.where(freedom > 0, total / freedom, np.nan)
    found = gh.sqrt(variance) if name == "std" else variance
    return found.astype(dtypes.real_of(kind) if dtype is None else kind, copy=False)


@as_numpy
def nanvar(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    return _spread("var", a, axis, dtype, ddof, keepdims)


@as_numpy
def nanstd(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    return _spread("std", a, axis, dtype, ddof, keepdims)


@as_numpy
def nanmin(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    return statistics.nanmin(on_common_device("nanmin", a), axis=axis, keepdims=keepdims)


@as_numpy
def nanmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    return statistics.nanmax(on_common_device("nanmax", a), axis=axis, keepdims=keepdims)


def _position(name: str, a: Any, axis: int | None, keepdims: bool) -> Array:
    """Return where the extreme first is. This waits, to refuse a slice that has none."""
    op = f"nanarg{name}"
    x = on_common_device(op, a)
    extreme = (nanmin if name == "min" else nanmax)(x, axis, keepdims=True)
    if x.dtype.kind in "fc" and gh.isnan(extreme).any():
        raise ValueError(f"{op}: a slice has only NaNs")
    return gh.argmax(x == extreme, axis=axis, keepdims=keepdims)


@as_numpy
def nanargmin(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return _position("min", a, axis, keepdims)


@as_numpy
def nanargmax(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return _position("max", a, axis, keepdims)
