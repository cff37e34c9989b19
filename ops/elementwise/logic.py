"""Comparisons, and logic on truth values and on bits.

Integers compare exactly, whatever their dtypes and however large a Python int is.
"""

from gpuhal.arrays.array import Array
from gpuhal.arrays.operands import Readable
from gpuhal.ops.elementwise import formulas


def equal(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 == x2`.

    >>> gh.equal(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [False, True]
    """
    return formulas.EQUAL(out, x1, x2)


def not_equal(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 != x2`.

    >>> gh.not_equal(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [True, False]
    """
    return formulas.NOT_EQUAL(out, x1, x2)


def less(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 < x2`.

    >>> gh.less(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [True, False]
    """
    return formulas.LESS(out, x1, x2)


def less_equal(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 <= x2`.

    >>> gh.less_equal(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [True, True]
    """
    return formulas.LESS_EQUAL(out, x1, x2)


def greater(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 > x2`.

    >>> gh.greater(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [False, False]
    """
    return formulas.GREATER(out, x1, x2)


def greater_equal(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 >= x2`.

    >>> gh.greater_equal(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [False, True]
    """
    return formulas.GREATER_EQUAL(out, x1, x2)


def logical_and(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether both are nonzero.

    >>> gh.logical_and([True, True], [True, False]).numpy().tolist()
    [True, False]
    """
    return formulas.LOGICAL_AND.call(out, x1, x2)


def logical_or(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether either is nonzero.

    >>> gh.logical_or([True, False], [False, False]).numpy().tolist()
    [True, False]
    """
    return formulas.LOGICAL_OR.call(out, x1, x2)


def logical_xor(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether just one is nonzero.

    >>> gh.logical_xor([True, True], [True, False]).numpy().tolist()
    [False, True]
    """
    return formulas.LOGICAL_XOR.call(out, x1, x2)


def logical_not(x: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether it is zero.

    >>> gh.logical_not([True, False]).numpy().tolist()
    [False, True]
    """
    return formulas.LOGICAL_NOT.call(out, x)


def bitwise_and(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 & x2`.

    >>> gh.bitwise_and(np.int32([12, 5]), np.int32([10, 1])).numpy().tolist()
    [8, 1]
    """
    return formulas.BITWISE_AND.call(out, x1, x2)


def bitwise_or(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 | x2`.

    >>> gh.bitwise_or(np.int32([12, 5]), np.int32([10, 1])).numpy().tolist()
    [14, 5]
    """
    return formulas.BITWISE_OR.call(out, x1, x2)


def bitwise_xor(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 ^ x2`.

    >>> gh.bitwise_xor(np.int32([12, 5]), np.int32([10, 1])).numpy().tolist()
    [6, 4]
    """
    return formulas.BITWISE_XOR.call(out, x1, x2)


def bitwise_invert(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `~x`.

    >>> gh.bitwise_invert(np.int32([0, 5])).numpy().tolist()
    [-1, -6]
    """
    return formulas.BITWISE_INVERT.call(out, x)


def bitwise_left_shift(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 << x2`. A count that is negative, or the width or more, shifts every bit out.

    >>> gh.bitwise_left_shift(np.int32([3, 3]), np.int32([2, 40])).numpy().tolist()
    [12, 0]
    """
    return formulas.BITWISE_LEFT_SHIFT.call(out, x1, x2)


def bitwise_right_shift(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 >> x2`. A count that is negative, or the width or more, leaves only the sign.

    >>> gh.bitwise_right_shift(np.int32([12, -12]), np.int32([2, 40])).numpy().tolist()
    [3, -1]
    """
    return formulas.BITWISE_RIGHT_SHIFT.call(out, x1, x2)
