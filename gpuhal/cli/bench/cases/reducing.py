"""Cases in which a result depends on many elements: reductions, scans, sorts and products."""

from collections.abc import Callable
from math import isqrt

import gpuhal as gh
from gpuhal.cli.bench.case import Case, Operands, Tag, on_own_kernels
from gpuhal.cli.bench.inputs import Shape, normal, whole, zeros


def _line(n: int) -> Shape:
    return (n,)


def _square(n: int) -> Shape:
    return isqrt(n), isqrt(n)


def _narrow(n: int) -> Shape:
    return n // 4, 4


def _reduction(op: str, what: str, shape: Callable[[int], Shape], axis: int | None) -> Case:
    def inputs(n: int) -> Operands:
        return {"x": (whole if op == "sum" else normal)(*shape(n)), "axis": axis}

    tolerance = 1e-3 if op == "var" else 0  # some peers add long runs of float32 one by one
    return Case(
        f"{op}, {what}",
        op,
        inputs,
        lambda x, axis: getattr(gh, op)(x, axis=axis),
        (),
        (),
        tolerance,
    )


REDUCTIONS = [
    _reduction("sum", "whole", _line, None),
    _reduction("sum", "inner axis", _square, 1),
    _reduction("sum", "outer axis", _square, 0),
    _reduction("sum", "inner axis of 4", _narrow, 1),
    _reduction("sum", "outer axis, 4 columns", _narrow, 0),
    _reduction("max", "whole", _line, None),
    _reduction("argmax", "inner axis", _square, 1),
    _reduction("var", "whole", _line, None),
]


def _scan(what: str, shape: Callable[[int], Shape], axis: int) -> Case:
    return Case(
        f"cumulative sum, {what}",
        "cumulative_sum",
        lambda n: {"x": whole(*shape(n)), "out": zeros(*shape(n)), "axis": axis},
        lambda x, out, axis: gh.cumulative_sum(x, axis=axis, out=out),
    )


SCANS = [_scan("whole", _line, 0), _scan("inner axis", _square, 1), _scan("outer axis", _square, 0)]


def _sort(name: str, op: str, shape: Callable[[int], Shape], *tags: Tag) -> Case:
    def ours(x: gh.Array) -> gh.Array:
        return gh.argsort(x) if op == "argsort" else gh.sort(x, stable=op == "sort")

    return Case(name, op, lambda n: {"x": normal(*shape(n))}, ours, tags)


SORT = [
    _sort("stable sort", "sort", _line),
    _sort("stable argsort", "argsort", _line),
    _sort("stable sort, rows of 256", "sort", lambda n: (n // 256, 256)),
    _sort("unstable sort, NumPy's default", "unstable_sort", _line, "aside"),
]


def _matmul(what: str, shapes: Callable[[int], tuple[Shape, Shape, Shape]]) -> Case:
    def inputs(n: int) -> Operands:
        x, y, out = shapes(n)
        return {"x": whole(*x), "y": whole(*y), "out": zeros(*out)}

    ours = on_own_kernels(lambda x, y, out: gh.matmul(x, y, out=out))
    return Case(f"matmul, {what}", "matmul", inputs, ours)


MATMUL = [
    _matmul("square", lambda n: (_square(n // 16),) * 3),
    _matmul("a stack of 32 by 32", lambda n: ((n // 4096, 32, 32),) * 3),
    _matmul("matrix by vector", lambda n: (_square(n), (isqrt(n),), (isqrt(n),))),
]
