"""Factorisations of one large matrix, and of many tiny ones. No row counts in the mean."""

from collections.abc import Callable
from functools import partial
from math import isqrt
from typing import Any

import gpuhal as gh
from gpuhal.cli.bench.case import Case, Operands
from gpuhal.cli.bench.inputs import Input, Shape, normal

TINY = "a stack of"


def idioms(linalg: Any) -> dict[str, Callable[..., Any]]:
    """Return the calls of a namespace. Vectors are computed but not compared, as signs vary."""
    return {
        "solve": lambda x, y: linalg.solve(x, y),
        "inv": lambda x: linalg.inv(x),
        "cholesky": lambda x: linalg.cholesky(x),
        "eigh": lambda x: linalg.eigh(x)[0],
        "svd": lambda x: linalg.svd(x)[1],
    }


def _positive_definite(generator: gh.random.Generator, shape: Shape) -> gh.Array:
    """Its eigenvalues are between 1 and 5, or nearly so."""
    noise: gh.Array = generator.uniform(shape, -1, 1) * shape[-1] ** -0.5
    return noise + noise.mT + 3 * gh.eye(shape[-1], dtype="float32")


def _case(op: str, what: str, shape: Callable[[int], Shape]) -> Case:
    def inputs(n: int) -> Operands:
        x = Input(_positive_definite, shape(n))
        return {"x": x, "y": normal(*x.shape[:-1], 1)} if op == "solve" else {"x": x}

    return Case(f"{op}, {what}", op, inputs, idioms(gh.linalg)[op], tolerance=1e-3)


def _square(share: int, n: int) -> Shape:
    return (isqrt(n // share),) * 2


def _stack(side: int, n: int) -> Shape:
    return n // 64, side, side


# At a CPU's large size these are 2048 by 2048, 1024 by 1024, and 2^18 matrices.
CASES = [
    *(_case(op, "one matrix", partial(_square, 4)) for op in ("solve", "cholesky")),
    *(_case(op, "one matrix", partial(_square, 16)) for op in ("eigh", "svd")),
    *(
        _case(op, f"{TINY} {side} by {side}", partial(_stack, side))
        for op in ("solve", "inv")
        for side in (3, 4)
    ),
]
