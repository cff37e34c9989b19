"""NumPy's comparisons of whole arrays, exact or within a tolerance."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.numpy.results import dtype_of
from gpuhal.numpy.signatures import as_numpy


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
