"""Comparisons, which are exact between any two integers."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.formula import Formula, Kind, Loop, described
from gpuhal.arrays.operands import Readable
from gpuhal.ops.elementwise import table
from gpuhal.runtime.dtypes import PYTHON_SCALARS, RangeError

_FORMULAS: dict[str, Formula] = {}


def define(name: str, ufunc: np.ufunc, symbol: str, on_complex: str) -> Callable[..., Array]:
    """Define a comparison, and return its `call`."""
    signature = table.ufunc_signature(ufunc)
    plain = table.by_kind(
        name, ufunc, signature, "real", {"biuf": f"x1 {symbol} x2", "c": on_complex}
    )

    def rule(kind1: Kind, kind2: Kind) -> Loop:
        loop = plain(kind1, kind2)
        first, second = loop.inputs
        if first is second:
            return loop
        # int64 and uint64: a negative number is the lesser, and the rest compare as unsigned.
        signed, answer = ("x1", ufunc(-1, 0)) if first.kind == "i" else ("x2", ufunc(0, -1))
        code = f"out = (u64){signed} >> 63 ? {int(answer)} : (u64)x1 {symbol} (u64)x2;"
        return replace(loop, code=code)

    _FORMULAS[name] = formula = table.enter(name, ufunc, signature, rule)
    table.INTO[name] = _for_any_number(formula, ufunc, casts=True)
    return _for_any_number(formula, ufunc, casts=False)


def _for_any_number(formula: Formula, ufunc: np.ufunc, *, casts: bool) -> Callable[..., Array]:
    """Let a comparison take a Python number that the other operand's dtype cannot hold."""
    run = formula.into if casts else formula.call

    def compare(out: Array | None, x1: Readable, x2: Readable) -> Array:
        try:
            return run(out, x1, x2)
        except RangeError:
            first = type(x1) in PYTHON_SCALARS
            number, other = (x1, x2) if first else (x2, x1)
            if isinstance(number, complex) or type(other) in PYTHON_SCALARS:
                raise
        if isinstance(number, float) or described(other, formula.name).dtype.kind in "fc":
            number = inf if number > 0 else -inf  # what it rounds to
            return run(out, number, other) if first else run(out, other, number)
        # Every element compares with it as 0 does, and an integer always equals itself.
        side = 1 if number > 0 else -1
        answer = ufunc(side, 0) if first else ufunc(0, side)
        same = _FORMULAS["equal" if answer else "not_equal"]
        return (same.into if casts else same.call)(out, other, other)

    return compare
