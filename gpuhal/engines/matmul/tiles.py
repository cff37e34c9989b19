"""Matrix products on the device: by tiles, or by the reduce engine where tiles would lie idle."""

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from gpuhal.engines import elementwise, walk
from gpuhal.engines.launching import CPU_GRAIN, Launches, ceil_div, log_above
from gpuhal.engines.reduce.reduce import Fold, dot, reduce
from gpuhal.hal import Capabilities
from gpuhal.kernels.program import group_size, has_many_registers
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import INT64, UINT32, UINT64, DType
from gpuhal.runtime.view import Form, View, allocate, dense_strides

_MULTIPLY = OpKernel(__file__, "tiles.h", "multiply")

_FEW_RESULTS = 32  # in one matrix
_LEAST_PART = 256
_LONGEST_PART = 8192  # bounds the rounding error of a running sum

_CPU_BLOCK_ROWS = 6
_CPU_BLOCK_BYTES = 64
_CPU_STRIPS = 43
_CPU_PANELS = 16
_CPU_DEPTH = 256


@dataclass(frozen=True, slots=True)
class _Plan:
    parts: int
    partial: DType
    batch: walk.Walk
    launches: Launches
    scalars: tuple[Any, ...]


def multiply(y: View, a: View, b: View) -> None:
    """Store `a @ b` in `y`. All have one dtype and one rank, of at least 2, and none is empty.

    The operands have been broadcast along the leading axes.
    """
    if not y.contiguous or y.overlaps(a) or y.overlaps(b):
        apart = allocate(y.context, y.shape, y.dtype)
        multiply(apart, a, b)
        elementwise.copy(y, apart)
        return
    *batch, rows, columns = y.shape
    depth = a.shape[-1]
    if batch and not any(s for n, s in zip(batch, b.strides, strict=False) if n > 1):
        # Against one matrix, a stack of matrices is as good as one tall one.
        tall = layout.reshape(a, (y.size // columns, depth))
        if tall is not None:
            single = b.arranged(b.shape[-2:], b.strides[-2:])
            multiply(y.dense((tall.shape[0], columns)), tall, single)
            return
    if min(rows, columns) == 1 or rows * columns <= _FEW_RESULTS:
        shape = (*y.shape, depth)
        left = a.arranged(shape, (*a.strides[:-1], 0, a.strides[-1]))
        right = b.arranged(shape, (*b.strides[:-2], 0, b.strides[-1], b.strides[-2]))
        dot(y, left, right, conjugate=False)
        return

    plan = _plan(a.form or a.find_form(), b.form or b.find_form())
    target = y if plan.parts == 1 else allocate(y.context, (plan.parts, y.size), plan.partial)
    for views in plan.batch.launches((target, a, b)):
        plan.launches(views, plan.scalars)
    if plan.parts > 1:
        reduce(y, target, Fold("SUM"), (0,), plan.partial)


def _tile_for_cpu(
    device: Capabilities, matrices: int, rows: int, columns: int, depth: int, wide: DType
) -> tuple[int, int, int, dict[str, int]]:
    """Return a tile's rows and columns, how many tasks fill the device, and the kernel's sizes."""
    block_columns = _CPU_BLOCK_BYTES // wide.itemsize
    work = matrices * rows * columns * depth
    wanted = min(2 * device.compute_units, ceil_div(work, 16 * CPU_GRAIN))
    across = ceil_div(columns, _CPU_PANELS * block_columns)
    down = ceil_div(rows, _CPU_STRIPS * _CPU_BLOCK_ROWS)
    down = max(down, min(ceil_div(wanted, matrices * across), rows // (8 * _CPU_BLOCK_ROWS)))
    sizes = {"BLOCK_ROWS": _CPU_BLOCK_ROWS, "BLOCK_COLUMNS": block_columns}
    sizes |= {"STRIPS": _CPU_STRIPS, "PANELS": _CPU_PANELS, "DEPTH": _CPU_DEPTH}
    tile_rows = ceil_div(rows, down * _CPU_BLOCK_ROWS) * _CPU_BLOCK_ROWS
    return tile_rows, ceil_div(columns, across * block_columns) * block_columns, wanted, sizes


def _tile_for_gpu(
    device: Capabilities, matrices: int, rows: int, columns: int, depth: int, wide: DType
) -> tuple[int, int, int, dict[str, int]]:
    """Do the same for a GPU, with the largest tile that wastes little and fills the device."""
    side = 1 << log_above(group_size(device)) // 2
    reach = min(32 // wide.itemsize, side, 8 if has_many_registers(device) else 4)
    while reach > 2:
        tiles = matrices * ceil_div(rows, side * reach) * ceil_div(columns, side * reach)
        tasks = tiles * ceil_div(depth, 4 * _LEAST_PART)
        if 2 * min(rows, columns) > side * reach and tasks >= device.compute_units:
            break
        reach //= 2
    depth_at_once = min(8 if reach == 8 else 16, side)
    many = matrices >= 16 * device.compute_units and has_many_registers(device)
    if many and (side, reach) == (16, 2) and wide.itemsize <= 8:
        side, reach = 8, 4  # the same tile, for which fewer threads have to find their places
    bundle = min(reach, 16 // wide.itemsize)
    sizes = {"SIDE": side, "REACH": reach, "DEPTH": depth_at_once}
    sizes |= {"BUNDLE": bundle, "BUNDLE_BYTES": bundle * wide.itemsize}
    return side * reach, side * reach, 2 * device.compute_units, sizes


@lru_cache(1024)
def _plan(a: Form, b: Form) -> _Plan:
    context, device, dtype = a.context, a.context.capabilities, a.dtype
    *batch, rows, depth = a.shape
    columns, matrices = b.shape[-1], prod(batch)
    wide = dtypes.wide(dtype) if dtype.kind in "fc" else UINT64 if dtype.itemsize == 8 else UINT32
    choose = _tile_for_cpu if device.cpu_shape else _tile_for_gpu
    tile_rows, tile_columns, wanted, sizes = choose(device, matrices, rows, columns, depth, wide)
    tiles = ceil_div(rows, tile_rows) * ceil_div(columns, tile_columns)
    parts = max(min(wanted // (matrices * tiles), depth // _LEAST_PART), 1)
    longest = _LONGEST_PART * (16 if device.cpu_shape else 1)  # a CPU sums in blocks already
    part_depth = min(16 * ceil_div(depth, 16 * parts), longest)
    parts = ceil_div(depth, part_depth)

    a_steps, b_steps = (tuple(s // dtype.itemsize for s in x.strides) for x in (a, b))
    strides = dense_strides(tuple(batch), rows * columns), a_steps[:-2], b_steps[:-2]
    stack = walk.plan(walk.merge(tuple(batch), strides), 3, narrow=False)
    stored = dtype if parts == 1 else dtypes.wide(dtype)
    types = {"T": dtype, "W": wide, "F": dtypes.real_of(wide), "R": stored}
    variant = _MULTIPLY.variant(context, **types, **sizes, TABLE=walk.table_length(3))
    tasks = stack.steps * tiles * parts
    if device.cpu_shape:
        launches = Launches.of(variant, device, variant.groups_for(tasks) if wanted > 1 else 1)
    else:
        launches = Launches.of(variant, device, tasks, sizes["SIDE"] ** 2)
    steps = (np.array(pair, INT64).tobytes() for pair in (a_steps[-2:], b_steps[:-3:-1]))
    scalars = (
        *(tasks, rows, columns, depth, parts, part_depth, matrices * rows * columns),
        *(tile_rows, tile_columns, stack.rank, *steps, stack.table),
    )
    return _Plan(parts, stored, stack, launches, scalars)
