"""Plain array code with no mark on it, beside the same code with fusion off."""

from collections.abc import Callable
from functools import partial
from math import isqrt
from typing import Any

import gpuhal as gh
from gpuhal.cli.bench.case import Case, Operands, unfused
from gpuhal.cli.bench.inputs import normal, positive, whole, zeros

OFF = "fusion off"
_TERMS = 40


def stencil(xp: Any, x: Any, out: Any) -> None:
    """Store the means of five neighbours."""
    out[1:-1, 1:-1] = 0.2 * (
        x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]
    )


def formula(xp: Any, x: Any, y: Any, z: Any) -> Any:
    """Return a rational function of three variables, by about 400 operations."""
    root = xp.sqrt(x)
    squares, mixed = y * y + z * z, root * z
    numerator, denominator = x + y, y + z
    for term in range(1, _TERMS + 1):
        weight = mixed + 1 / term
        numerator = (numerator * root + weight * squares) * 0.5
        denominator = (denominator * z + weight * y) * 0.25 + x
    return numerator / denominator


def distances(xp: Any, x: Any, y: Any) -> Any:
    """Return squared distances along the last axis."""
    return xp.sum((x - y) ** 2, axis=-1)


def _grid(n: int) -> Operands:
    side = 2800 * isqrt(n) >> 12
    return {"x": normal(side, side, dtype="float64"), "out": zeros(side, side, dtype="float64")}


def _pairs(n: int, width: int) -> Operands:
    return {"x": whole(isqrt(n // width), 1, width), "y": whole(isqrt(n // width), width)}


def _case(name: str, function: Callable[..., Any], inputs: Callable[[int], Operands]) -> Case:
    ours = partial(function, gh)
    return Case(name, function.__name__, inputs, ours, baselines={OFF: unfused(ours)})


CASES = [
    _case("five-point stencil", stencil, _grid),
    _case("formula of 400 ops", formula, lambda n: dict.fromkeys("xyz", positive(n // 16))),
    _case(
        "squared distances of rows from a point",
        distances,
        lambda n: {"x": whole(isqrt(n), isqrt(n)), "y": whole(isqrt(n))},
    ),
    _case("squared distances of all pairs, in 64 dimensions", distances, partial(_pairs, width=64)),
    _case("squared distances of all pairs, in 3 dimensions", distances, partial(_pairs, width=3)),
]
