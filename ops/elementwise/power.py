"""`pow`, whose kernel and whose errors depend on the exponent."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.formula import Formula, Kind, Loop
from gpuhal.arrays.operands import Readable, Source
from gpuhal.engines import elementwise
from gpuhal.kernels.variant import OpKernel
from gpuhal.ops.elementwise import table
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.view import View

_CHECK = OpKernel(__file__, "exponents.h", "check_exponents")
_CHECK_GRAIN = 65536
_SIGNATURE = table.ufunc_signature(np.power)
_ANY = "MATH(T, pow)(x1, x2)"


def _on_host(x1: HostArray, x2: HostArray) -> object:
    if x1.dtype.kind == "i":
        return np.power(x1, np.maximum(x2, 0)) * (x2 >= 0)
    if x1.dtype.kind != "f":
        return np.power(x1, x2)
    # NumPy squares, or takes the root, only for a lone exponent, and its root of -inf is NaN.
    root = np.sqrt(np.where((x1 == 0) | np.isinf(x1), np.abs(x1), x1))
    return np.where(x2 == 2, x1 * x1, np.where(x2 == 0.5, root, np.power(x1, x2)))


def _rule(**code: str) -> Callable[..., Loop]:
    return table.by_kind("pow", _on_host, _SIGNATURE, "power", {"iufc": _ANY, **code})


_PLAIN = _rule()


def _general(base: Kind, exponent: Kind) -> Loop:
    loop = _PLAIN(base, exponent)
    signed = isinstance(exponent, np.dtype) and exponent.kind == loop.dtype.kind == "i"
    return replace(loop, guard=_check_exponents) if signed else loop


def _to_negative_int(base: Kind, exponent: Kind) -> Loop:
    loop = _PLAIN(base, exponent)
    if loop.dtype.kind in "iu":
        raise ValueError(f"pow: x2 is negative, and {_ADVICE}")
    return loop


_ADVICE = "an integer cannot be raised to a negative power; make either operand a float"


def _negative_exponent(_: int, value: int) -> ValueError:
    return ValueError(f"pow: x2 holds {value}, and {_ADVICE}")


def _check_exponents(exponents: Source, outputs: Sequence[View]) -> None:
    if not isinstance(exponents, View):
        if (least := int(exponents.min())) < 0:
            raise _negative_exponent(0, least)
        return
    axes = zip(exponents.shape, exponents.strides, strict=True)
    distinct = tuple(extent if stride else 1 for extent, stride in axes)
    dense = elementwise.contiguous(exponents.arranged(distinct, exponents.strides))
    variant = _CHECK.variant(dense.context, T=dense.dtype)
    with Checked(dense.context, _negative_exponent, outputs) as slot:
        variant.over(dense.size, _CHECK_GRAIN, (slot, dense), dense.size)


def define() -> Callable[..., Array]:
    """Define `pow`, and return its `call`."""
    general = table.enter("pow", np.power, _SIGNATURE, _general)
    negative = Formula(general.op, "x1, x2", _to_negative_int)
    special = {
        2: Formula(general.op, "x1, x2", _rule(iuf="hal_mul(T, x1, x1); (void)x2"), general),
        0.5: Formula(general.op, "x1, x2", _rule(f="MATH(T, pow_half)(x1); (void)x2"), general),
    }

    def formula(exponent: Readable) -> Formula:
        if type(exponent) is int and exponent < 0:
            return negative
        return special.get(exponent, general) if type(exponent) in (int, float) else general

    table.INTO["pow"] = lambda out, x1, x2: formula(x2).into(out, x1, x2)
    return lambda out, x1, x2: formula(x2).call(out, x1, x2)
