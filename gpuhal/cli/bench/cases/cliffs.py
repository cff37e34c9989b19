"""Inputs on which the general way to do an op would take many times as long as NumPy does."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import isqrt
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.cli.bench.case import Case, Operands, Staged
from gpuhal.cli.bench.inputs import Input, mask, normal, positive, whole, zeros

_NARROW = "float16", "bfloat16"


def fill_rows(x: Any, rows: Any) -> None:
    """Clear the rows that a mask chooses."""
    x[rows] = 0


def _one_row(n: int) -> Operands:
    chosen = Input(lambda _, shape: gh.arange(shape[0]) == 7, (isqrt(n),), "bool")
    return {"x": normal(isqrt(n), isqrt(n)), "rows": chosen}


def _rising(n: int, dtype: str, view: Callable[[Any], Any] | None = None) -> Input:
    return Input(lambda _, shape: gh.arange(shape[0]), (n,), dtype, view)


def _search(name: str, inputs: Callable[[int], Operands]) -> Case:
    return Case(
        f"searchsorted of one value, {name}",
        "searchsorted",
        lambda n: {"wanted": positive(1), "sorter": None, **inputs(n)},
        lambda x, wanted, sorter: gh.searchsorted(x, wanted, sorter=sorter),
        seldom_touched=("x", "sorter"),
    )


def _divided(dtype: str) -> Case:
    numbers = partial(Input, lambda g, shape: g.integers(shape, -30000, 30000), dtype=dtype)
    return Case(
        f"{dtype} // 7",
        "floor_divide",
        lambda n: {"x": numbers((n,)), "out": zeros(n, dtype=dtype)},
        lambda x, out: gh.floor_divide(x, 7, out=out),
    )


def _product(name: str, dtype: str, shapes: Callable[[int], list[tuple[int, ...]]]) -> Case:
    """`shapes` gives those of the operands and of the result."""

    def inputs(n: int) -> Operands:
        x, y, out = shapes(n)
        return {
            "x": whole(*x, dtype=dtype),
            "y": whole(*y, dtype=dtype),
            "out": zeros(*out, dtype=dtype),
        }

    return Case(f"matmul, {name}", "matmul", inputs, lambda x, y, out: gh.matmul(x, y, out=out))


def _narrow_weights(dtype: str, rows: int, transposed: bool) -> Case:
    def inputs(n: int) -> Operands:
        weights = whole(768, n // 768, dtype=dtype)
        if transposed:
            weights = replace(weights, shape=weights.shape[::-1], view=lambda w: w.T)
        return {"x": whole(rows, 768), "w": weights, "out": zeros(rows, n // 768)}

    def widened_once(x: Any, w: Any, out: Any) -> Any:
        wide = w.T.astype("float32").T if transposed else w.astype("float32")
        return partial(gh.matmul, x, wide, out=out)

    return Case(
        f"matmul, {rows} by {dtype} weights{'.T' * transposed}",
        "narrow_weights",
        inputs,
        lambda x, w, out: gh.matmul(x, w, out=out),
        baselines={"float32 weights": Staged(widened_once)},
    )


def _matrix_and_vector(n: int) -> list[tuple[int, ...]]:
    return [(n // 768, 768), (768,), (n // 768,)]


def _stacks(n: int, side: int) -> list[tuple[int, ...]]:
    return [(n // 64, side, side)] * 3


CASES = [
    Case(
        "one row by a mask", "fill_rows", _one_row, fill_rows, updates=("x",), seldom_touched=("x",)
    ),
    _search("strided", lambda n: {"x": _rising(n, "float32", lambda x: x[::2])}),
    _search("by a sorter", lambda n: {"x": _rising(n, "float32"), "sorter": _rising(n, "int64")}),
    Case(
        "any, with an early hit",
        "any",
        lambda n: {"x": mask(n)},
        lambda x: gh.any(x),
        seldom_touched=("x",),
    ),
    Case("nanmax", "nanmax", lambda n: {"x": normal(n)}, lambda x: np.nanmax(x)),
    Case(
        "x ** -1",
        "inverse_power",
        lambda n: {"x": positive(n), "out": zeros(n)},
        lambda x, out: gh.pow(x, -1, out=out),
        tolerance=1e-6,
    ),
    *map(_divided, ("int32", "int64")),
    *(_product(f"{d} by a vector", d, _matrix_and_vector) for d in (*_NARROW, "float32")),
    *(
        _narrow_weights(dtype, rows, transposed)
        for dtype, rows in (("float16", 1), ("bfloat16", 1), ("bfloat16", 32))
        for transposed in (False, True)
    ),
    *(_product(f"a stack of {k} by {k}", "float32", partial(_stacks, side=k)) for k in (3, 4)),
    Case(
        "stack of up to 4,096 views",
        "stack_views",
        lambda n: {"x": normal(min(n // 64, 4096), 64)},
        Staged(lambda x: partial(gh.stack, list(x))),
    ),
]
