"""`snapshot` and `select`, which move data and keep every bit of it."""

from pathlib import Path

import numpy as np

from gpuhal.arrays import dispatch, elementwise, layout, operands
from gpuhal.arrays.array import Array, result
from gpuhal.arrays.dispatch import remembered
from gpuhal.arrays.elementwise import Elementwise
from gpuhal.arrays.operands import Readable, Source
from gpuhal.registry import Op, register
from gpuhal.runtime.dtypes import BOOL, HostArray
from gpuhal.runtime.view import View

_SNAPSHOT = register(Op("snapshot", elementwise.copy, np.copyto, moves=True))


@remembered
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
    value = operands.elementwise_operand(source, context, dtype)
    dispatch.run(_SNAPSHOT, dtype, (target,), (value,), True)
    return result(out, target)


def _select_on_host(out: HostArray, cond: HostArray, x: HostArray, y: HostArray) -> None:
    out[...] = np.where(cond, x, y)


_SELECT = register(
    Op(
        "select",
        Elementwise(
            "select",
            "T out",
            "b8 cond, T x, T y",
            "CHOOSE(out, cond, x, y)",
            raw=True,
            header=Path(__file__).with_name("select.h"),
        ),
        _select_on_host,
        moves=True,
    )
)


@remembered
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
    context = operands.context_for("select", cond, x, y, out)
    mask = operands.source(cond, "select: cond")
    if mask.dtype != BOOL:
        if mask.shape != (0,) or not isinstance(cond, list | tuple):
            raise TypeError(f"select: cond must be bool, got {mask.dtype}")
        mask = np.empty(0, BOOL)
    dtype, (chosen, other) = operands.promoted("select", x=x, y=y)
    if leading:
        mask = _over_rows(mask, layout.broadcast_shape("select", x=chosen.shape, y=other.shape))
    shape = layout.broadcast_shape("select", cond=mask.shape, x=chosen.shape, y=other.shape)
    target = operands.output(out, context, shape, dtype, "select")
    inputs = (
        operands.elementwise_operand(mask, context, BOOL),
        operands.elementwise_operand(chosen, context, dtype),
        operands.elementwise_operand(other, context, dtype),
    )
    dispatch.run(_SELECT, dtype, (target,), inputs, inputs[1].dtype == inputs[2].dtype == dtype)
    return result(out, target)


def _over_rows(mask: Source, shape: tuple[int, ...]) -> Source:
    rank = len(mask.shape)
    if mask.shape != shape[:rank]:
        raise ValueError(
            f"select: with leading=True, cond's shape {mask.shape} must begin the shape {shape}"
        )
    key = (..., *[None] * (len(shape) - rank))
    return layout.index(mask, key) if isinstance(mask, View) else mask[key]
