"""Arithmetic. Integers wrap, and dividing them by zero gives 0."""

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import row
from gpuhal.dispatch.operands import Readable
from gpuhal.ops.elementwise import headers, power
from gpuhal.runtime.dtypes import HostArray


def _reciprocal_on_host(x: HostArray) -> object:
    return np.reciprocal(x) * (x != 0) if x.dtype.kind in "iu" else np.reciprocal(x)


@row(np.add, "hal_add(T, x1, x2)")
def add(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 + x2`.

    >>> gh.add(np.float32([1, 2]), np.float32([10, 20])).numpy().tolist()
    [11.0, 22.0]
    """


@row(np.subtract, "hal_sub(T, x1, x2)")
def subtract(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 - x2`.

    >>> gh.subtract(np.float32([1, 2]), np.float32([10, 20])).numpy().tolist()
    [-9.0, -18.0]
    """


@row(np.multiply, "hal_mul(T, x1, x2)")
def multiply(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 * x2`.

    >>> gh.multiply(np.float32([1, 2]), np.float32([10, 20])).numpy().tolist()
    [10.0, 40.0]
    """


@row(np.divide, "hal_div(T, x1, x2)")
def divide(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 / x2`, which for integers is float64.

    >>> gh.divide(np.float32([1, 3]), np.float32([2, 0])).numpy().tolist()
    [0.5, inf]
    """


@row(np.floor_divide, "MATH(T, floor_divide)(x1, x2)", headers=headers.REAL)
def floor_divide(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 // x2`, rounded down as in Python. An integer over 0 gives 0.

    >>> gh.floor_divide(np.int32([7, -7]), np.int32([2, 2])).numpy().tolist()
    [3, -4]
    """


@row(np.remainder, "MATH(T, remainder)(x1, x2)", headers=headers.REAL)
def remainder(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 % x2`, with the sign of `x2`. An integer over 0 leaves 0.

    >>> gh.remainder(np.int32([7, -7]), np.int32([3, 3])).numpy().tolist()
    [1, 2]
    """


@row(np.power, power.CODE, power.on_host, headers=headers.POWER, kind=power.Power)
def pow(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 ** x2`. An integer to a negative power is a `ValueError`.

    If the exponents are on the device, the next wait raises it, and those elements are 0.

    >>> gh.pow(np.float32([3, 4]), np.float32([2, 0.5])).numpy().tolist()
    [9.0, 2.0]
    """


@row(
    np.negative,
    {"iu": "hal_sub(T, 0, x)", "f": "-x", "c": "MATH(T, negative)(x)"},
    headers=headers.REAL,
)
def negative(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `-x`.

    >>> gh.negative(np.float32([1, -2])).numpy().tolist()
    [-1.0, 2.0]
    """


@row(np.positive, "x")
def positive(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `+x`, a copy.

    >>> gh.positive(np.float32([1, -2])).numpy().tolist()
    [1.0, -2.0]
    """


@row(np.absolute, {"bu": "x", "ic": "MATH(T, abs)(x)", "f": "hal_abs(T, x)"}, headers=headers.REAL)
def abs(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the magnitude, which for a complex number is real.

    >>> gh.abs(np.float32([1, -2])).numpy().tolist()
    [1.0, 2.0]
    """


@row(np.sign, "MATH(T, sign)(x)", headers=headers.REAL)
def sign(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return -1, 0, 1 or NaN; for a complex number, `x / abs(x)`.

    >>> gh.sign(np.float32([-3, 0, 2])).numpy().tolist()
    [-1.0, 0.0, 1.0]
    """


@row(np.square, "hal_mul(T, x, x)")
def square(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x * x`.

    >>> gh.square(np.float32([3, -2])).numpy().tolist()
    [9.0, 4.0]
    """


@row(np.sqrt, {"f": "hal_sqrt(T, x)", "c": "MATH(T, sqrt)(x)"}, headers=headers.REAL)
def sqrt(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the square root; of a complex number, the one with no negative real part.

    >>> gh.sqrt(np.float32([9, -1])).numpy().tolist()
    [3.0, nan]
    """


@row(
    np.reciprocal,
    {"iuf": "hal_div(T, 1, x)", "c": "MATH(T, reciprocal)(x)"},
    _reciprocal_on_host,
    headers=headers.REAL,
)
def reciprocal(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `1 / x`. As in NumPy, that of an integer is an integer.

    >>> gh.reciprocal(np.float32([4, 0])).numpy().tolist()
    [0.25, inf]
    """


@row(np.hypot, "MATH(T, hypot)(x1, x2)", headers=headers.REAL)
def hypot(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `sqrt(x1**2 + x2**2)`, without needless overflow.

    >>> gh.hypot(np.float32([3, 5]), np.float32([4, 12])).numpy().tolist()
    [5.0, 13.0]
    """


@row(
    np.maximum,
    {"biuf": "hal_max(T, x1, x2)", "c": "MATH(T, maximum)(x1, x2)"},
    headers=headers.REAL,
)
def maximum(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the greater of each pair, or NaN if either is.

    >>> gh.maximum(np.float32([1, np.nan]), np.float32([2, 2])).numpy().tolist()
    [2.0, nan]
    """


@row(
    np.minimum,
    {"biuf": "hal_min(T, x1, x2)", "c": "MATH(T, minimum)(x1, x2)"},
    headers=headers.REAL,
)
def minimum(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the lesser of each pair, or NaN if either is.

    >>> gh.minimum(np.float32([1, np.nan]), np.float32([2, 2])).numpy().tolist()
    [1.0, nan]
    """
