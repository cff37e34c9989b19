"""The parts of numbers: whole part, sign, real and imaginary part, and class."""

from gpuhal.arrays.array import Array
from gpuhal.arrays.operands import Readable
from gpuhal.ops.elementwise import formulas


def floor(x: Readable, /, *, out: Array | None = None) -> Array:
    """Round down. Integers keep their dtype.

    >>> gh.floor(np.float32([1.5, -1.5])).numpy().tolist()
    [1.0, -2.0]
    """
    return formulas.FLOOR.call(out, x)


def ceil(x: Readable, /, *, out: Array | None = None) -> Array:
    """Round up. Integers keep their dtype.

    >>> gh.ceil(np.float32([1.5, -1.5])).numpy().tolist()
    [2.0, -1.0]
    """
    return formulas.CEIL.call(out, x)


def trunc(x: Readable, /, *, out: Array | None = None) -> Array:
    """Round towards zero. Integers keep their dtype.

    >>> gh.trunc(np.float32([1.5, -1.5])).numpy().tolist()
    [1.0, -1.0]
    """
    return formulas.TRUNC.call(out, x)


def round(x: Readable, /, *, out: Array | None = None) -> Array:
    """Round to the nearest whole number, and ties to the even one. Integers keep their dtype.

    >>> gh.round(np.float32([1.5, 2.5])).numpy().tolist()
    [2.0, 2.0]
    """
    return formulas.ROUND.call(out, x)


def copysign(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the magnitude of `x1` with the sign bit of `x2`.

    >>> gh.copysign(np.float32([1, -2]), np.float32([-0.0, 3])).numpy().tolist()
    [-1.0, 2.0]
    """
    return formulas.COPYSIGN.call(out, x1, x2)


def signbit(x: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether the sign bit is set.

    >>> gh.signbit(np.float32([0.0, -0.0])).numpy().tolist()
    [False, True]
    """
    return formulas.SIGNBIT.call(out, x)


def nextafter(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the float next to `x1` in the direction of `x2`.

    >>> gh.nextafter(np.float32([2**24]), np.float32([0])).numpy().tolist()
    [16777215.0]
    """
    return formulas.NEXTAFTER.call(out, x1, x2)


def real(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the real part, in a new array.

    >>> gh.real(np.complex64([3 + 4j])).numpy().tolist()
    [3.0]
    """
    return formulas.REAL.call(out, x)


def imag(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the imaginary part, in a new array. That of a real number is 0.

    >>> gh.imag(np.complex64([3 + 4j])).numpy().tolist()
    [4.0]
    """
    return formulas.IMAG.call(out, x)


def conj(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the complex conjugate.

    >>> gh.conj(np.complex64([3 + 4j])).numpy().tolist()
    [(3-4j)]
    """
    return formulas.CONJ.call(out, x)


def isnan(x: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether a number, or either part of it, is NaN.

    >>> gh.isnan(np.float32([1, np.inf, np.nan])).numpy().tolist()
    [False, False, True]
    """
    return formulas.ISNAN.call(out, x)


def isinf(x: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether a number, or either part of it, is infinite.

    >>> gh.isinf(np.float32([1, np.inf, np.nan])).numpy().tolist()
    [False, True, False]
    """
    return formulas.ISINF.call(out, x)


def isfinite(x: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether a number is neither infinite nor NaN.

    >>> gh.isfinite(np.float32([1, np.inf, np.nan])).numpy().tolist()
    [True, False, False]
    """
    return formulas.ISFINITE.call(out, x)
