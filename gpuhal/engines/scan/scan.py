"""The scan engine: running sums and products along one axis, in one launch or two.

An array is seen as *sheets* of *rows* by *columns*, where the rows are the scanned axis. A task
takes a *tile* of neighbouring columns down the rows, on a GPU a *span* of them at a time. If that
gives the device too few tasks, the rows are split into *parts*, whose totals are found first. So
no group waits for another. Where one may, long single columns take the quicker way of chain.py.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from gpuhal.engines import elementwise, walk
from gpuhal.engines.launching import (
    CPU_GRAIN,
    MOST_STEPS,
    Launches,
    ceil_div,
    log_above,
    value_types,
)
from gpuhal.engines.scan import chain
from gpuhal.hal import Capabilities
from gpuhal.kernels.program import group_size, has_many_registers
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import INT32, INT64, DType
from gpuhal.runtime.view import Form, Shape, View, allocate

_SCAN = OpKernel(__file__, "scan.h", "scan", {"totals": 0})

_CPU_RUN = 8
_CPU_LANES = 2048
_CPU_LEAST_TILE = 256
_CPU_PARTS_PER_CORE = 4

_GPU_RUN_BYTES = 64
_GPU_TILE_BYTES = 64
_GPU_GROUPS_PER_UNIT = 8
_GPU_FEW_SPANS = 4  # take less time than a second launch would


@dataclass(frozen=True, slots=True)
class _Plan:
    totals: Launches | None
    totals_count: int
    wide: DType
    scan: Launches
    scalars: tuple[Any, ...]

    def __call__(self, y: View, x: View) -> None:
        totals = y
        if self.totals:
            totals = allocate(y.context, (self.totals_count,), self.wide)
            self.totals((y, totals, x), self.scalars)
        self.scan((y, totals, x), self.scalars)


def scan(y: View, x: View, axis: int, *, product: bool) -> None:
    """Store in `y` the running sum or product of `x`, cast to `y`'s dtype. They are not empty."""
    if y.block is x.block and (y.offset, y.strides, y.dtype) != (x.offset, x.strides, x.dtype):
        x = elementwise.apart_from(x, y)
    y_steps = _steps(y.shape, y.strides, y.dtype, axis)
    if y_steps is None or y_steps[2] not in (0, 1):
        dense = allocate(y.context, y.shape, y.dtype)
        scan(dense, x, axis, product=product)
        elementwise.copy(y, dense)
        return
    x_steps = _steps(x.shape, x.strides, x.dtype, axis)
    if x_steps is None:
        elementwise.copy(y, x)
        x, x_steps = y, y_steps
    _plan(x.form or x.find_form(), axis, x_steps, y_steps, y.dtype, product)(y, x)


def scan_after_initial(y: View, x: View, axis: int, *, product: bool) -> None:
    """Like `scan`, where `y` has one more row, for the sum or product of nothing."""
    before = (slice(None),) * axis
    if x.size:
        scan(layout.index(y, (*before, slice(1, None))), x, axis, product=product)
    elementwise.copy(layout.index(y, (*before, 0)), y.dtype.type(product))


