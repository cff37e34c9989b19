"""For CPUs: a few rows times a large matrix of float32 or narrower, at the speed of memory."""

from math import prod

from gpuhal.engines import elementwise
from gpuhal.engines.launching import CPU_GRAIN, by_name, ceil_div
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import FLOAT32
from gpuhal.runtime.view import View, allocate

_KERNEL = OpKernel(__file__, "few_rows.h", "multiply_few_rows")

MOST_ROWS = 64
"""With more, a product's time goes to arithmetic and not to reading the weights."""
LEAST_WEIGHTS = 1 << 16
"""Fewer are not worth a kernel of their own."""
LEAST_FLOAT32_WEIGHTS = 1 << 20
"""A BLAS first copies the weights into panels, which is slow only once they outgrow the cache."""
_FLOAT32_ROWS = range(2, 17)  # one row gets the compensated sums of a dot product
_LEAST_SIDE = 32  # which is also a multiple of the columns that the kernel takes at once
_MOST_DEPTH = 1 << 15  # bounds the rounding error of a running sum
_MOST_SUMS = 8192


def try_multiply(y: View, a: View, b: View) -> bool:
    """Do as `engine.multiply` does for a contiguous `y` that overlaps nothing, or return False.

    The weights may be on either side. The choice follows from the layouts alone.
    """
    if not y.context.capabilities.cpu_shape or prod(y.shape[:-2]) > 1:
        return False
    y, a, b = (x.arranged(x.shape[-2:], x.strides[-2:]) for x in (y, a, b))
    if y.shape[0] > y.shape[1]:
        y, a, b = (layout.permute(x, (1, 0)) for x in (y, b, a))
    (rows, columns), depth = y.shape, a.shape[1]
    if b.dtype is FLOAT32:
        suits = a.dtype is FLOAT32 and rows in _FLOAT32_ROWS and b.size >= LEAST_FLOAT32_WEIGHTS
    else:
        suits = dtypes.is_narrow(b.dtype) and rows <= MOST_ROWS and b.size >= LEAST_WEIGHTS
    if not suits or b.dtype.itemsize not in b.strides:
        return False
    if min(columns, depth) < _LEAST_SIDE or depth > _MOST_DEPTH:
        return False
    _multiply(y, a, b)
    return True


def _multiply(y: View, x: View, weights: View) -> None:
    context, wide, itemsize = y.context, dtypes.wide(weights.dtype), weights.dtype.itemsize
    if x.dtype is not wide or not x.contiguous:
        dense = allocate(context, x.shape, wide)
        elementwise.copy(dense, x)
        x = dense
    (rows, columns), along_depth = y.shape, weights.strides[0] == itemsize
    kernel = _KERNEL.variant(
        context,
        T=weights.dtype,
        W=wide,
        F=wide,
        Y=y.dtype,
        IS_HIGH_HALF=dtypes.c_name(weights.dtype) == "bf16",
        ALONG_DEPTH=along_depth,
        MOST_SUMS=_MOST_SUMS,
    )
    kernel.reuse = max(kernel.reuse, rows)
    cores = min(context.capabilities.compute_units, ceil_div(rows * weights.size, 4 * CPU_GRAIN))
    blocks = ceil_div(columns, _LEAST_SIDE)
    most_blocks = blocks if along_depth else _MOST_SUMS // (rows * _LEAST_SIDE)
    per_task = _LEAST_SIDE * ceil_div(blocks, cores * ceil_div(blocks, cores * most_blocks))
    scalars = by_name(
        kernel,
        columns=columns,
        pitch=weights.strides[along_depth] // itemsize,
        y_row=y.strides[0] // y.dtype.itemsize,
        y_column=y.strides[1] // y.dtype.itemsize,
        per_task=per_task,
        rows=rows,
        depth=x.shape[1],
    )
    tasks = ceil_div(columns, per_task)
    kernel.over(tasks, 1 if cores > 1 else tasks, (y, x, weights), *scalars)
