"""The functions that the Array API lacks, which are reached only as NumPy's ufuncs."""

from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import Ufunc, row
from gpuhal.dispatch.operands import Readable
from gpuhal.expressions.rows import Headers, Row
from gpuhal.ops.elementwise import headers, power
from gpuhal.runtime.dtypes import FLOAT16, DType


@row(np.exp2, "MATH(T, exp2)(x)", headers=headers.EXPONENTIAL)
def exp2(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return 2 to the power `x`."""


@row(np.cbrt, "MATH(T, cbrt)(x)", headers=headers.EXPONENTIAL)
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


@row(np.fmod, "MATH(T, fmod)(x1, x2)", headers=headers.DIVISORS)
def fmod(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the remainder with the sign of `x1`, as in C. An integer over 0 leaves 0."""


@row(np.gcd, "MATH(T, gcd)(x1, x2)", headers=headers.DIVISORS)
def gcd(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the greatest common divisor."""


@row(np.lcm, "MATH(T, lcm)(x1, x2)", headers=headers.DIVISORS)
def lcm(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return the least common multiple."""


@row(np.bitwise_count, "MATH(T, count_bits)(x)", headers=headers.DIVISORS)
def bitwise_count(x: Readable, /, *, out: Array | None = None) -> Array:
    """Count the ones among the bits of the magnitude."""


@row(np.float_power, power.CODE, power.on_host, headers=headers.POWER)
def float_power(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 ** x2`, in double precision whatever the operands."""


@row(np.heaviside, "x1 == 0 ? x2 : x1 > 0 ? 1 : x1 < 0 ? 0 : x1")
def heaviside(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return 0 where `x1` is negative, 1 where it is positive, and `x2` where it is zero."""


@row(np.ldexp, "MATH(T, ldexp)(x1, x2)", headers=headers.BINARY)
def ldexp(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1 * 2**x2`, rounded once."""


@row(np.logaddexp2, "MATH(T, logaddexp2)(x1, x2)", headers=headers.EXPONENTIAL)
def logaddexp2(x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `log2(2**x1 + 2**x2)`, without needless overflow."""


def _spacing_code(dtype: DType) -> str:
    """NumPy steps away from zero, but in float16 always upward."""
    up = "(W)HAL_INFINITY"
    toward = up if dtype is FLOAT16 else f"x < 0 ? -{up} : {up}"
    return f"MATH(T, isinf)(x) ? x - x : MATH_STORED(T, nextafter)(x, {toward}) - x"


@row(np.spacing, _spacing_code, headers=headers.REAL)
def spacing(x: Readable, /, *, out: Array | None = None) -> Array:
    """Return the step to the next float."""


def _of_floats(name: str, signature: str, code: str, host: Any, needed: Headers) -> Ufunc:
    return Ufunc(Row(name, signature, {"f": code}, host, headers=needed), listed=False)


I0 = _of_floats("i0", "T x", "MATH(T, i0)(x)", np.i0, headers.BESSEL)
# A row has one result, so a ufunc of two has a row for each. `modf` also uses `trunc`.
FREXP_FRACTION = _of_floats(
    "frexp", "T x", "i32 e; MATH(T, frexp)(x, &e)", lambda x: np.frexp(x)[0], headers.BINARY
)
FREXP_EXPONENT = _of_floats(
    "frexp",
    "T x -> i32",
    "i32 e; MATH(T, frexp)(x, &e); e",
    lambda x: np.frexp(x)[1],
    headers.BINARY,
)
MODF_FRACTION = _of_floats(
    "modf",
    "T x",
    "MATH(T, copysign)(MATH(T, isinf)(x) ? 0 : x - MATH(T, trunc)(x), x)",
    lambda x: np.modf(x)[0],
    headers.REAL,
)