@lru_cache(1024)
def _steps(shape: Shape, strides: Shape, dtype: DType, axis: int) -> Shape | None:
    """Return the strides of sheets, rows and columns in elements, if three can describe them."""
    steps = []
    for side in slice(axis), slice(axis, axis + 1), slice(axis + 1, None):
        axes = [pair for pair in zip(shape[side], strides[side], strict=True) if pair[0] > 1]
        if any(outer != n * inner for (_, outer), (n, inner) in pairwise(axes)):
            return None
        steps.append(axes[-1][1] // dtype.itemsize if axes else 0)
    return tuple(steps)


def _split_for_cpu(device: Capabilities, sheets: int, rows: int, columns: int) -> tuple[int, int]:
    """Return the tile's width, as a power of two, and the rows in a part."""
    cores = min(device.compute_units, ceil_div(sheets * rows * columns, 2 * CPU_GRAIN))
    width = min(max(columns * sheets // cores, _CPU_LEAST_TILE), _CPU_LANES)
    log_width = width.bit_length() - 1
    tasks = sheets * ceil_div(columns, 1 << log_width)
    parts = 1 if 3 * tasks > 2 * cores else ceil_div(cores * _CPU_PARTS_PER_CORE, tasks)
    return log_width, 512 * ceil_div(rows, 512 * parts)


def _split_for_gpu(
    device: Capabilities, sheets: int, rows: int, columns: int, run: int, itemsize: int
) -> tuple[int, int, int, int]:
    """Return the tile's width and the span as powers of two, a part's rows, and its groups."""
    threads = group_size(device)
    log_block = log_above(run * threads)
    roomy = max(log_above(_GPU_TILE_BYTES // itemsize), log_block - log_above(rows))
    log_width = min(log_above(columns), roomy, log_above(threads))
    log_span = min(log_above(rows), log_block - log_width)
    if 1 << log_span < run:  # such sheets are moved whole, so each must fit one move of the group
        log_width = min(log_width, log_above(threads) - log_span)
    blocks = ceil_div(sheets, 1 << log_block - log_width - log_span)
    groups, spans = blocks * ceil_div(columns, 1 << log_width), ceil_div(rows, 1 << log_span)
    parts = 1
    if spans > _GPU_FEW_SPANS and groups < 2 * device.compute_units:
        # Each part adds up the totals before it, which must stay a small share of its work.
        team = threads >> log_width
        parts = min(device.compute_units * _GPU_GROUPS_PER_UNIT // groups, 32 * team)
    return log_width, log_span, min(ceil_div(spans, parts), MOST_STEPS) << log_span, groups


@lru_cache(1024)
def _plan(
    x: Form, axis: int, x_steps: Shape, y_steps: Shape, dtype: DType, product: bool
) -> _Plan | chain.Chain:
    context, device = x.context, x.context.capabilities
    extents = sheets, rows, columns = prod(x.shape[:axis]), x.shape[axis], prod(x.shape[axis + 1 :])
    types = value_types(x.dtype, dtype, dtype, scaled=product)
    wide, along = types["W"], (x_steps[:2], y_steps[:2])
    if columns == 1 and (
        chained := chain.plan(context, sheets, rows, along, types, product=product)
    ):
        return chained
    if device.cpu_shape:
        run, log_span, index = _CPU_RUN, 0, INT64
        log_width, part_rows = _split_for_cpu(device, *extents)
        groups = sheets * ceil_div(columns, 1 << log_width)
    else:
        run = min(_GPU_RUN_BYTES // wide.itemsize, 16 if has_many_registers(device) else 8)
        log_width, log_span, part_rows, groups = _split_for_gpu(
            device, *extents, run, wide.itemsize
        )
        axes = [walk.Axis(n, (a, b)) for n, a, b in zip(extents, x_steps, y_steps, strict=True)]
        index = INT32 if walk.fits_32_bits(axes) else INT64
    parts = ceil_div(rows, part_rows)

    def launches(*, totals: bool) -> Launches:
        variant = _SCAN.variant(
            context,
            **types,
            Index=index,
            PRODUCT=product,
            TOTALS=totals,
            CARRIED=not totals and (parts > 1 or device.cpu_shape),
            RUN=run,
            LANES=_CPU_LANES,
        )
        tasks = groups * parts
        if device.cpu_shape:
            tasks = variant.groups_for(tasks, ceil_div(tasks * CPU_GRAIN, x.size))
        return Launches.of(variant, device, tasks)

    tables = (np.array(steps, index).tobytes() for steps in (x_steps, y_steps))
    scalars = (*extents, parts, part_rows, log_span, log_width, *tables)
    first = launches(totals=True) if parts > 1 else None
    return _Plan(first, sheets * parts * columns, wide, launches(totals=False), scalars)
