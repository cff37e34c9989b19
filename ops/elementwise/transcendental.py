"""Exponential, circular and hyperbolic functions. Angles are in radians."""

from gpuhal.arrays.array import Array
from gpuhal.arrays.operands import Readable
from gpuhal.ops.elementwise import formulas


def exp(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return e to the power `x`.

    >>> gh.exp(np.float32([0, 1])).numpy().round(3)
    array([1.   , 2.718], dtype=float32)
    """
    return formulas.EXP.call(out, x)


def expm1(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `exp(x) - 1`, accurately near 0.

    >>> gh.expm1(np.float32([0, 1])).numpy().round(3)
    array([0.   , 1.718], dtype=float32)
    """
    return formulas.EXPM1.call(out, x)


def log(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the natural logarithm.

    >>> gh.log(np.float32([1, 0])).numpy().tolist()
    [0.0, -inf]
    """
    return formulas.LOG.call(out, x)


def log1p(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return `log(1 + x)`, accurately near 0.

    >>> gh.log1p(np.float32([0, 1])).numpy().round(3)
    array([0.   , 0.693], dtype=float32)
    """
    return formulas.LOG1P.call(out, x)


def log2(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the logarithm to base 2.

    >>> gh.log2(np.float32([8, 0.5])).numpy().tolist()
    [3.0, -1.0]
    """
    return formulas.LOG2.call(out, x)


def log10(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the logarithm to base 10.

    >>> gh.log10(np.float32([1, 1000])).numpy().tolist()
    [0.0, 3.0]
    """
    return formulas.LOG10.call(out, x)


def logaddexp(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `log(exp(x1) + exp(x2))`, without needless overflow.

    >>> gh.logaddexp(np.float32([0, 500]), np.float32([0, 0])).numpy().round(3)
    array([  0.693, 500.   ], dtype=float32)
    """
    return formulas.LOGADDEXP.call(out, x1, x2)


def sin(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the sine.

    >>> gh.sin(np.float32([0, 1])).numpy().round(3)
    array([0.   , 0.841], dtype=float32)
    """
    return formulas.SIN.call(out, x)


def cos(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the cosine.

    >>> gh.cos(np.float32([0, 1])).numpy().round(3)
    array([1.  , 0.54], dtype=float32)
    """
    return formulas.COS.call(out, x)


def tan(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the tangent.

    >>> gh.tan(np.float32([0, 1])).numpy().round(3)
    array([0.   , 1.557], dtype=float32)
    """
    return formulas.TAN.call(out, x)


def asin(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse sine.

    >>> gh.asin(np.float32([0, 1])).numpy().round(3)
    array([0.   , 1.571], dtype=float32)
    """
    return formulas.ASIN.call(out, x)


def acos(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse cosine.

    >>> gh.acos(np.float32([0, 1])).numpy().round(3)
    array([1.571, 0.   ], dtype=float32)
    """
    return formulas.ACOS.call(out, x)


def atan(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse tangent.

    >>> gh.atan(np.float32([0, 1])).numpy().round(3)
    array([0.   , 0.785], dtype=float32)
    """
    return formulas.ATAN.call(out, x)


def atan2(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the angle of the point with y = `x1` and x = `x2`, from -pi to pi.

    >>> gh.atan2(np.float32([0, -1]), np.float32([-1, 0])).numpy().round(3)
    array([ 3.142, -1.571], dtype=float32)
    """
    return formulas.ATAN2.call(out, x1, x2)


def sinh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the hyperbolic sine.

    >>> gh.sinh(np.float32([0, 1])).numpy().round(3)
    array([0.   , 1.175], dtype=float32)
    """
    return formulas.SINH.call(out, x)


def cosh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the hyperbolic cosine.

    >>> gh.cosh(np.float32([0, 1])).numpy().round(3)
    array([1.   , 1.543], dtype=float32)
    """
    return formulas.COSH.call(out, x)


def tanh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the hyperbolic tangent.

    >>> gh.tanh(np.float32([0, 1])).numpy().round(3)
    array([0.   , 0.762], dtype=float32)
    """
    return formulas.TANH.call(out, x)


def asinh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse hyperbolic sine.

    >>> gh.asinh(np.float32([0, 1])).numpy().round(3)
    array([0.   , 0.881], dtype=float32)
    """
    return formulas.ASINH.call(out, x)


def acosh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse hyperbolic cosine.

    >>> gh.acosh(np.float32([1, 2])).numpy().round(3)
    array([0.   , 1.317], dtype=float32)
    """
    return formulas.ACOSH.call(out, x)


def atanh(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the inverse hyperbolic tangent.

    >>> gh.atanh(np.float32([0, 1])).numpy().tolist()
    [0.0, inf]
    """
    return formulas.ATANH.call(out, x)
