"""The public functions of pooling, which check their arguments."""

from functools import partial
from typing import Any

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, result
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.ops.network.arguments import PerAxis, at_least, feature_axis, floats, per_axis, shaped
from gpuhal.ops.network.pooling import host, native
from gpuhal.ops.network.pooling.windows import Slide, Windows
from gpuhal.runtime import dtypes
from gpuhal.runtime.view import Shape, ShapeLike, checked_shape

_define = partial(Implementation, dtypes=dtypes.of_kinds("f"), dense=True)
_MAX_POOL, _AVG_POOL = (
    register(_define(name, native.forward, host.forward)) for name in ("max_pool", "avg_pool")
)
_MAX_POOL_GRAD, _AVG_POOL_GRAD = (
    register(_define(name, native.gradient, host.gradient))
    for name in ("max_pool_grad", "avg_pool_grad")
)


@op
def max_pool(
    x: Readable,
    window: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    feature_index: int = 1,
    out: Array | None = None,
) -> Array:
    """Return the greatest value of each window over one to three axes. A NaN is the greatest.

    `x` is `(batch, channels, *space)`, or with `feature_index=-1` `(batch, *space, channels)`, and
    so is the result. `window`, `stride` and `padding` are an int, or one for each axis. The stride
    is the window by default. The padding is at most half the window, and is never chosen. With
    `ceil_mode`, a last window may reach past the padding, if it starts before that.

    >>> ops.max_pool([[[1.0, 3.0, 2.0, 0.0, 5.0]]], 2, ceil_mode=True).numpy()
    array([[[3., 2., 5.]]])
    """
    return _forward(_MAX_POOL, x, (window, stride, padding, ceil_mode, feature_index), out)


@op
def avg_pool(
    x: Readable,
    window: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    feature_index: int = 1,
    out: Array | None = None,
) -> Array:
    """Return the mean of each window, with the options of `max_pool`.

    The padding counts as zeros. What `ceil_mode` lets a window reach beyond that does not count.

    >>> ops.avg_pool([[[1.0, 3.0, 2.0, 0.0, 5.0]]], 2, ceil_mode=True).numpy()
    array([[[2., 1., 5.]]])
    """
    return _forward(_AVG_POOL, x, (window, stride, padding, ceil_mode, feature_index), out)


@op
def max_pool_grad(
    x: Readable,
    dy: Readable,
    window: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    feature_index: int = 1,
    out: Array | None = None,
) -> Array:
    """Return the gradient of `max_pool` with the same options.

    A window's `dy` goes to the first of its greatest values, or to its last NaN.

    >>> ops.max_pool_grad([[[1.0, 3.0, 2.0, 2.0]]], [[[10, 20]]], 2).numpy()
    array([[[ 0., 10., 20.,  0.]]])
    """
    name, context = "max_pool_grad", operands.context_for("max_pool_grad", x, dy, out)
    source = floats(_MAX_POOL_GRAD, x, context)
    windows = _windows(name, source.shape, window, stride, padding, ceil_mode, feature_index)
    gradient = shaped(dy, context, windows.shape, source.dtype, f"{name}: dy")
    dx = operands.output(out, context, source.shape, source.dtype, name)
    if dx.size:
        execution.run(_MAX_POOL_GRAD, dx.dtype, (dx,), (gradient, source), windows=windows)
    return result(out, dx)


@op
def avg_pool_grad(
    shape: ShapeLike,
    dy: Readable,
    window: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    feature_index: int = 1,
    out: Array | None = None,
) -> Array:
    """Return the gradient of `avg_pool` with the same options, for an input of some `shape`.

    >>> ops.avg_pool_grad((1, 1, 5), [[[10.0, 20.0]]], 2).numpy()
    array([[[ 5.,  5., 10., 10.,  0.]]])
    """
    name, context = "avg_pool_grad", operands.context_for("avg_pool_grad", dy, out)
    gradient, extents = floats(_AVG_POOL_GRAD, dy, context, "dy"), checked_shape(shape, name)
    windows = _windows(name, extents, window, stride, padding, ceil_mode, feature_index)
    if gradient.shape != windows.shape:
        raise ValueError(f"{name}: dy must have shape {windows.shape}, got {gradient.shape}")
    dx = operands.output(out, context, extents, gradient.dtype, name)
    if dx.size:
        execution.run(_AVG_POOL_GRAD, dx.dtype, (dx,), (gradient, None), windows=windows)
    return result(out, dx)


def _forward(op: Implementation, x: Readable, options: tuple[Any, ...], out: Array | None) -> Array:
    context = operands.context_for(op.name, x, out)
    source = floats(op, x, context)
    windows = _windows(op.name, source.shape, *options)
    y = operands.output(out, context, windows.shape, source.dtype, op.name)
    if y.size:
        execution.run(op, y.dtype, (y,), (source,), windows=windows, greatest=op is _MAX_POOL)
    return result(out, y)


def _windows(
    name: str,
    shape: Shape,
    window: PerAxis,
    stride: PerAxis | None,
    padding: PerAxis,
    ceil_mode: bool,
    feature_index: int,
) -> Windows:
    first = 2 if feature_axis(name, shape, feature_index) == 1 else 1
    space = shape[first : first + len(shape) - 2]
    options = {"window": window, "stride": window if stride is None else stride, "padding": padding}
    columns = (
        [
            at_least(int(key != "padding"), each, f"{name}: {key}")
            for each in per_axis(given, len(space), f"{name}: {key}")
        ]
        for key, given in options.items()
    )
    slides = []
    for axis, (extent, taps, step, edge) in enumerate(zip(space, *columns, strict=True)):
        if 2 * edge > taps:
            raise ValueError(f"{name}: a padding of {edge} is over half of a window of {taps}")
        positions = (extent + 2 * edge - taps + (step - 1 if ceil_mode else 0)) // step + 1
        if (positions - 1) * step >= extent + edge:
            positions -= 1
        if positions < 1 or not extent:
            raise ValueError(
                f"{name}: a window of {taps} does not fit spatial axis {axis}, where x has "
                f"{extent} and a padding of {edge}"
            )
        slides.append(Slide(extent, positions, taps, step, edge))
    return Windows(shape[:first], tuple(slides), shape[first + len(space) :])
