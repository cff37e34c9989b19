"""Many products of small matrices, by a kernel that is compiled for their sizes.

Very many short rows against one small matrix count as such products too, and so do columns.
"""

from dataclasses import dataclass
from typing import Any

from gpuhal.engines import walk
from gpuhal.engines.launching import CPU_GRAIN, by_name, ceil_div
from gpuhal.hal import Capabilities
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import Form, View, dense_strides

_KERNEL = OpKernel(__file__, "small.h", "multiply_small")

LEAST_WORK = 1 << 15
"""Fewer multiplications are not worth a kernel of their own."""
_LONGEST_SIDE, _LONGEST_SIDE_ON_CPU = 8, 16
_LONGEST_CONSTANT_STEP = 16
_STEPS = "Y_ROW", "A_ROW", "A_COLUMN", "B_ROW", "B_COLUMN"


def suits(device: Capabilities, rows: int, columns: int, depth: int) -> bool:
    """Say whether a product of these sizes would leave most of a tile idle, and is no mere dot."""
    few, many = sorted((rows, columns))
    if max(many, depth) <= (_LONGEST_SIDE_ON_CPU if device.cpu_shape else _LONGEST_SIDE):
        return many > 1
    return few > 1 and max(few, depth) <= _LONGEST_SIDE


@dataclass(frozen=True, slots=True)
class Plan:
    """The launches for operands of some layouts."""

    kernel: Variant
    batch: walk.Walk
    work: int
    grain: int
    scalars: tuple[Any, ...]

    def run(self, y: View, a: View, b: View) -> None:
        """Store the products in a contiguous `y`."""
        for views in self.batch.launches((y, a, b)):
            self.kernel.over(self.work, self.grain, views, *self.scalars)


def plan(a: Form, b: Form, types: dict[str, DType], *, wait: bool) -> Plan | None:
    """Plan products that this module `suits`. Without `wait`, return None while it compiles."""
    on_cpu = a.context.capabilities.cpu_shape
    shape, depth = (*a.shape[:-1], b.shape[-1]), a.shape[-1]
    in_a, in_b = ([stride // x.dtype.itemsize for stride in x.strides] for x in (a, b))
    strides = [dense_strides(shape, 1), (*in_a[:-1], 0), (*in_b[:-2], 0, in_b[-1])]
    longest = _LONGEST_SIDE_ON_CPU if on_cpu else _LONGEST_SIDE
    rows, columns = (1 if n > longest else n for n in shape[-2:])  # a long side joins the batch
    axes = walk.merge((*shape[:-2], shape[-2] // rows, shape[-1] // columns), strides)
    strided = shape[-1], in_a[-2], in_a[-1], in_b[-2], in_b[-1]
    extents = rows, rows, depth, depth, columns
    steps = tuple(step if n > 1 else 0 for step, n in zip(strided, extents, strict=True))
    within = [
        walk.Axis(rows, (shape[-1], in_a[-2], 0)),
        walk.Axis(columns, (1, 0, in_b[-1])),
        walk.Axis(depth, (0, in_a[-1], in_b[-2])),
    ]
    batch = walk.plan(axes, 3, narrow=not on_cpu and walk.fits_32_bits([*axes, *within]))

    defines: dict[str, object] = {"ROWS": rows, "COLUMNS": columns, "DEPTH": depth}
    for place, (name, step) in enumerate(zip(_STEPS, steps, strict=True)):
        defines[name] = step if 0 <= step <= _LONGEST_CONSTANT_STEP else f"steps[{place}]"
    load = _KERNEL.variant if wait else _KERNEL.if_ready
    kernel = load(a.context, **types, **defines, Index=batch.index, TABLE=walk.table_length(3))
    if kernel is None:
        return None
    scalars = by_name(kernel, matrices=batch.steps, rank=batch.rank, steps=steps, batch=batch.table)
    work = batch.steps * (1 if on_cpu else rows * columns)
    return Plan(kernel, batch, work, ceil_div(CPU_GRAIN, rows * columns * depth), scalars)
