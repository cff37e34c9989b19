"""Exponential, circular and hyperbolic functions. Angles are in radians."""

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import row
from gpuhal.dispatch.operands import Readable
from gpuhal.ops.elementwise import headers


@row(np.exp, {"f": "hal_exp(T, x)", "c": "MATH(T, exp)(x)"}, headers=headers.EXPONENTIAL)
def exp(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return e to the power `x`.

    >>> gh.exp(np.float32([0, 1])).numpy().round(3)
    array([1.   , 2.718], dtype=float32)
    """


@row(np.expm1, {"f": "hal_expm1(T, x)", "c": "MATH(T, expm1)(x)"}, headers=headers.EXPONENTIAL)
def expm1(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `exp(x) - 1`, accurately near 0.

    >>> gh.expm1(np.float32([0, 1])).numpy().round(3)
    array([0.   , 1.718], dtype=float32)
    """


@row(np.log, {"f": "hal_log(T, x)", "c": "MATH(T, log)(x)"}, headers=headers.EXPONENTIAL)
def log(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the natural logarithm.

    >>> gh.log(np.float32([1, 0])).numpy().tolist()
    [0.0, -inf]
    """


@row(np.log1p, "MATH(T, log1p)(x)", headers=headers.EXPONENTIAL)
def log1p(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `log(1 + x)`, accurately near 0.

    >>> gh.log1p(np.float32([0, 1])).numpy().round(3)
    array([0.   , 0.693], dtype=float32)
    """


@row(np.log2, "MATH(T, log2)(x)", headers=headers.EXPONENTIAL)
def log2(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the logarithm to base 2.

    >>> gh.log2(np.float32([8, 0.5])).numpy().tolist()
    [3.0, -1.0]
    """


@row(np.log10, "MATH(T, log10)(x)", headers=headers.EXPONENTIAL)
def log10(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the logarithm to base 10.

    >>> gh.log10(np.float32([1, 1000])).numpy().tolist()
    [0.0, 3.0]
    """


@row(np.logaddexp, "MATH(T, logaddexp)(x1, x2)", headers=headers.EXPONENTIAL)
def logaddexp(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `log(exp(x1) + exp(x2))`, without needless overflow.

    >>> gh.logaddexp(np.float32([0, 500]), np.float32([0, 0])).numpy().round(3)
    array([  0.693, 500.   ], dtype=float32)
    """


@row(np.sin, "MATH(T, sin)(x)", headers=headers.TRIGONOMETRIC)
def sin(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the sine.

    >>> gh.sin(np.float32([0, 1])).numpy().round(3)
    array([0.   , 0.841], dtype=float32)
    """


@row(np.cos, "MATH(T, cos)(x)", headers=headers.TRIGONOMETRIC)
def cos(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the cosine.

    >>> gh.cos(np.float32([0, 1])).numpy().round(3)
    array([1.  , 0.54], dtype=float32)
    """


@row(np.tan, "MATH(T, tan)(x)", headers=headers.TRIGONOMETRIC)
def tan(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the tangent.

    >>> gh.tan(np.float32([0, 1])).numpy().round(3)
    array([0.   , 1.557], dtype=float32)
    """


@row(np.arcsin, "MATH(T, asin)(x)", headers=headers.TRIGONOMETRIC)
def asin(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse sine.

    >>> gh.asin(np.float32([0, 1])).numpy().round(3)
    array([0.   , 1.571], dtype=float32)
    """


@row(np.arccos, "MATH(T, acos)(x)", headers=headers.TRIGONOMETRIC)
def acos(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse cosine.

    >>> gh.acos(np.float32([0, 1])).numpy().round(3)
    array([1.571, 0.   ], dtype=float32)
    """


@row(np.arctan, "MATH(T, atan)(x)", headers=headers.TRIGONOMETRIC)
def atan(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse tangent.

    >>> gh.atan(np.float32([0, 1])).numpy().round(3)
    array([0.   , 0.785], dtype=float32)
    """


@row(np.arctan2, "MATH(T, atan2)(x1, x2)", headers=headers.TRIGONOMETRIC)
def atan2(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the angle of the point with y = `x1` and x = `x2`, from -pi to pi.

    >>> gh.atan2(np.float32([0, -1]), np.float32([-1, 0])).numpy().round(3)
    array([ 3.142, -1.571], dtype=float32)
    """


@row(np.sinh, "MATH(T, sinh)(x)", headers=headers.EXPONENTIAL)
def sinh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the hyperbolic sine.

    >>> gh.sinh(np.float32([0, 1])).numpy().round(3)
    array([0.   , 1.175], dtype=float32)
    """


@row(np.cosh, "MATH(T, cosh)(x)", headers=headers.EXPONENTIAL)
def cosh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the hyperbolic cosine.

    >>> gh.cosh(np.float32([0, 1])).numpy().round(3)
    array([1.   , 1.543], dtype=float32)
    """


@row(np.tanh, {"f": "hal_tanh(T, x)", "c": "MATH(T, tanh)(x)"}, headers=headers.EXPONENTIAL)
def tanh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the hyperbolic tangent.

    >>> gh.tanh(np.float32([0, 1])).numpy().round(3)
    array([0.   , 0.762], dtype=float32)
    """


@row(np.arcsinh, "MATH(T, asinh)(x)", headers=headers.EXPONENTIAL)
def asinh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse hyperbolic sine.

    >>> gh.asinh(np.float32([0, 1])).numpy().round(3)
    array([0.   , 0.881], dtype=float32)
    """


@row(np.arccosh, "MATH(T, acosh)(x)", headers=headers.EXPONENTIAL)
def acosh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse hyperbolic cosine.

    >>> gh.acosh(np.float32([1, 2])).numpy().round(3)
    array([0.   , 1.317], dtype=float32)
    """


@row(np.arctanh, "MATH(T, atanh)(x)", headers=headers.EXPONENTIAL)
def atanh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse hyperbolic tangent.

    >>> gh.atanh(np.float32([0, 1])).numpy().tolist()
    [0.0, inf]
    """
