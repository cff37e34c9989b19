"""The headers that rows need. In a row's code, `MATH(T, f)` is the function `f` of one of them."""

from functools import partial
from pathlib import Path

from gpuhal.expressions.nodes import HeaderGroup
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import C_NAMES, DType

_FOLDER = Path(__file__).parent
_ALL_COMPLEX = "real series exponential trigonometric complex transcendental"


def _needed(
    for_floats: str, for_complex: str, dtype: DType, code: str, for_integers: str = "integer"
) -> list[HeaderGroup]:
    """Each list of names has a header after those that it calls."""
    if "MATH" not in code:
        return []
    if dtype.kind in "iu":
        return [(_FOLDER / f"{name}.h",) for name in for_integers.split()]
    precision = _FOLDER / f"{C_NAMES[dtypes.wide(dtypes.real_of(dtype))]}.h"
    names = for_complex if dtype.kind == "c" else for_floats
    return [(precision, _FOLDER / f"{name}.h") for name in names.split()]


REAL = partial(_needed, "real", "real complex")
POWER = partial(_needed, "real series power", _ALL_COMPLEX)
EXPONENTIAL = partial(_needed, "real series exponential", _ALL_COMPLEX)
TRIGONOMETRIC = partial(_needed, "real trigonometric", _ALL_COMPLEX)
BESSEL = partial(_needed, "bessel", "")
BINARY = partial(_needed, "real series binary", "")
DIVISORS = partial(_needed, "real", "", for_integers="integer divisors")
SELECT = [(_FOLDER / "select.h",)]
"""It has `CHOOSE(T)(condition, x, y)`, for a raw row."""
