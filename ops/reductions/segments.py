"""Folding by any elementwise function, in order: what the methods of NumPy's ufuncs come down to.

An array is seen as *sheets* of *rows* by *columns*. A *segment* is a range of rows, the same in
each sheet. For each segment and column, a *total* takes in the rows one after the other, and is
cast back to its own dtype after each. Segments and columns run in parallel.
"""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import Ufunc
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.registry import Implementation
from gpuhal.engines.launching import CPU_GRAIN, ceil_div
from gpuhal.expressions.emitter import Passing, emit_kernel
from gpuhal.expressions.nodes import Computation, Function
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import INT64, DType, HostArray
from gpuhal.runtime.view import View, allocate

_CPU_WIDTH = 512  # columns in a task, so that a CPU reads whole cache lines


class Blocks(NamedTuple):
    """Segments of one length, less their first `skip` rows and any row before `first`."""

    length: int
    skip: int = 0
    first: int = 0


Segments = Blocks | tuple[Array, Array]
"""Blocks, or vectors of int64 with each segment's start and stop, which the caller has checked."""


@unscheduled_op
def fold_segments(
    ufunc: Ufunc,
    totals: Array,
    x: Array,
    segments: Segments,
    *,
    running: Array | None = None,
    chosen: Array | None = None,
) -> None:
    """Update `totals`, which has a row for each segment, by the rows of `x`.

    `running` gets the total after each row, and rows of no segment keep what they have. Only the
    elements that are true in `chosen` count. Both have the shape of `x`. A function of one operand
    is applied to the total once for each row.
    """
    if not (totals.size and x.size):
        return
    function = ufunc.row.function([totals.dtype, x.dtype][: len(ufunc.row.parameters)])
    blocks, bounds = (segments, (None, None)) if isinstance(segments, Blocks) else (None, segments)
    outputs = [each._view for each in (totals, running) if each is not None]
    inputs = [None if each is None else each._view for each in (x, chosen, *bounds)]
    widest = max(function.dtype, totals.dtype, x.dtype, key=dtypes.needs_float64)
    execution.run(_implementation(ufunc), widest, outputs, inputs, function=function, blocks=blocks)


@lru_cache(256)
def _implementation(ufunc: Ufunc) -> Implementation:
    return Implementation(ufunc.name, _native, partial(_on_host, ufunc), in_place=True, dense=True)


@lru_cache(256)
def _kernel(function: Function, total: DType, element: DType) -> OpKernel:
    def step(*operands: Any) -> Any:
        return function(*operands[: len(function.inputs)])

    computation = Computation.trace(function.name, step, [total, element], [total])
    fill = partial(emit_kernel, computation, passing=[Passing.OUTPUT, Passing.ARRAY])
    return OpKernel(__file__, "segments.h", "fold_segments", {"totals": 2}, fill)


def _native(totals: View, *others: Any, function: Function, blocks: Blocks | None) -> None:
    *running, x, chosen, starts, stops = others
    context, (sheets, rows, columns), segments = x.context, x.shape, totals.shape[1]
    kernel = _kernel(function, totals.dtype, x.dtype)
    variant = kernel.variant(context, Total=totals.dtype, Element=x.dtype)
    width = min(columns, _CPU_WIDTH) if context.capabilities.cpu_shape else 1
    tasks = sheets * segments * ceil_div(columns, width)
    unused = allocate(context, (2,), INT64)
    given = totals, running[0] if running else None, x, chosen, starts, stops
    variant.over(
        tasks,
        ceil_div(tasks * CPU_GRAIN, x.size),
        [unused if each is None else each for each in given],
        *(tasks, segments, rows, columns, width, *(blocks or Blocks(0))),
        *(len(running), int(chosen is not None)),
    )


def _on_host(
    ufunc: Ufunc, totals: HostArray, *others: Any, function: Function, blocks: Blocks | None
) -> None:
    *running, x, chosen, starts, stops = others
    if blocks:
        edges = np.arange(totals.shape[1]) * blocks.length
        starts = np.maximum(edges + blocks.skip, blocks.first)
        stops = np.minimum(edges + blocks.length, x.shape[1])
    compute: Any = ufunc.implementation.host
    live, rows = np.arange(len(starts)), starts
    while (unfinished := rows < stops[live]).any():
        live, rows = live[unfinished], rows[unfinished]
        old = totals[:, live]
        new = np.empty_like(old)
        compute(new, *(old, x[:, rows])[: len(function.inputs)], function=function, row=ufunc.row)
        totals[:, live] = new if chosen is None else np.where(chosen[:, rows], new, old)
        for each in running:
            each[:, rows] = totals[:, live]
        rows = rows + 1
