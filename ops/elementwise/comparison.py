"""Comparisons, which are exact between any two integers."""

from collections.abc import Callable
from math import inf
from typing import Any, TypeVar

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import Ufunc, row
from gpuhal.dispatch.operands import Readable, described
from gpuhal.dispatch.registry import ufunc_of
from gpuhal.dispatch.scalars import needed_now
from gpuhal.ops.elementwise import headers
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType, RangeError

_Declaration = TypeVar("_Declaration", bound=Callable[..., Array])


def comparison(
    ufunc: np.ufunc, symbol: str, on_complex: str
) -> Callable[[_Declaration], _Declaration]:
    """Return a comparison's `row`, given its operator in C and its code for complex numbers."""

    def code(first: DType, second: DType) -> str:
        if first is second:
            return on_complex if first.kind == "c" else f"x1 {symbol} x2"
        # int64 and uint64: a negative number is the lesser, and the rest compare as unsigned.
        signed, answer = ("x1", ufunc(-1, 0)) if first.kind == "i" else ("x2", ufunc(0, -1))
        return f"(u64){signed} >> 63 ? {int(answer)} : (u64)x1 {symbol} (u64)x2"

    return row(ufunc, code, headers=headers.REAL, kind=_Comparison)


class _Comparison(Ufunc):
    """Takes a Python number that the other operand's dtype cannot hold, too."""

    def __call__(self, *given: Readable, **result: Any) -> Any:
        try:
            return super().__call__(*given, **result)
        except RangeError:
            x1, x2 = map(needed_now, given)
            first = type(x1) in PYTHON_SCALARS
            number, other = (x1, x2) if first else (x2, x1)
            if isinstance(number, complex) or type(other) in PYTHON_SCALARS:
                raise
        if isinstance(number, float) or dtypes.is_inexact(described(other, self.name).dtype):
            number = inf if number > 0 else -inf  # what it rounds to
            return self(number, other, **result) if first else self(other, number, **result)
        # Every element compares with it as 0 does, and an integer always equals itself.
        assert self.row.ufunc
        side = 1 if number > 0 else -1
        answer = self.row.ufunc(side, 0) if first else self.row.ufunc(0, side)
        return ufunc_of("equal" if answer else "not_equal")(other, other, **result)
