"""`pow`, whose kernel and whose errors depend on the exponent."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gpuhal.arrays import ufunc
from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import Guard, Ufunc
from gpuhal.dispatch import operands
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.scalars import unwrapped
from gpuhal.engines import elementwise
from gpuhal.engines.launching import CPU_GRAIN
from gpuhal.expressions.rows import Row
from gpuhal.kernels.variant import OpKernel
from gpuhal.ops.elementwise import headers
from gpuhal.runtime import dtypes, host_data
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.dtypes import NUMBERS, HostArray, Kind
from gpuhal.runtime.view import View

CODE = "MATH(T, pow)(x1, x2)"
# These give the bits of `pow` in integer.h, power.h and transcendental.h.
_FOR_INTEGERS: dict[float, str] = {
    0: "1",
    1: "x1",
    2: "hal_mul(T, x1, x1)",
    3: "hal_mul(T, hal_mul(T, x1, x1), x1)",
}
_FOR_FLOATS = _FOR_INTEGERS | {
    0.5: "MATH(T, pow_half)(x1)",
    -0.5: "1 / MATH(T, pow_half)(x1)",
    -1: "1 / x1",
    -2: "MATH(T, inverse_square)(x1)",
}
_FOR_COMPLEX: dict[float, str] = {
    1: "MATH(T, power_of)(x1, x1, 0)",
    2: "MATH(T, power_of)(x1, hal_mul(T, x1, x1), 0)",
    3: "MATH(T, power_of)(x1, hal_mul(T, x1, hal_mul(T, x1, x1)), 0)",
    -1: "MATH(T, inverse_power_of)(x1, x1)",
    -2: "MATH(T, inverse_power_of)(x1, hal_mul(T, x1, x1))",
}

_CHECK = OpKernel(__file__, "exponents.h", "check_exponents")
_NOT_REAL = frozenset([bool, complex, *(dtype.type for dtype in dtypes.of_kinds("bc"))])
_ADVICE = "an integer cannot be raised to a negative power; make either operand a float"


def on_host(x1: HostArray, x2: HostArray) -> object:
    """Return what the kernels do."""
    if x1.dtype.kind == "i":
        return np.power(x1, np.maximum(x2, 0)) * (x2 >= 0)
    if not dtypes.is_float(x1.dtype):
        return np.power(x1, x2)
    # NumPy has shortcuts only for a lone exponent, and its root of -inf is NaN.
    x = x1.astype(dtypes.wide(x1.dtype))
    root = np.sqrt(np.where((x == 0) | np.isinf(x), np.abs(x), x))
    scale = np.where(np.abs(x) > 1, 2.0**-32, 2.0**32).astype(x.dtype)
    quick = {1: x, 2: x * x, 3: x * x * x, 0.5: root, -0.5: 1 / root, -1: 1 / x}
    quick[-2] = scale * scale / np.square(x * scale)
    return np.select([x2 == each for each in quick], [*quick.values()], np.power(x1, x2))


class Power(Ufunc):
    """Common exponents have rows of their own, and integers refuse negative exponents."""

    def __init__(self, row: Row) -> None:
        super().__init__(row)
        quick = partial(Row, "pow", np.power, headers=headers.POWER, general=row)
        tables = {"f": _FOR_FLOATS, "iu": _FOR_INTEGERS, "c": _FOR_COMPLEX}
        self._special: dict[float, Row] = {
            exponent: quick({kinds: table.get(exponent, CODE) for kinds, table in tables.items()})
            for exponent in _FOR_FLOATS
        }

    def __call__(self, *given: Readable, **result: Any) -> Array:
        self._refuse_negative(given)  # for traced operands too
        return super().__call__(*given, **result)

    def checked(
        self, given: Sequence[Readable], out: Array | None, casts: bool
    ) -> ufunc.CheckedCall:
        self._refuse_negative(given)
        return super().checked(given, out, casts)

    def _refuse_negative(self, given: Sequence[Readable]) -> None:
        base, exponent = map(unwrapped, given)
        if type(exponent) is int and exponent < 0:
            base = operands.described(base, "pow: x1") if type(base) is not int else base
            if self.row.function([operands.kind_of(base), int]).dtype.kind in "iu":
                raise ValueError(f"pow: x2 is negative, and {_ADVICE}")

    def classify(self, number: Any) -> object:
        negative = type(number) is int and number < 0
        return type(number), negative, self._row_for(number)

    def special(self, given: Sequence[Readable]) -> Row | None:
        return self._row_for(unwrapped(given[1]))

    def _row_for(self, exponent: Any) -> Row | None:
        is_real = type(exponent) in NUMBERS and type(exponent) not in _NOT_REAL
        return self._special.get(exponent) if is_real else None

    def guard(self, kinds: Sequence[Kind]) -> Guard | None:
        signed = isinstance(kinds[1], np.dtype) and kinds[1].kind == "i"
        return _check_exponents if signed and self.row.function(kinds).dtype.kind == "i" else None


def _negative_exponent(_: int, value: int) -> ValueError:
    return ValueError(f"pow: x2 holds {value}, and {_ADVICE}")


def _check_exponents(exponents: Source, outputs: Sequence[View]) -> None:
    if not isinstance(exponents, View):
        if (least := int(host_data.distinct(np.asarray(exponents)).min())) < 0:
            raise _negative_exponent(0, least)
        return
    dense = elementwise.contiguous(exponents.distinct())
    variant = _CHECK.variant(dense.context, T=dense.dtype)
    with Checked(dense.context, _negative_exponent, outputs) as slot:
        variant.over(dense.size, CPU_GRAIN, (slot, dense), dense.size)
