"""NumPy's reductions and scans that skip NaNs."""

from typing import Any

import gpuhal as gh
import gpuhal.numpy.masked as masked
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import dtypes


def _without_nans(op: str, a: Any, value: int) -> Array:
    x = on_common_device(op, a)
    return gh.where(gh.isnan(x), value, x) if dtypes.is_inexact(x.dtype) else x


@as_numpy
def nansum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    return _without_nans("nansum", a, 0).sum(axis, dtype, None, keepdims, initial, where)


@as_numpy
def nanprod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Array:
    return _without_nans("nanprod", a, 1).prod(axis, dtype, None, keepdims, initial, where)


@as_numpy
def nancumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Array:
    return _without_nans("nancumsum", a, 0).cumsum(axis, dtype)


@as_numpy
def nancumprod(a: Any, axis: int | None = None, dtype: Any = None) -> Array:
    return _without_nans("nancumprod", a, 1).cumprod(axis, dtype)


@as_numpy
def nanmean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Array:
    x = on_common_device("nanmean", a)
    if not dtypes.is_inexact(x.dtype):
        return x.mean(axis, dtype, None, keepdims, where=where)
    return masked.moment(
        x, "nanmean", dtype, None, where, None, axis=x._axis(axis), keepdims=keepdims
    )


@as_numpy
def nanvar(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    mean: Any = None,
) -> Array:
    x = on_common_device("nanvar", a)
    if not dtypes.is_inexact(x.dtype):
        return x.var(axis, dtype, None, ddof, keepdims, where=where, mean=mean)
    return masked.moment(
        x,
        "nanvar",
        dtype,
        None,
        where,
        mean,
        axis=x._axis(axis),
        keepdims=keepdims,
        correction=ddof,
    )


@as_numpy
def nanstd(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = True,
    mean: Any = None,
) -> Array:
    x = on_common_device("nanstd", a)
    if not dtypes.is_inexact(x.dtype):
        return x.std(axis, dtype, None, ddof, keepdims, where=where, mean=mean)
    return masked.moment(
        x,
        "nanstd",
        dtype,
        None,
        where,
        mean,
        axis=x._axis(axis),
        keepdims=keepdims,
        correction=ddof,
    )


@as_numpy
def nanmin(
    a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Array:
    x = on_common_device("nanmin", a)
    return masked.reduced(x, "nanmin", x._axis(axis), None, keepdims, initial, where)


@as_numpy
def nanmax(
    a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Array:
    x = on_common_device("nanmax", a)
    return masked.reduced(x, "nanmax", x._axis(axis), None, keepdims, initial, where)


def _position(name: str, a: Any, axis: int | None, keepdims: bool) -> Array:
    """Return where the extreme first is. This waits, to refuse a slice that has none."""
    op = f"nanarg{name}"
    x = on_common_device(op, a)
    extreme = (nanmin if name == "min" else nanmax)(x, axis, keepdims=True)
    if dtypes.is_inexact(x.dtype) and gh.isnan(extreme).any():
        raise ValueError(f"{op}: a slice has only NaNs")
    return (x == extreme).argmax(axis, keepdims=keepdims)


@as_numpy
def nanargmin(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return _position("min", a, axis, keepdims)


@as_numpy
def nanargmax(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return _position("max", a, axis, keepdims)
