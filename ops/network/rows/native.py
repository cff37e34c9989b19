"""Softmax, the losses and the norms on the device. Operands are contiguous, and none is empty."""

from collections.abc import Sequence
from functools import cache, partial
from math import isqrt, prod
from typing import NamedTuple

from gpuhal.engines import elementwise
from gpuhal.engines.launching import CPU_GRAIN, Launches, ceil_div, log_above
from gpuhal.engines.reduce.engine import Fold, reduce, reduce_expression
from gpuhal.expressions.nodes import Computation
from gpuhal.expressions.rows import Row
from gpuhal.kernels.program import group_size
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.reports import Describe
from gpuhal.runtime.view import Shape, View, allocate

CPU_LANES = 32
"""The usual lanes of vectors.h."""

_SOFTMAX = OpKernel(__file__, "softmax.h", "softmax_rows")
_SOFTMAX_GRADIENT = OpKernel(__file__, "softmax.h", "softmax_gradient_rows")
_NORM = OpKernel(__file__, "norms.h", "norm_rows")

_KINDS = {"SOFTMAX": 1, "LOG_SOFTMAX": 2, "CROSS_ENTROPY": 3, "CROSS_ENTROPY_GRAD": 4}
_GPU_STEPS = 8  # for each thread of a team, unless a whole group is too few
_LONGEST_GATHERED = 16
_LEAST_BLOCK = 16
_LEAST_ROWS_PER_TASK = 8  # of a norm's gradient, each of whose tasks leaves two rows of sums

# An infinite greatest value is no shift, since it would turn itself into NaN.
_SHIFT = "const W shift = hal_abs(T, most) < HAL_INFINITY ? most : 0;"
_WEIGHT = Row("shifted_exp", "T x, T most -> W", f"{_SHIFT} hal_exp(T, x - shift)")
_LOGARITHM = Row("logsumexp", "T most, W sum", f"{_SHIFT} hal_log(T, sum) + shift")
_SHARE = Row("logsumexp_grad", "T x, T most, W sum, T dy", "hal_exp(T, x - most) / sum * dy")


def cpu_lanes(neighbours: int) -> int:
    """Return the lanes for so many independent neighbours. More lanes share a step's overhead."""
    return CPU_LANES if neighbours <= CPU_LANES else 2 * CPU_LANES


