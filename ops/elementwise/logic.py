"""Comparisons, and logic on truth values and on bits.

Integers compare exactly, whatever their dtypes and however large a Python int is.
"""

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import row
from gpuhal.dispatch.operands import Readable
from gpuhal.ops.elementwise import headers
from gpuhal.ops.elementwise.comparison import comparison


@comparison(np.equal, "==", "x1.re == x2.re && x1.im == x2.im")
def equal(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 == x2`.

    >>> gh.equal(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [False, True]
    """


@comparison(np.not_equal, "!=", "x1.re != x2.re || x1.im != x2.im")
def not_equal(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 != x2`.

    >>> gh.not_equal(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [True, False]
    """


@comparison(np.less, "<", "MATH(T, less)(x1, x2)")
def less(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 < x2`.

    >>> gh.less(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [True, False]
    """


@comparison(np.less_equal, "<=", "MATH(T, less_equal)(x1, x2)")
def less_equal(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 <= x2`.

    >>> gh.less_equal(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [True, True]
    """


@comparison(np.greater, ">", "MATH(T, less)(x2, x1)")
def greater(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 > x2`.

    >>> gh.greater(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [False, False]
    """


@comparison(np.greater_equal, ">=", "MATH(T, less_equal)(x2, x1)")
def greater_equal(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 >= x2`.

    >>> gh.greater_equal(np.float32([1, 2]), np.float32([2, 2])).numpy().tolist()
    [False, True]
    """


@row("b8 x1, b8 x2 -> b8", "x1 & x2", np.logical_and)
def logical_and(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether both are nonzero.

    >>> gh.logical_and([True, True], [True, False]).numpy().tolist()
    [True, False]
    """


@row("b8 x1, b8 x2 -> b8", "x1 | x2", np.logical_or)
def logical_or(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether either is nonzero.

    >>> gh.logical_or([True, False], [False, False]).numpy().tolist()
    [True, False]
    """


@row("b8 x1, b8 x2 -> b8", "x1 ^ x2", np.logical_xor)
def logical_xor(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether just one is nonzero.

    >>> gh.logical_xor([True, True], [True, False]).numpy().tolist()
    [False, True]
    """


@row("b8 x -> b8", "!x", np.logical_not)
def logical_not(x: Readable, /, *, out: Array | None = None) -> Array:
    """Say whether it is zero.

    >>> gh.logical_not([True, False]).numpy().tolist()
    [False, True]
    """


@row(np.bitwise_and, "x1 & x2")
def bitwise_and(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 & x2`.

    >>> gh.bitwise_and(np.int32([12, 5]), np.int32([10, 1])).numpy().tolist()
    [8, 1]
    """


@row(np.bitwise_or, "x1 | x2")
def bitwise_or(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 | x2`.

    >>> gh.bitwise_or(np.int32([12, 5]), np.int32([10, 1])).numpy().tolist()
    [14, 5]
    """


@row(np.bitwise_xor, "x1 ^ x2")
def bitwise_xor(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 ^ x2`.

    >>> gh.bitwise_xor(np.int32([12, 5]), np.int32([10, 1])).numpy().tolist()
    [6, 4]
    """


@row(np.invert, {"b": "!x", "iu": "~x"})
def bitwise_invert(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `~x`.

    >>> gh.bitwise_invert(np.int32([0, 5])).numpy().tolist()
    [-1, -6]
    """


@row(np.left_shift, "MATH(T, left_shift)(x1, x2)", headers=headers.REAL)
def bitwise_left_shift(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 << x2`. A count that is negative, or the width or more, shifts every bit out.

    >>> gh.bitwise_left_shift(np.int32([3, 3]), np.int32([2, 40])).numpy().tolist()
    [12, 0]
    """


@row(np.right_shift, "MATH(T, right_shift)(x1, x2)", headers=headers.REAL)
def bitwise_right_shift(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 >> x2`. A count that is negative, or the width or more, leaves only the sign.

    >>> gh.bitwise_right_shift(np.int32([12, -12]), np.int32([2, 40])).numpy().tolist()
    [3, -1]
    """
