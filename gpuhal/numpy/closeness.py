"""NumPy's comparisons of whole arrays, exact or within a tolerance."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.creation import all_on_common_device
from gpuhal.numpy.scalars import SCALARS, as_elementwise, operand
from gpuhal.numpy.signatures import as_numpy


@as_elementwise
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    given = a, b, rtol, atol
    taken: list[Any] = [
        v if isinstance(v, SCALARS) else operand("isclose", v, *given) for v in given
    ]
    x, y, rtol, atol = taken
    if isinstance(y, int) or (not isinstance(y, float | complex) and y.dtype.kind in "biu"):
        y = y * 1.0  # integers would wrap, and bools cannot be subtracted
    finite = bool(np.isfinite(y)) if isinstance(y, SCALARS) else gh.isfinite(y)
    close = ((abs(x - y) <= atol + rtol * abs(y)) & finite) | (x == y)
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
def array_equiv(a1: Any, a2: Any) -> bool:
    x, y = all_on_common_device("array_equiv", a1, a2)
    if any(m != n and 1 not in (m, n) for m, n in zip(x.shape[::-1], y.shape[::-1], strict=False)):
        return False
    return bool((x == y).all())
