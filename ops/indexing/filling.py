"""Assigning to the slices that a mask chooses, with no count of them and so no wait."""

from dataclasses import dataclass
from math import prod
from typing import Any

from gpuhal.engines import elementwise, walk
from gpuhal.engines.elementwise import Operand
from gpuhal.engines.launching import CPU_GRAIN, by_name, ceil_div
from gpuhal.engines.walk import Axis
from gpuhal.expressions.rows import Row
from gpuhal.kernels.background import plan_cache
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.ops.elementwise import headers
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import bits_name
from gpuhal.runtime.view import Form, View, dense_strides

_EVERYWHERE = Row(
    "fill_where", "b8 mask, T x, T old", "CHOOSE(T)(mask, x, old)", headers=headers.SELECT, raw=True
)
_CHOSEN = OpKernel(__file__, "filling.h", "fill_chosen", {"target": 0, "values": 0})

# With fewer elements in all, or in a slice, a pass over the whole array is as quick.
_LEAST_SIZE, _LEAST_SLICE = 1 << 14, 4
_CPU_MASKED, _CPU_SHARE = 256, 4096
_GPU_SHARE, _GPU_SIDE_BY_SIDE = 16, 32


@dataclass(frozen=True, slots=True)
class _Plan:
    kernel: Variant
    tasks: int
    grain: int
    scalars: tuple[Any, ...]
    """All but the first, which is the number."""


def where(x: View, mask: View, value: Operand) -> None:
    """Copy `value`, of the dtype of `x`, into `x` where `mask` is true. Both broadcast."""
    plan = None
    if x.size >= max(_LEAST_SIZE, _LEAST_SLICE * mask.distinct_bytes()):
        mask = elementwise.apart_from(elementwise.contiguous(mask.distinct()), x)
        form = None
        if isinstance(value, View):
            value = elementwise.apart_from(value.distinct(), x)
            form = value.form or value.find_form()
        plan = _plan(x.form or x.find_form(), mask.form or mask.find_form(), form)
    if plan is None:
        elementwise.apply(_EVERYWHERE, x, mask, value, x)
    elif isinstance(value, View):
        plan.kernel.over(plan.tasks, plan.grain, (x, mask, value), b"", *plan.scalars)
    else:
        plan.kernel.over(plan.tasks, plan.grain, (x, mask, x), value.tobytes(), *plan.scalars)


@plan_cache(256)
def _plan(x: Form, mask: Form, values: Form | None) -> _Plan | None:
    """Work out the launch of filling.h. Return None while it compiles, or for too many axes."""
    shape, itemsize, on_cpu = x.shape, x.dtype.itemsize, x.context.capabilities.cpu_shape
    in_values = layout.broadcast_strides(values, shape) if values else (0,) * len(shape)
    steps = [tuple(stride // itemsize for stride in each) for each in (x.strides, in_values)]
    varying = (1,) * (len(shape) - len(mask.shape)) + mask.shape
    in_order = walk.merge(varying, [dense_strides(varying, 1), *steps])
    masked = [Axis(extent, strides[1:]) for extent, strides in in_order]
    free = walk.merge(tuple(n // own for n, own in zip(shape, varying, strict=True)), steps)
    nearer = not masked or abs(free[0].strides[0]) < abs(masked[0].strides[0])
    inner = free.pop(0) if nearer else Axis(1, (0, 0))
    if max(len(masked), len(free)) > walk.MAX_AXES:
        return None
    at_once = _CPU_MASKED if on_cpu else 1
    defines = {"T": bits_name(itemsize), "MASKED": at_once, "TABLE": walk.table_length(2)}
    if (kernel := _CHOSEN.if_ready(x.context, **defines)) is None:
        return None

    outer_size = prod(axis.extent for axis in free)
    if on_cpu:
        tile = min(at_once, mask.size)
        across = ceil_div(inner.extent, max(_CPU_SHARE, CPU_GRAIN // tile))
        depth = ceil_div(CPU_GRAIN * across, tile * inner.extent)
    else:
        across = max(ceil_div(inner.extent, _GPU_SHARE), min(inner.extent, _GPU_SIDE_BY_SIDE))
        depth = ceil_div(_GPU_SHARE * across, inner.extent)
    tasks = ceil_div(outer_size, depth) * ceil_div(mask.size, at_once) * across
    masked_walk, outer_walk = (walk.plan(axes, 2, narrow=False) for axes in (masked, free))
    scalars = by_name(
        kernel,
        number=b"",
        varies=values is not None,
        tasks=tasks,
        mask_size=mask.size,
        width=inner.extent,
        across=across,
        outer_size=outer_size,
        depth=depth,
        masked_rank=masked_walk.rank,
        outer_rank=outer_walk.rank,
        inner=inner.strides,
        masked=masked_walk.table,
        outer=outer_walk.table,
    )
    return _Plan(kernel, tasks, ceil_div(tasks * CPU_GRAIN, x.size), scalars[1:])
