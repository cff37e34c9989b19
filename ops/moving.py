"""`snapshot` and `select`, which move data and keep every bit of it."""

from typing import Any

import numpy as np

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result
from gpuhal.arrays.ufunc import Ufunc
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import fusing_op, op
from gpuhal.dispatch.operands import Readable, Traced, described
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.dispatch.scalars import unwrapped
from gpuhal.engines import elementwise
from gpuhal.expressions.rows import Row
from gpuhal.ops.elementwise import headers
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import BOOL, PYTHON_SCALARS

_SNAPSHOT = register(Implementation("snapshot", elementwise.copy, np.copyto, moves=True))


@op
def snapshot(x: Readable, *, out: Array | None = None) -> Array:
    """Return a contiguous copy of `x` that later writes to `x` do not change.

    >>> x = gh.asarray([1, 2, 3])
    >>> before = ops.snapshot(x[::-1])
    >>> x[...] = 0
    >>> before.numpy()
    array([3, 2, 1])
    """
    context = operands.context_for("snapshot", x, out)
    source = operands.source(x, "snapshot: x")
    dtype = operands.dtype_of(source)
    target = operands.output(out, context, source.shape, dtype, "snapshot")
    value = casting.for_kernel(source, dtype, context)
    execution.run(_SNAPSHOT, dtype, (target,), (value,), True)
    return result(out, target)


_SELECT = Ufunc(
    Row(
        "select",
        "b8 cond, T x, T y",
        "CHOOSE(T)(cond, x, y)",
        np.where,
        headers=headers.SELECT,
        raw=True,
    )
)


@fusing_op(scalars=("x", "y"))
def select(
    cond: Readable, x: Readable, y: Readable, *, leading: bool = False, out: Array | None = None
) -> Array:
    """Return `x` where the bool `cond` is true and `y` elsewhere, broadcast and promoted.

    With `leading`, `cond` spans the first axes of `x` and `y` instead of the last, and so picks
    whole rows.

    >>> ops.select([True, False], gh.asarray([[1, 2], [3, 4]]), 0, leading=True).numpy()
    array([[1, 2],
           [0, 0]])
    """
    mask = described(cond, "select: cond")
    if mask.dtype != BOOL:
        if mask.shape != (0,) or not isinstance(cond, list | tuple):
            raise TypeError(f"select: cond must be bool, got {mask.dtype}")
        mask = np.empty(0, BOOL)
    if leading:
        shapes = [
            ()
            if type(unwrapped(value)) in PYTHON_SCALARS
            else described(value, f"select: {name}").shape
            for name, value in (("x", x), ("y", y))
        ]
        mask = _over_rows(mask, layout.broadcast_shape("select", x=shapes[0], y=shapes[1]))
    return _SELECT(mask, x, y, out=out)


def _over_rows(mask: Any, shape: tuple[int, ...]) -> Any:
    rank = len(mask.shape)
    if mask.shape != shape[:rank]:
        raise ValueError(
            f"select: with leading=True, cond's shape {mask.shape} must begin the shape {shape}"
        )
    count = len(shape) - rank
    if isinstance(mask, Traced):
        return mask._with_trailing_axes(count) if count else mask
    return mask[(..., *[None] * count)]
