"""Cases that only move data: copies and lists."""

from math import isqrt

import numpy as np

import gpuhal as gh
from gpuhal import ops
from gpuhal.cli.bench.case import Case, Operands, Staged, Work
from gpuhal.cli.bench.inputs import normal, zeros


def _copy(x: gh.Array, out: gh.Array) -> gh.Array:
    return ops.snapshot(x, out=out)


def _transposed(n: int) -> Operands:
    side = isqrt(n)
    return {"x": normal(side, side, view=lambda x: x.T), "out": zeros(side, side)}


def _rank_8(n: int) -> Operands:
    rest = 2, 2, 2, 2, 2, n // 256
    return {"x": normal(4, 4, *rest, view=lambda x: x[:, 1:3]), "out": zeros(4, 2, *rest)}


COPY = [
    Case("copy", "copy", lambda n: {"x": normal(n), "out": zeros(n)}, _copy, ("streaming",)),
    Case(
        "copy, every second element",
        "copy",
        lambda n: {"x": normal(2 * n, view=lambda x: x[::2]), "out": zeros(n)},
        _copy,
    ),
    Case("copy, transposed", "copy", _transposed, _copy),
    Case("copy, rank-8 slice", "copy", _rank_8, _copy),
    Case(
        "cast to float16",
        "cast",
        lambda n: {"x": normal(n), "out": zeros(n, dtype="float16")},
        lambda x, out: out.__setitem__(..., x),
        ("streaming",),
    ),
]


def _items(n: int, count: int) -> Operands:
    """Neighbours in the list lie apart in memory, so that no library can copy them as one."""
    order = np.random.default_rng(0).permutation(count).tolist()
    return {"x": normal(count, n // count), "out": zeros(count, n // count), "order": order}


def _stack(x: gh.Array, out: gh.Array, order: list[int]) -> Work:
    items = ops.TensorList(x.dtype)
    items.scatter(np.argsort(order), x)
    return lambda: items.stack(out=out)


LISTS = [
    Case("stack 16 items", "stack", lambda n: _items(n, 16), Staged(_stack)),
    Case(
        "stack up to 10,000 items",
        "stack",
        lambda n: _items(n, min(10_000, n // 64)),
        Staged(_stack),
    ),
]
