"""Batch norm on the device: one pass over the input for the sums, and one to apply them."""

from functools import lru_cache
from math import prod

from gpuhal.engines import elementwise, walk
from gpuhal.engines.launching import by_name, ceil_div, log_above
from gpuhal.expressions.rows import Row
from gpuhal.kernels.program import has_many_registers
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import layout
from gpuhal.runtime.dtypes import INT32, INT64
from gpuhal.runtime.view import Shape, View, allocate

_SUM = OpKernel(__file__, "sums.h", "sum_parts")
_STATISTICS = OpKernel(__file__, "sums.h", "finish_statistics")
_GRADIENT = OpKernel(__file__, "sums.h", "finish_gradient")

_GAIN = Row(
    "batch_norm_gain", "T scale, T variance, T epsilon", "scale / hal_sqrt(T, variance + epsilon)"
)
_FORWARD = Row("batch_norm", "T x, W mean, W gain, W bias", "(x - mean) * gain + bias")
_BACKWARD = Row(
    "batch_norm_grad",
    "T x, T dy, W mean, W gain, W level, W tilt",
    "gain * (dy - level - (x - mean) * tilt)",
)

_CPU_LANES = 256
# In one lane's running sum, which bounds its rounding error. Not a power of two, or the channels'
# records would tend to lie in one set of the cache.
_MOST_TERMS = 160

_tiling = lru_cache(256)(walk.tile)


def inference(
    y: View,
    x: View,
    scale: View,
    offset: View,
    mean: View,
    variance: View,
    *,
    axis: int,
    epsilon: float,
) -> None:
    """Normalise by given statistics."""
    gain = allocate(x.context, scale.shape, scale.dtype)
    elementwise.apply(_GAIN, gain, scale, variance, scale.dtype.type(epsilon))
    elementwise.apply(_FORWARD, y, x, *_along(x, axis, mean, gain, offset))


def training(
    y: View,
    mean: View,
    variance: View,
    inv_stddev: View,
    x: View,
    scale: View,
    offset: View,
    *,
    axis: int,
    epsilon: float,
) -> None:
    """Normalise by the batch's own statistics. The parameters are contiguous."""
    if not x.size:
        return
    factors = allocate(x.context, (2, mean.size), mean.dtype)
    views = mean, variance, inv_stddev, factors, _sum_parts(x, None, mean, axis), scale, offset
    _finish(_STATISTICS, x, views, epsilon=epsilon)
    elementwise.apply(
        _FORWARD, y, x, *_along(x, axis, mean, *(layout.index(factors, row) for row in range(2)))
    )


def gradient(
    dx: View,
    dscale: View,
    doffset: View,
    x: View,
    scale: View,
    mean: View,
    inv_stddev: View,
    dy: View,
    *,
    axis: int,
) -> None:
    """Differentiate `training`. The parameters are contiguous."""
    if not x.size:
        for empty_sum in dscale, doffset:
            elementwise.copy(empty_sum, empty_sum.dtype.type(0))
        return
    factors = allocate(x.context, (3, mean.size), mean.dtype)
    views = dscale, doffset, factors, _sum_parts(x, dy, mean, axis), scale, inv_stddev
    _finish(_GRADIENT, x, views)
    elementwise.apply(
        _BACKWARD,
        dx,
        x,
        dy,
        *_along(x, axis, mean, *(layout.index(factors, row) for row in range(3))),
    )


def _along(x: View, axis: int, *vectors: View) -> list[View]:
    """Return per-channel vectors as views that broadcast along the feature axis."""
    return [layout.index(vector, (..., *[None] * (len(x.shape) - axis - 1))) for vector in vectors]


def _without(values: Shape, axis: int) -> Shape:
    return values[:axis] + values[axis + 1 :]


def _sum_parts(x: View, dy: View | None, mean: View, axis: int) -> View:
    """Return the records of sums.h, by channel and part."""
    context, channels, pair = x.context, x.shape[axis], (x, dy or x)
    on_cpu = context.capabilities.cpu_shape
    strides = [walk.element_strides(view) for view in pair]
    channel_steps = [own[axis] if channels > 1 else 0 for own in strides]
    shape, reduced = _without(x.shape, axis), tuple(_without(own, axis) for own in strides)
    fastest = (walk.merge(shape, reduced) or [walk.Axis(1, (0, 0))])[0]
    # Lanes go across channels if those are the nearest neighbours, or if rows are too short.
    across = channels > 1 and (
        abs(channel_steps[0]) < abs(fastest.strides[0]) or fastest.extent < 8
    )
    lanes = _CPU_LANES if on_cpu else 16 // x.dtype.itemsize
    crowded = dy is not None and lanes == 8 and not has_many_registers(context.capabilities)
    rows = 32 if on_cpu else 2 if crowded else 4  # four rows of both arrays spill registers on AMD
    defines = {"T": x.dtype, "W": mean.dtype, "GRADIENT": dy is not None, "ROWS": rows}
    defines |= {"LANES": lanes, "LOG_LANES": log_above(lanes), "TABLE": walk.table_length(3)}
    narrow = not on_cpu and walk.fits_32_bits(walk.merge(x.shape, strides))
    tuned = narrow and _SUM.if_ready(context, **defines, GENERAL=False, ACROSS=across, Index=INT32)
    kernel = tuned or _SUM.variant(context, **defines, GENERAL=True, ACROSS=False, Index=INT64)
    tiling = _tiling(shape, reduced, rows if across else lanes, on_cpu=on_cpu, narrow=bool(tuned))
    plan = tiling.walk
    per_part = _MOST_TERMS // min(rows, tiling.width) if across else 32

    if across:
        others = [s for own in reduced for n, s in zip(shape, own, strict=True) if n > 1]
        whole = channel_steps == [1, 1] and not any(stride % lanes for stride in others)
    else:
        whole = all(tiling.packed) and not any(step % lanes for step in channel_steps)
    own_parts = ceil_div(plan.steps, per_part)
    parts = own_parts * prod(outer.extent for outer in plan.outer)
    records = allocate(context, (channels, parts, 4), mean.dtype)
    tasks = own_parts * (ceil_div(channels, lanes) if across else channels)
    for number, views in enumerate(plan.launches(pair)):
        scalars = by_name(
            kernel,
            across=across,
            packed=whole and all(walk.is_aligned(view, lanes) for view in views),
            tasks=tasks,
            channels=channels,
            channel_steps=channel_steps,
            parts=parts,
            own_parts=own_parts,
            first_part=number * own_parts,
            per_part=per_part,
            tiles=plan.steps,
            width=tiling.width,
            steps=tiling.steps,
            rank=plan.rank,
            axes=plan.table,
        )
        kernel.over(tasks, max(tasks * 32768 // x.size, 1), (records, *views, mean), *scalars)
    return records


def _finish(kernel: OpKernel, x: View, views: tuple[View, ...], **scalars: float) -> None:
    """Launch a group for each channel. The records are the third view from the end."""
    records = views[-3]
    channels, parts, _ = records.shape
    variant = kernel.variant(x.context, W=records.dtype)
    threads = min(variant.group_size, parts + -parts % 32)
    values = by_name(variant, parts=parts, count=x.size // channels, **scalars)
    variant.launch((channels, 1, 1), (threads, 1, 1), views, values)
