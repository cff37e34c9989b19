"""Copying between layouts that are contiguous along different axes."""

from functools import lru_cache
from math import prod

from gpuhal.engines import walk
from gpuhal.engines.launching import ROOMY_LOCAL_BYTES, ceil_div, outgrows_cache
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import bits_name
from gpuhal.runtime.view import Shape, View

_KERNEL = OpKernel(__file__, "transposing.h", "transpose")
_LEAST_SIZE = 1 << 14  # a smaller array is in the cache, and not worth another kernel
_LEAST_EXTENT = 16
_MOST_SQUARES = 1 << 22


@lru_cache(1024)
def _plan(shape: Shape, strides: tuple[Shape, ...], side: int) -> tuple[walk.Walk, Shape] | None:
    across, *others = walk.merge(shape, strides)
    down = next((axis for axis in others if axis.strides[1] == 1), None)
    if down is None or across.strides[0] != 1 or abs(across.strides[1]) <= 1:
        return None
    if min(across.extent, down.extent) < _LEAST_EXTENT:
        return None
    y_step, x_step = down.strides[0], across.strides[1]
    axes = [
        walk.Axis(ceil_div(across.extent, side), (side, side * x_step, side, 0)),
        walk.Axis(ceil_div(down.extent, side), (side * y_step, side, 0, side)),
        *(walk.Axis(axis.extent, (*axis.strides, 0, 0)) for axis in others if axis is not down),
    ]
    if len(axes) > walk.MAX_AXES or prod(axis.extent for axis in axes) > _MOST_SQUARES:
        return None
    return walk.plan(axes, 4, narrow=False), (across.extent, down.extent, y_step, x_step)


def try_copy(target: View, source: View) -> bool:
    """Copy `source`, which broadcasts, if that is a large transposition, and say whether it was."""
    if target.size < _LEAST_SIZE or source.dtype is not target.dtype or source.overlaps(target):
        return False
    side = 64 if target.dtype.itemsize <= 4 else 32
    side //= 1 if target.context.capabilities.local_memory_bytes >= ROOMY_LOCAL_BYTES else 2
    read = walk.element_strides(source, layout.broadcast_strides(source, target.shape))
    if not (planned := _plan(target.shape, (walk.element_strides(target), read), side)):
        return False
    squares, sizes = planned
    bits = bits_name(target.dtype.itemsize)
    kernel = _KERNEL.if_ready(target.context, T=bits, SIDE=side, TABLE=walk.table_length(4))
    if kernel is None:
        return False
    # Only whole cache lines can be streamed at speed.
    lines = not any(n % 64 for n in target.strides if n != target.dtype.itemsize)
    streams = (
        lines
        and target.offset % 64 == 0
        and outgrows_cache(target.context.capabilities, 2 * target.nbytes)
    )
    kernel.in_groups(squares.steps, (target, source), *sizes, streams, squares.rank, squares.table)
    return True
