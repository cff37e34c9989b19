"""NumPy's elementwise functions that are not ufuncs."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch.operands import Traced
from gpuhal.numpy.results import stored
from gpuhal.numpy.scalars import as_elementwise, operand
from gpuhal.numpy.ufunc_calls import deliver, mask_of
from gpuhal.ops.elementwise.numpy_only import I0
from gpuhal.runtime import dtypes, layout


@as_elementwise
def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Array | None = None,
    *,
    min: Any = None,
    max: Any = None,
    dtype: Any = None,
    where: Any = True,
) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    x = operand("clip", a, low, high, out)
    if dtype is None and where is True:
        return gh.clip(x, low, high, out=out)
    found = gh.clip(x, low, high)
    if dtype is not None:
        kind = dtypes.supported(dtype, "clip: dtype")
        dtypes.require_same_kind(found.dtype, kind, "clip: dtype")
        found = gh.clip(x.astype(kind, copy=False), low, high).astype(kind, copy=False)
    mask = True if where is True else mask_of("clip", where)
    return deliver("clip", found, out, mask, False, False)


@as_elementwise
def round(a: Any, decimals: int = 0, out: Array | None = None) -> Array:
    a = operand("round", a, out)
    places = layout.integer(decimals, "round: decimals")
    if a.dtype.kind == "b" and places:
        raise TypeError("round: a is bool, so decimals must be 0")
    if not places or (a.dtype.kind in "iu" and places > 0):
        return stored("round", gh.round(a), out)
    if a.dtype.kind == "c":
        found: Array = a.copy()
        found.real, found.imag = round(a.real, places), round(a.imag, places)
        return stored("round", found, out)
    most = dtypes.largest(dtypes.promote(a.dtype, float))
    if abs(places) > np.log10(most):  # NumPy's scale overflows, and it gives NaN
        raise ValueError(f"round: decimals is {places}, too many for {a.dtype}")
    scale = 10.0 ** abs(places)
    scaled, kind = a * scale if places > 0 else a / scale, a.dtype
    if out is not None and dtypes.is_float(out.dtype):  # NumPy takes the other steps in `out`
        scaled, kind = scaled.astype(out.dtype, copy=False), out.dtype
    found = gh.round(scaled) / scale if places > 0 else gh.round(scaled) * scale
    return stored("round", found.astype(kind, copy=False), out)


around = round


@as_elementwise
def fix(x: Any) -> Array:
    return gh.trunc(x)


@as_elementwise
def nan_to_num(
    x: Any, copy: bool | None = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    in_place = isinstance(x, np.ndarray) if copy is None else not copy
    if in_place and not isinstance(x, Array | Traced):
        raise TypeError(f"np.nan_to_num: copy={copy} writes x, so that must be a gh.Array")
    x = operand("nan_to_num", x)

    def replaced(part: Any) -> Array:
        limits = gh.finfo(part.dtype)
        high = limits.max if posinf is None else posinf
        low = limits.min if neginf is None else neginf
        found = part
        for chosen, value in (part != part, nan), (part == np.inf, high), (part == -np.inf, low):
            value = (
                part.dtype.type(value) if np.isscalar(value) else operand("nan_to_num", value, x)
            )
            found = gh.where(chosen, value.astype(part.dtype), found)
        result: Array = found
        return result

    if dtypes.is_float(x.dtype) and copy:
        return replaced(x)
    x = x.copy() if copy else x
    if dtypes.is_inexact(x.dtype):
        for part in (x.real, x.imag) if x.dtype.kind == "c" else (x,):
            gh.positive(replaced(part), out=part)
    return x


@as_elementwise
def angle(z: Any, deg: bool = False) -> Array:
    z = operand("angle", z)
    found = gh.atan2(gh.imag(z), gh.real(z)) if z.dtype.kind == "c" else gh.atan2(0, z)
    return found * (180 / np.pi) if deg else found


@as_elementwise
def sinc(x: Any) -> Array:
    y = operand("sinc", x) * np.pi
    return gh.where(y == 0, 1, gh.sin(y) / y)


@as_elementwise
def i0(x: Any) -> Array:
    x = operand("i0", x)
    return I0(x.astype("float64") if x.dtype.kind in "biu" else x)


def _real(op: str, x: Any) -> Any:
    x = operand(op, x)
    if x.dtype.kind == "c":
        raise TypeError(f"{op}: x is {x.dtype}, whose infinities have no sign")
    return x


@as_elementwise
def isposinf(x: Any) -> Any:
    x = _real("isposinf", x)
    return x == np.inf if dtypes.is_float(x.dtype) else gh.isinf(x)


@as_elementwise
def isneginf(x: Any) -> Any:
    x = _real("isneginf", x)
    return x == -np.inf if dtypes.is_float(x.dtype) else gh.isinf(x)


@as_elementwise
def isreal(x: Any) -> Array:
    return gh.imag(operand("isreal", x)) == 0


@as_elementwise
def iscomplex(x: Any) -> Array:
    return gh.imag(operand("iscomplex", x)) != 0


@as_elementwise
def real_if_close(a: Any, tol: float = 100) -> Array:
    """For complex numbers this waits, since the result's dtype depends on their values."""
    x = on_common_device("real_if_close", a)
    if x.dtype.kind != "c":
        return x
    limit = tol * dtypes.epsilon(x.dtype) if tol > 1 else tol
    return x.real if (abs(x.imag) < limit).all() else x
