"""The functions that the Array API lacks, which are reached only as NumPy's ufuncs."""

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import row
from gpuhal.dispatch.operands import Readable
from gpuhal.ops.elementwise import headers


@row(np.exp2, "MATH(T, exp2)(x)", headers=headers.EXPONENTIAL)
def exp2(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return 2 to the power `x`."""


@row(np.cbrt, "cbrt(x)")
def cbrt(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the cube root."""


@row(np.fabs, "hal_abs(T, x)")
def fabs(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the magnitude, as a float."""


@row(np.rint, "MATH(T, round)(x)", headers=headers.REAL)
def rint(x: Readable, /, *, out: Array | None = None) -> Array:
    """Round to the nearest whole number, as a float."""


@row(np.deg2rad, "x * MATH(T, degree)()", headers=headers.REAL)
def deg2rad(x: Readable, /, *, out: Array | None = None) -> Array:
    """Turn degrees into radians."""


@row(np.rad2deg, "x * MATH(T, radian)()", headers=headers.REAL)
def rad2deg(x: Readable, /, *, out: Array | None = None) -> Array:
    """Turn radians into degrees."""


@row(
    np.fmax,
    {
        "biu": "hal_max(T, x1, x2)",
        "f": "((x1 >= x2) | (x2 != x2)) ? x1 : x2",
        "c": "MATH(T, fmax)(x1, x2)",
    },
    headers=headers.REAL,
)
def fmax(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the greater of each pair, ignoring a NaN."""


@row(
    np.fmin,
    {
        "biu": "hal_min(T, x1, x2)",
        "f": "((x1 <= x2) | (x2 != x2)) ? x1 : x2",
        "c": "MATH(T, fmin)(x1, x2)",
    },
    headers=headers.REAL,
)
def fmin(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the lesser of each pair, ignoring a NaN."""
