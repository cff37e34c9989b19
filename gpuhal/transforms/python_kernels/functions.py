"""Which op stands behind each mathematical function that a kernel may call."""

import cmath
import math
from functools import cache
from typing import Any

import numpy as np

from gpuhal.arrays.ufunc import Ufunc
from gpuhal.dispatch.registry import ufunc_names, ufunc_of
from gpuhal.expressions.rows import Row
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import COMPLEX64, FLOAT32, Kind

_ON_BOTH = "acos acosh asin asinh atan atanh cos cosh exp isfinite isinf isnan log log10 sin sinh"
_ON_BOTH += " sqrt tan tanh"
_ON_REALS = (
    "atan2 cbrt copysign degrees exp2 expm1 fabs fmod hypot log1p log2 nextafter pow radians"
)

AS_UFUNC: dict[Any, np.ufunc] = {
    **{getattr(math, name): getattr(np, name) for name in f"{_ON_BOTH} {_ON_REALS}".split()},
    **{getattr(cmath, name): getattr(np, name) for name in _ON_BOTH.split()},
}
"""The functions of `math` and `cmath` that NumPy has too."""

TO_INT: dict[Any, np.ufunc] = {
    math.floor: np.floor,
    math.ceil: np.ceil,
    math.trunc: np.trunc,
    round: np.rint,
}

# No op has these, so they are the platform's own, whose last bits differ by vendor.
FROM_C = {
    function: Row(function.__name__, "T x", {"f": f"{name}(x)"})
    for function, name in [
        (math.erf, "erf"),
        (math.erfc, "erfc"),
        (math.gamma, "tgamma"),
        (math.lgamma, "lgamma"),
    ]
}


def computes_in(function: Any, kind: Kind) -> Kind:
    """Return what a function of `math` or `cmath` computes in and returns, given its operands'.

    In Python that is 64 bits. Here a narrower float stays so, as a GPU is slow in float64.
    """
    wide = kind if isinstance(kind, type) else dtypes.wide(kind)
    if function.__module__ == "cmath":
        return COMPLEX64 if wide is FLOAT32 or wide is COMPLEX64 else complex
    return kind if wide is FLOAT32 else float


@cache
def op_behind(function: Any) -> Ufunc | None:
    """Return the op for one of NumPy's ufuncs, or for an elementwise function of ours."""
    if isinstance(function, np.ufunc):
        name = ufunc_names().get(function)
        function = name and function.nout == 1 and ufunc_of(name)
    found = function if isinstance(function, Ufunc) else getattr(function, "ufunc", None)
    return found if isinstance(found, Ufunc) else None
