"""The table of elementwise functions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.formula import Formula, Kind, promote
from gpuhal.arrays.operands import Readable
from gpuhal.dispatch.registry import FUNCTIONS
from gpuhal.ops.elementwise import comparison, power
from gpuhal.ops.elementwise.table import INTO, UFUNCS, keeping, row
from gpuhal.runtime.dtypes import BOOL, DType, real_of


def _math(name: str, ufunc: np.ufunc, uses: str, kinds: str = "fc", **code: str) -> Formula:
    """Define a function that is called `name` in its header too."""
    call = f"MATH(T, {name})({'x' if ufunc.nin == 1 else 'x1, x2'})"
    return row(name, ufunc, uses=uses, signature=None, on_host=None, **{kinds: call}, **code)


def _rounding(name: str, host: Callable[..., Any], kinds: str = "f") -> Formula:
    def rounded(x: Any) -> Any:
        return host(x) if x.dtype.kind in kinds else x

    code = {"biu": "x", kinds: f"MATH(T, {name})(x)"}
    return row(name, host, uses="real", signature=keeping(f"biu{kinds}"), on_host=rounded, **code)


def _logical(name: str, ufunc: np.ufunc, code: str) -> Formula:
    return row(name, ufunc, signature=lambda *_: (BOOL,) * (ufunc.nin + 1), b=code)


def _part(kind: Kind) -> tuple[DType, DType]:
    return promote(kind), real_of(promote(kind))


# fmt: off
ADD = row("add", np.add, biufc="hal_add(T, x1, x2)")
SUBTRACT = row("subtract", np.subtract, iufc="hal_sub(T, x1, x2)")
MULTIPLY = row("multiply", np.multiply, biufc="hal_mul(T, x1, x2)")
DIVIDE = row("divide", np.divide, fc="hal_div(T, x1, x2)")
FLOOR_DIVIDE = _math("floor_divide", np.floor_divide, "real", "iuf")
REMAINDER = _math("remainder", np.remainder, "real", "iuf")
POW = power.define()
NEGATIVE = row("negative", np.negative, iu="hal_sub(T, 0, x)", f="-x", c="MATH(T, negative)(x)")
POSITIVE = row("positive", np.positive, iufc="x")
ABS = _math("abs", np.absolute, "real", "ic", bu="x", f="hal_abs(T, x)")
SIGN = _math("sign", np.sign, "real", "iufc")
SQUARE = row("square", np.square, iufc="hal_mul(T, x, x)")
SQRT = _math("sqrt", np.sqrt, "real", "c", f="hal_sqrt(T, x)")
RECIPROCAL = row(
    "reciprocal", np.reciprocal, iuf="hal_div(T, 1, x)", c="MATH(T, reciprocal)(x)",
    on_host=lambda x: np.reciprocal(x) * (x != 0) if x.dtype.kind in "iu" else np.reciprocal(x))
HYPOT = _math("hypot", np.hypot, "real", "f")
MAXIMUM = _math("maximum", np.maximum, "real", "c", biuf="hal_max(T, x1, x2)")
MINIMUM = _math("minimum", np.minimum, "real", "c", biuf="hal_min(T, x1, x2)")

FLOOR = _rounding("floor", np.floor)
CEIL = _rounding("ceil", np.ceil)
TRUNC = _rounding("trunc", np.trunc)
ROUND = _rounding("round", np.round, "fc")
COPYSIGN = _math("copysign", np.copysign, "real", "f")
SIGNBIT = _math("signbit", np.signbit, "real", "f")
NEXTAFTER = row("nextafter", np.nextafter, f="MATH_STORED(T, nextafter)(x1, x2)")
REAL = row("real", np.real, signature=_part, biuf="x", c="x.re")
IMAG = row("imag", np.imag, signature=_part, biuf="0; (void)x", c="x.im")
CONJ = _math("conj", np.conjugate, "real", "c", iuf="x")
ISNAN = _math("isnan", np.isnan, "real", "c", biu="0; (void)x", f="x != x")
ISINF = _math("isinf", np.isinf, "real", biu="0; (void)x")
ISFINITE = _math("isfinite", np.isfinite, "real", biu="1; (void)x")

EQUAL = comparison.define("equal", np.equal, "==", "x1.re == x2.re && x1.im == x2.im")
NOT_EQUAL = comparison.define("not_equal", np.not_equal, "!=", "x1.re != x2.re || x1.im != x2.im")
LESS = comparison.define("less", np.less, "<", "MATH(T, less)(x1, x2)")
LESS_EQUAL = comparison.define("less_equal", np.less_equal, "<=", "MATH(T, less_equal)(x1, x2)")
GREATER = comparison.define("greater", np.greater, ">", "MATH(T, less)(x2, x1)")
GREATER_EQUAL = comparison.define(
    "greater_equal", np.greater_equal, ">=", "MATH(T, less_equal)(x2, x1)")
LOGICAL_AND = _logical("logical_and", np.logical_and, "x1 & x2")
LOGICAL_OR = _logical("logical_or", np.logical_or, "x1 | x2")
LOGICAL_XOR = _logical("logical_xor", np.logical_xor, "x1 ^ x2")
LOGICAL_NOT = _logical("logical_not", np.logical_not, "!x")
BITWISE_AND = row("bitwise_and", np.bitwise_and, biu="x1 & x2")
BITWISE_OR = row("bitwise_or", np.bitwise_or, biu="x1 | x2")
BITWISE_XOR = row("bitwise_xor", np.bitwise_xor, biu="x1 ^ x2")
BITWISE_INVERT = row("bitwise_invert", np.invert, b="!x", iu="~x")
BITWISE_LEFT_SHIFT = row("bitwise_left_shift", np.left_shift, iu="MATH(T, left_shift)(x1, x2)")
BITWISE_RIGHT_SHIFT = row("bitwise_right_shift", np.right_shift, iu="MATH(T, right_shift)(x1, x2)")

EXP = _math("exp", np.exp, "exponential", "c", f="hal_exp(T, x)")
EXPM1 = _math("expm1", np.expm1, "exponential", "c", f="hal_expm1(T, x)")
LOG = _math("log", np.log, "exponential", "c", f="hal_log(T, x)")
LOG1P = _math("log1p", np.log1p, "exponential")
LOG2 = _math("log2", np.log2, "exponential")
LOG10 = _math("log10", np.log10, "exponential")
LOGADDEXP = _math("logaddexp", np.logaddexp, "exponential", "f")
SIN = _math("sin", np.sin, "trigonometric")
COS = _math("cos", np.cos, "trigonometric")
TAN = _math("tan", np.tan, "trigonometric")
ASIN = _math("asin", np.arcsin, "trigonometric")
ACOS = _math("acos", np.arccos, "trigonometric")
ATAN = _math("atan", np.arctan, "trigonometric")
ATAN2 = _math("atan2", np.arctan2, "trigonometric", "f")
SINH = _math("sinh", np.sinh, "exponential")
COSH = _math("cosh", np.cosh, "exponential")
TANH = _math("tanh", np.tanh, "exponential", "c", f="hal_tanh(T, x)")
ASINH = _math("asinh", np.arcsinh, "exponential")
ACOSH = _math("acosh", np.arccosh, "exponential")
ATANH = _math("atanh", np.arctanh, "exponential")

# The standard lacks these, so they are reached only as NumPy's ufuncs.
_NUMPY_ONLY = [
    _math("exp2", np.exp2, "exponential"),
    row("cbrt", np.cbrt, f="cbrt(x)"),
    row("fabs", np.fabs, f="hal_abs(T, x)"),
    row("rint", np.rint, fc="MATH(T, round)(x)"),
    row("deg2rad", np.deg2rad, f="x * MATH(T, degree)()"),
    row("rad2deg", np.rad2deg, f="x * MATH(T, radian)()"),
    _math("fmax", np.fmax, "real", "c", biu="hal_max(T, x1, x2)",
          f="((x1 >= x2) | (x2 != x2)) ? x1 : x2"),
    _math("fmin", np.fmin, "real", "c", biu="hal_min(T, x1, x2)",
          f="((x1 <= x2) | (x2 != x2)) ? x1 : x2"),
]
# fmt: on


def into(name: str, out: Array, *operands: Readable) -> Array:
    """Run the function of this name as NumPy runs one with `out=`, and return `out`.

    The result broadcasts to `out` and is cast to it `same_kind`, with no temporary array.
    """
    return INTO[name](out, *operands)


def _function(formula: Formula) -> Callable[..., Array]:
    def function(*operands: Readable, out: Array | None = None) -> Array:
        return formula.call(out, *operands)

    return function


FUNCTIONS.update({formula.name: _function(formula) for formula in _NUMPY_ONLY})
UFUNCS.update({np.radians: "deg2rad", np.degrees: "rad2deg"})
