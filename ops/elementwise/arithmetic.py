"""Arithmetic. Integers wrap, and dividing them by zero gives 0."""

from gpuhal.arrays.array import Array
from gpuhal.arrays.operands import Readable
from gpuhal.ops.elementwise import formulas


def add(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 + x2`.

    >>> gh.add(np.float32([1, 2]), np.float32([10, 20])).numpy().tolist()
    [11.0, 22.0]
    """
    return formulas.ADD.call(out, x1, x2)


def subtract(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 - x2`.

    >>> gh.subtract(np.float32([1, 2]), np.float32([10, 20])).numpy().tolist()
    [-9.0, -18.0]
    """
    return formulas.SUBTRACT.call(out, x1, x2)


def multiply(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 * x2`.

    >>> gh.multiply(np.float32([1, 2]), np.float32([10, 20])).numpy().tolist()
    [10.0, 40.0]
    """
    return formulas.MULTIPLY.call(out, x1, x2)


def divide(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 / x2`, which for integers is float64.

    >>> gh.divide(np.float32([1, 3]), np.float32([2, 0])).numpy().tolist()
    [0.5, inf]
    """
    return formulas.DIVIDE.call(out, x1, x2)


def floor_divide(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 // x2`, rounded down as in Python. An integer over 0 gives 0.

    >>> gh.floor_divide(np.int32([7, -7]), np.int32([2, 2])).numpy().tolist()
    [3, -4]
    """
    return formulas.FLOOR_DIVIDE.call(out, x1, x2)


def remainder(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 % x2`, with the sign of `x2`. An integer over 0 leaves 0.

    >>> gh.remainder(np.int32([7, -7]), np.int32([3, 3])).numpy().tolist()
    [1, 2]
    """
    return formulas.REMAINDER.call(out, x1, x2)


def pow(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 ** x2`. An integer to a negative power is a `ValueError`.

    If the exponents are on the device, the next wait raises it, and those elements are 0.

    >>> gh.pow(np.float32([3, 4]), np.float32([2, 0.5])).numpy().tolist()
    [9.0, 2.0]
    """
    return formulas.POW(out, x1, x2)


def negative(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `-x`.

    >>> gh.negative(np.float32([1, -2])).numpy().tolist()
    [-1.0, 2.0]
    """
    return formulas.NEGATIVE.call(out, x)


def positive(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `+x`, a copy.

    >>> gh.positive(np.float32([1, -2])).numpy().tolist()
    [1.0, -2.0]
    """
    return formulas.POSITIVE.call(out, x)


def abs(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the magnitude, which for a complex number is real.

    >>> gh.abs(np.float32([1, -2])).numpy().tolist()
    [1.0, 2.0]
    """
    return formulas.ABS.call(out, x)


def sign(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return -1, 0, 1 or NaN; for a complex number, `x / abs(x)`.

    >>> gh.sign(np.float32([-3, 0, 2])).numpy().tolist()
    [-1.0, 0.0, 1.0]
    """
    return formulas.SIGN.call(out, x)


def square(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x * x`.

    >>> gh.square(np.float32([3, -2])).numpy().tolist()
    [9.0, 4.0]
    """
    return formulas.SQUARE.call(out, x)


def sqrt(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the square root; of a complex number, the one with no negative real part.

    >>> gh.sqrt(np.float32([9, -1])).numpy().tolist()
    [3.0, nan]
    """
    return formulas.SQRT.call(out, x)


def reciprocal(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `1 / x`. As in NumPy, that of an integer is an integer.

    >>> gh.reciprocal(np.float32([4, 0])).numpy().tolist()
    [0.25, inf]
    """
    return formulas.RECIPROCAL.call(out, x)


def hypot(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `sqrt(x1**2 + x2**2)`, without needless overflow.

    >>> gh.hypot(np.float32([3, 5]), np.float32([4, 12])).numpy().tolist()
    [5.0, 13.0]
    """
    return formulas.HYPOT.call(out, x1, x2)


def maximum(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the greater of each pair, or NaN if either is.

    >>> gh.maximum(np.float32([1, np.nan]), np.float32([2, 2])).numpy().tolist()
    [2.0, nan]
    """
    return formulas.MAXIMUM.call(out, x1, x2)


def minimum(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the lesser of each pair, or NaN if either is.

    >>> gh.minimum(np.float32([1, np.nan]), np.float32([2, 2])).numpy().tolist()
    [1.0, nan]
    """
    return formulas.MINIMUM.call(out, x1, x2)
