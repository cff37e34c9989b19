"""NumPy's elementwise functions that are not ufuncs."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.results import stored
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
