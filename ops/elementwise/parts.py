"""The parts of numbers: whole part, sign, real and imaginary part, and class."""

from collections.abc import Callable

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import row
from gpuhal.dispatch.operands import Readable
from gpuhal.ops.elementwise import headers
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import HostArray


def _of_inexact(rounding: Callable[[HostArray], object]) -> Callable[[HostArray], object]:
    """Return a host form that leaves integers alone, as NumPy's does only since version 2.1."""
    return lambda x: rounding(x) if dtypes.is_inexact(x.dtype) else x


@row("T x", {"biu": "x", "f": "MATH(T, floor)(x)"}, _of_inexact(np.floor), headers=headers.REAL)
def floor(x: Readable, /, *, out: Array | None = None) -> Array:
    """Round down. Integers keep their dtype.

    >>> gh.floor(np.float32([1.5, -1.5])).numpy().tolist()
    [1.0, -2.0]
    """


@row("T x", {"biu": "x", "f": "MATH(T, ceil)(x)"}, _of_inexact(np.ceil), headers=headers.REAL)
def ceil(x: Readable, /, *, out: Array | None = None) -> Array:
    """Round up. Integers keep their dtype.

    >>> gh.ceil(np.float32([1.5, -1.5])).numpy().tolist()
    [2.0, -1.0]
    """


@row("T x", {"biu": "x", "f": "MATH(T, trunc)(x)"}, _of_inexact(np.trunc), headers=headers.REAL)
def trunc(x: Readable, /, *, out: Array | None = None) -> Array:
    """Round towards zero. Integers keep their dtype.

    >>> gh.trunc(np.float32([1.5, -1.5])).numpy().tolist()
    [1.0, -1.0]
    """


@row("T x", {"biu": "x", "fc": "MATH(T, round)(x)"}, _of_inexact(np.round), headers=headers.REAL)
def round(x: Readable, /, *, out: Array | None = None) -> Array:
    """Round to the nearest whole number, and ties to the even one. Integers keep their dtype.

    >>> gh.round(np.float32([1.5, 2.5])).numpy().tolist()
    [2.0, 2.0]
    """


@row(np.copysign, "MATH(T, copysign)(x1, x2)", headers=headers.REAL)
def copysign(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the magnitude of `x1` with the sign bit of `x2`.

    >>> gh.copysign(np.float32([1, -2]), np.float32([-0.0, 3])).numpy().tolist()
    [-1.0, 2.0]
    """


@row(np.signbit, "MATH(T, signbit)(x)", headers=headers.REAL)
def signbit(x: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether the sign bit is set.

    >>> gh.signbit(np.float32([0.0, -0.0])).numpy().tolist()
    [False, True]
    """


@row(np.nextafter, "MATH_STORED(T, nextafter)(x1, x2)", headers=headers.REAL)
def nextafter(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the float next to `x1` in the direction of `x2`.

    >>> gh.nextafter(np.float32([2**24]), np.float32([0])).numpy().tolist()
    [16777215.0]
    """


@row("T x -> R", {"biuf": "x", "c": "x.re"}, np.real)
def real(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the real part, in a new array.

    >>> gh.real(np.complex64([3 + 4j])).numpy().tolist()
    [3.0]
    """


@row("T x -> R", {"biuf": "0", "c": "x.im"}, np.imag)
def imag(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the imaginary part, in a new array. That of a real number is 0.

    >>> gh.imag(np.complex64([3 + 4j])).numpy().tolist()
    [4.0]
    """


@row(np.conjugate, {"iuf": "x", "c": "MATH(T, conj)(x)"}, headers=headers.REAL)
def conj(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the complex conjugate.

    >>> gh.conj(np.complex64([3 + 4j])).numpy().tolist()
    [(3-4j)]
    """


@row(np.isnan, {"biu": "0", "f": "x != x", "c": "MATH(T, isnan)(x)"}, headers=headers.REAL)
def isnan(x: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether a number, or either part of it, is NaN.

    >>> gh.isnan(np.float32([1, np.inf, np.nan])).numpy().tolist()
    [False, False, True]
    """


@row(np.isinf, {"biu": "0", "fc": "MATH(T, isinf)(x)"}, headers=headers.REAL)
def isinf(x: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether a number, or either part of it, is infinite.

    >>> gh.isinf(np.float32([1, np.inf, np.nan])).numpy().tolist()
    [False, True, False]
    """


@row(np.isfinite, {"biu": "1", "fc": "MATH(T, isfinite)(x)"}, headers=headers.REAL)
def isfinite(x: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether a number is neither infinite nor NaN.

    >>> gh.isfinite(np.float32([1, np.inf, np.nan])).numpy().tolist()
    [True, False, False]
    """