class _Layout(NamedTuple):
    """The struct of lanes.h."""

    outer: int
    length: int
    inner: int
    bands: int
    block: int
    log_team: int
    log_band: int

    @classmethod
    def of(cls, x: View, axis: int, gathers: bool) -> "_Layout":
        device, length, inner = x.context.capabilities, x.shape[axis], prod(x.shape[axis:][1:])
        if device.cpu_shape:
            banded = inner > 1 or (gathers and length <= _LONGEST_GATHERED)
            log_band = log_above(cpu_lanes(inner)) * banded
            log_team = log_above(cpu_lanes(inner)) - log_band
        else:
            log_group = log_above(group_size(device))
            log_band = min(log_above(inner), 5, log_group)
            log_team = min(log_above(ceil_div(length, _GPU_STEPS)), log_group - log_band)
        block = max(_LEAST_BLOCK, isqrt(length >> log_team))
        bands = ceil_div(inner, 1 << log_band)
        return cls(x.size // (length * inner), length, inner, bands, block, log_team, log_band)


def _launch(
    kernel: OpKernel,
    x: View,
    axis: int,
    views: Sequence[View],
    defines: dict[str, object],
    rows_per_task: int = 1,
    **scalars: float,
) -> None:
    device, rows = x.context.capabilities, _Layout.of(x, axis, gathers=kernel is not _NORM)
    lanes = cpu_lanes(rows.inner) if device.cpu_shape else 1
    variant = kernel.variant(
        x.context, T=x.dtype, W=dtypes.wide(x.dtype), CPU_LANES=lanes, **defines
    )
    if rows.inner == 1:
        rows_per_task <<= rows.log_band
    tasks = ceil_div(rows.outer * rows.bands, rows_per_task)
    if device.cpu_shape:
        groups = variant.groups_for(tasks, ceil_div(tasks * CPU_GRAIN, 2 * x.size))
    else:
        groups = ceil_div(tasks << rows.log_team + rows.log_band, group_size(device))
    Launches.of(variant, device, groups, tasks=tasks, sizes=rows, **scalars)(*views)


def _kind(name: str) -> dict[str, object]:
    return {"KIND": _KINDS[name], **_KINDS}


def softmax(y: View, x: View, *, axis: int, log: bool) -> None:
    """Store the softmax of `x`, or its logarithm."""
    _launch(_SOFTMAX, x, axis, (y, y, x, x, x), _kind("LOG_SOFTMAX" if log else "SOFTMAX"))


def softmax_gradient(dx: View, y: View, dy: View, *, axis: int, log: bool) -> None:
    """Differentiate `softmax`."""
    _launch(_SOFTMAX_GRADIENT, y, axis, (dx, y, dy), _kind("LOG_SOFTMAX" if log else "SOFTMAX"))


def cross_entropy(
    y: View, logits: View, labels: View, dy: View | None = None, *, describe: Describe
) -> None:
    """Store each row's loss, or with `dy` the gradient of the logits."""
    kind = _kind("CROSS_ENTROPY_GRAD" if dy else "CROSS_ENTROPY")
    with Checked(y.context, describe, [y]) as slot:
        _launch(_SOFTMAX, logits, -1, (y, slot, logits, labels, dy or logits), kind)


def norm(y: View, x: View, scale: View, offset: View | None, *, epsilon: float) -> None:
    """Store the layer norm of `x`, or with no `offset` its RMS norm."""
    x = x.dense((x.size // scale.size, scale.size))
    views, defines = (y, y, x, scale, offset or scale, x), {"S": scale.dtype, "GRADIENT": False}
    _launch(_NORM, x, -1, views, defines, per_task=1, centred=offset is not None, epsilon=epsilon)


def norm_gradient(dx: View, sums: View, x: View, scale: View, dy: View, *, epsilon: float) -> None:
    """Differentiate `norm`. `sums` has a row for the scale, and then one for an offset."""
    rows, wide = x.size // scale.size, dtypes.wide(x.dtype)
    x = x.dense((rows, scale.size))
    most_tasks = 64 if x.context.capabilities.cpu_shape else 4096
    per_task = min(max(ceil_div(rows, most_tasks), _LEAST_ROWS_PER_TASK), max(isqrt(rows), 256))
    parts = allocate(x.context, (ceil_div(rows, per_task), *sums.shape), wide)
    launch = partial(_launch, per_task=per_task, centred=sums.shape[0] > 1, epsilon=epsilon)
    views = dx, parts, x, scale, scale, dy
    launch(_NORM, x, -1, views, {"S": scale.dtype, "GRADIENT": True}, per_task)
    reduce(sums, parts, Fold("SUM"), (0,), wide)


@cache
def _weights(dtype: DType) -> Computation:
    return Computation.trace(_WEIGHT.name, _WEIGHT, [dtype, dtype], [dtypes.wide(dtype)])


def _folds(x: View, axes: Shape) -> tuple[View, View]:
    """Return the greatest values and the sums of weights, which keep the axes with a size of 1.

    These use the reduce engine, which takes any axes and shares one long row among all groups.
    """
    shape = layout.reduced_shape(x.shape, axes, keepdims=True)
    most, sums = (allocate(x.context, shape, each) for each in (x.dtype, dtypes.wide(x.dtype)))
    reduce(most, x, Fold("EXTREME", greatest=True), axes, x.dtype)
    reduce_expression(sums, _weights(x.dtype), [x, most], Fold("SUM"), axes)
    return most, sums


def logsumexp(y: View, x: View, *, axes: Shape) -> None:
    """Store `log(sum(exp(x)))`. `y` keeps the axes, and both may have any strides."""
    elementwise.apply(_LOGARITHM, y, *_folds(x, axes))


def logsumexp_gradient(dx: View, x: View, dy: View, *, axes: Shape) -> None:
    """Differentiate `logsumexp`."""
    elementwise.apply(_SHARE, dx, x, *_folds(x, axes), dy)
