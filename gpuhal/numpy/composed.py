"""NumPy's arithmetic functions that the Array API lacks, or that it defines differently."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.numpy.results import dtype_of, stored
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout


@as_numpy
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Array | None = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Array:
    x = on_common_device("clip", a, a_min, a_max, min, max, out)
    return x.clip(min if a_min is None else a_min, max if a_max is None else a_max, out)


@as_numpy
def round(a: Array, decimals: int = 0, out: Array | None = None) -> Array:
    places = layout.integer(decimals, "round: decimals")
    if a.dtype.kind == "b" and places:
        raise TypeError("round: a is bool, so decimals must be 0")
    if not places or (a.dtype.kind in "iu" and places > 0):
        return stored("round", gh.round(a), out)
    if a.dtype.kind == "c":
        found = a.copy()
        found.real, found.imag = round(a.real, places), round(a.imag, places)
        return stored("round", found, out)
    most = np.finfo(np.result_type(a.dtype, 1.0)).max
    if abs(places) > np.log10(most):  # NumPy's scale overflows, and it gives NaN
        raise ValueError(f"round: decimals is {places}, too many for {a.dtype}")
    scale = 10.0 ** abs(places)
    found = gh.round(a * scale) / scale if places > 0 else gh.round(a / scale) * scale
    return stored("round", found.astype(a.dtype, copy=False), out)


@as_numpy
def dot(a: Any, b: Any, out: Array | None = None) -> Array:
    x, y = all_on_common_device("dot", a, b)
    if not x.ndim or not y.ndim:
        return stored("dot", x * y, out)
    return gh.tensordot(x, y, axes=([-1], [-2]) if y.ndim > 2 else 1, out=out)


@as_numpy
def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    return gh.tensordot(*all_on_common_device("tensordot", a, b), axes=axes)


@as_numpy
def outer(a: Any, b: Any) -> Array:
    x, y = all_on_common_device("outer", a, b)
    return x.reshape(x.size, 1) * y.reshape(-1)


@as_numpy
def trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Array:
    return a.diagonal(offset, axis1, axis2).sum(-1, dtype)


@as_numpy
def isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    pair: list[Any] = [
        v if isinstance(v, int | float | complex) else on_common_device("isclose", v, a, b)
        for v in (a, b)
    ]
    x, y = pair
    if dtype_of(y).kind in "biu":  # integers would wrap, and bools cannot be subtracted
        y = y * 1.0
    finite = gh.isfinite(y) if isinstance(y, Array) else bool(np.isfinite(y))
    close: Array = ((abs(x - y) <= atol + rtol * abs(y)) & finite) | (x == y)
    return close | ((x != x) & (y != y)) if equal_nan else close


@as_numpy
def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@as_numpy
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    x, y = all_on_common_device("array_equal", a1, a2)
    if x.shape != y.shape:
        return False
    return bool(((x == y) | ((x != x) & (y != y)) if equal_nan else x == y).all())


@as_numpy
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Array:
    x = on_common_device("ptp", a)
    return x.max(axis, None, keepdims) - x.min(axis, None, keepdims)


@as_numpy
def nan_to_num(x: Array, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Array:
    if x.dtype.kind == "f":
        limits, number = np.finfo(x.dtype), x.dtype.type
        found = gh.where(gh.isnan(x), number(nan), x)
        found[x == np.inf] = limits.max if posinf is None else number(posinf)
        found[x == -np.inf] = limits.min if neginf is None else number(neginf)
        return found
    found = x.copy()
    if x.dtype.kind == "c":
        for part in found.real, found.imag:
            part[...] = nan_to_num(part, nan=nan, posinf=posinf, neginf=neginf)
    return found


around = round
