"""Cases of several ops at once, and of the host's time for small ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gpuhal as gh
from gpuhal import ops
from gpuhal.cli.bench.case import Case, Operands, Staged, Work, unfused
from gpuhal.cli.bench.inputs import indices, mask, normal, whole, zeros


def arithmetic_chain(xp: Any, x: Any, y: Any) -> Any:
    """Apply eight cheap ops, in the namespace `xp`."""
    return ((xp.abs(x * y + x) * 0.5 - y) * x + y) * 0.25


def tanh_chain(xp: Any, x: Any, y: Any) -> Any:
    """Apply eight ops, one of them dear, in the namespace `xp`."""
    return xp.tanh(xp.abs(x * y + x) * 0.5 - y) * x + y


def _fused(name: str, chain: Callable[..., Any]) -> Case:
    def prepare(x: gh.Array, y: gh.Array, out: gh.Array) -> Work:
        return partial(gh.fuse(lambda x, y: chain(gh, x, y)), x, y, out=out)

    return Case(
        name,
        chain.__name__,
        lambda n: {"x": normal(n), "y": normal(n), "out": zeros(n)},
        Staged(prepare),
        ("streaming",),
        tolerance=1e-4,
        baselines={"unfused": unfused(lambda x, y, out: chain(gh, x, y))},
    )


FUSION = [_fused("8 fused ops", arithmetic_chain), _fused("8 fused ops, one tanh", tanh_chain)]


def _pair(n: int) -> Operands:
    return {"x": normal(n), "y": normal(n)}


@unfused
def _hundred_ops(x: gh.Array, y: gh.Array) -> gh.Array:
    for _ in range(50):
        x = ops.relu(x + y)
    return x


SMALL_OPS = [
    Case("x + y", "new_add", _pair, lambda x, y: x + y),
    Case("exp(x)", "new_exp", lambda n: {"x": normal(n)}, lambda x: gh.exp(x), tolerance=1e-5),
    Case("x += y", "add_", _pair, lambda x, y: ops.add_(x, y), updates=("x",)),
    Case(
        "where(cond, x, y)",
        "new_select",
        lambda n: {"cond": mask(n), **_pair(n)},
        lambda cond, x, y: ops.select(cond, x, y),
    ),
    Case("sum(x)", "sum", lambda n: {"x": whole(n), "axis": None}, lambda x, axis: gh.sum(x)),
    Case(
        "gather",
        "gather",
        lambda n: {"table": normal(n), "at": indices(n, n), "out": zeros(n)},
        lambda table, at, out: ops.gather(table, at, out=out),
    ),
    Case(
        "replay of 100 ops",
        "replay",
        _pair,
        Staged(lambda x, y: partial(gh.plan(_hundred_ops, x, y), x, y)),
        baselines={"calls": _hundred_ops},
    ),
]
