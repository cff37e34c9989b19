"""Stacks of small matrices, of any strides, in one launch."""

from collections.abc import Sequence
from typing import Any

from gpuhal.engines.launching import CPU_GRAIN, ceil_div
from gpuhal.kernels.variant import OpKernel
from gpuhal.ops.linalg.failures import Failure
from gpuhal.ops.linalg.stacks import steps
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import View, allocate

BLOCK = 32
"""The most rows of a small matrix, and the most columns in a step of the blocked algorithms."""

_SOLVE, _DETERMINANT, _CHOLESKY = (
    OpKernel(__file__, "small.h", f"small_{name}", {"work": 0})
    for name in ("solve", "determinant", "cholesky")
)

_PART_COLUMNS = 512  # with more right-hand sides, several teams each factorise the matrix
_MOST_BYTES_IN_REGISTERS = 288  # of a matrix: 8 x 8 float32, 6 x 6 float64 or 4 x 4 complex128
_LEAST_TUNED = 1024  # tasks


def elimination_defines(dtype: DType) -> dict[str, object]:
    """Return what elimination.h needs for matrices of a dtype, except for SIZE."""
    return {"T": dtype, "F": dtypes.real_of(dtype), "BLOCK": BLOCK}


def _launch(
    kernel: OpKernel,
    x: View,
    tasks: int,
    columns: int,
    views: Sequence[View | None],
    *scalars: Any,
) -> None:
    """Launch a team for each task. None among the views stands for the teams' own matrices."""
    context, n = x.context, x.shape[1]
    defines = elimination_defines(x.dtype) | {"PART_COLUMNS": _PART_COLUMNS}
    grain = ceil_div(CPU_GRAIN, n * n * (n + columns))
    fits = n * n * x.dtype.itemsize <= _MOST_BYTES_IN_REGISTERS and columns <= BLOCK
    sized = fits and tasks >= _LEAST_TUNED and kernel.if_ready(context, SIZE=n, **defines)
    if sized:
        variant, groups, threads = sized, sized.groups_for(tasks, grain), sized.group_size
    else:
        variant = kernel.variant(context, SIZE=0, **defines)
        groups = variant.groups_for(tasks * variant.group_size, grain)
        threads = min(variant.group_size, BLOCK)
    work = allocate(context, (1,) if sized else (groups, n, n), x.dtype)
    variant.launch((groups, 1, 1), (threads, 1, 1), [each or work for each in views], scalars)


def solve(y: View, x: View, b: View | None, failure: Failure) -> None:
    """Store the solutions, or without `b` the inverses."""
    count, n, columns = y.shape
    parts = ceil_div(columns, _PART_COLUMNS)
    tasks, right = count * parts, b or x.arranged((), ())
    scalars = steps(y), steps(x), steps(b or x), tasks, n, parts, columns, b is None
    with failure.slot(y) as slot:
        views = [slot, None, y, x, right]
        _launch(_SOLVE, x, tasks, min(columns, _PART_COLUMNS), views, *scalars)


def determinant(y: View, logarithm: View | None, x: View) -> None:
    """Store the determinants, or given `logarithm` their signs and logarithms."""
    count, n, _ = x.shape
    views = [None, y, logarithm, x]
    _launch(_DETERMINANT, x, count, 0, views, steps(x), count, n, logarithm is not None)


def cholesky(y: View, x: View, failure: Failure) -> None:
    """Store the lower factors."""
    count, n, _ = x.shape
    with failure.slot(y) as slot:
        _launch(_CHOLESKY, x, count, 0, [slot, None, y, x], steps(y), steps(x), count, n)
