"""Layer norm and RMS norm: the public functions, which check their arguments."""

from functools import partial
from typing import NamedTuple

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.ops.network.arguments import checked_epsilon, floats, shaped
from gpuhal.ops.network.rows import host, native
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.view import View, allocate

_define = partial(Implementation, dtypes=dtypes.of_kinds("f"), dense=True)
_LAYER_NORM, _RMS_NORM = (
    register(_define(name, native.norm, host.norm)) for name in ("layer_norm", "rms_norm")
)
_LAYER_NORM_GRAD, _RMS_NORM_GRAD = (
    register(_define(name, native.norm_gradient, host.norm_gradient))
    for name in ("layer_norm_grad", "rms_norm_grad")
)


class LayerNormGradients(NamedTuple):
    """What `layer_norm_grad` returns."""

    dx: Array
    dscale: Array
    doffset: Array


class RMSNormGradients(NamedTuple):
    """What `rms_norm_grad` returns."""

    dx: Array
    dscale: Array


@op
def layer_norm(
    x: Readable,
    scale: Readable,
    offset: Readable,
    *,
    epsilon: float = 1e-5,
    out: Array | None = None,
) -> Array:
    """Return `(x - mean) / sqrt(variance + epsilon) * scale + offset`, by each row's statistics.

    A row is as many of the last axes as `scale` has, and `scale` and `offset` have its shape. For
    narrow floats they may be float32. The variance divides by N, and is stable at a large mean.

    >>> ops.layer_norm([[1.0, 5.0]], [1, 10], [0, 1], epsilon=0).numpy()
    array([[-1., 11.]])
    """
    return _forward(_LAYER_NORM, x, {"scale": scale, "offset": offset}, epsilon, out)


@op
def rms_norm(
    x: Readable, scale: Readable, *, epsilon: float = 1e-6, out: Array | None = None
) -> Array:
    """Return `x / sqrt(mean(x * x) + epsilon) * scale`, with the rows of `layer_norm`.

    >>> ops.rms_norm([[1.0, 7.0]], [5, 10], epsilon=0).numpy().round(4)
    array([[ 1., 14.]])
    """
    return _forward(_RMS_NORM, x, {"scale": scale}, epsilon, out)


@op
def layer_norm_grad(
    x: Readable, scale: Readable, dy: Readable, *, epsilon: float = 1e-5, out: Array | None = None
) -> LayerNormGradients:
    """Return the gradients of `layer_norm`. It finds the statistics again, while a row is at hand.

    For narrow floats, `dscale` and `doffset` are float32. `out` is for `dx`.

    >>> _, dscale, doffset = ops.layer_norm_grad([[1.0, 5.0]], [1, 1], [[2, 3]], epsilon=0)
    >>> dscale.numpy(), doffset.numpy()
    (array([-2.,  3.]), array([2., 3.]))
    """
    return LayerNormGradients(*_gradients(_LAYER_NORM_GRAD, x, scale, dy, epsilon, out))


@op
def rms_norm_grad(
    x: Readable, scale: Readable, dy: Readable, *, epsilon: float = 1e-6, out: Array | None = None
) -> RMSNormGradients:
    """Return the gradients of `rms_norm`, as `layer_norm_grad` does.

    >>> ops.rms_norm_grad([[1.0, 7.0]], [1, 1], [[5, 10]], epsilon=0).dscale.numpy().round(4)
    array([ 1., 14.])
    """
    return RMSNormGradients(*_gradients(_RMS_NORM_GRAD, x, scale, dy, epsilon, out))


def _forward(
    op: Implementation,
    x: Readable,
    parameters: dict[str, Readable],
    epsilon: float,
    out: Array | None,
) -> Array:
    context = operands.context_for(op.name, x, *parameters.values(), out)
    source = floats(op, x, context)
    scale, *offset = _parameters(op, source, parameters)
    epsilon = checked_epsilon(op, epsilon, source)
    y = operands.output(out, context, source.shape, source.dtype, op.name)
    if y.size:
        inputs = source, scale, offset[0] if offset else None
        execution.run(op, y.dtype, (y,), inputs, epsilon=epsilon)
    return result(out, y)


def _gradients(
    op: Implementation,
    x: Readable,
    scale: Readable,
    dy: Readable,
    epsilon: float,
    out: Array | None,
) -> list[Array]:
    context = operands.context_for(op.name, x, scale, dy, out)
    source = floats(op, x, context)
    (factors,) = _parameters(op, source, {"scale": scale})
    epsilon = checked_epsilon(op, epsilon, source)
    gradient = shaped(dy, context, source.shape, source.dtype, f"{op.name}: dy")
    dx = operands.output(out, context, source.shape, source.dtype, op.name)
    count = 2 if op is _LAYER_NORM_GRAD else 1
    sums = allocate(context, (count, *factors.shape), dtypes.wide(dx.dtype))
    if dx.size:
        execution.run(op, dx.dtype, (dx, sums), (source, factors, gradient), epsilon=epsilon)
    else:
        elementwise.copy(sums, sums.dtype.type(0))
    return [result(out, dx), *(wrap(layout.index(sums, k)) for k in range(count))]


def _parameters(op: Implementation, x: View, parameters: dict[str, Readable]) -> list[View]:
    """Return the parameters in the dtype of `x` if all have that, and else in its wide dtype."""
    wide = dtypes.wide(x.dtype)
    sources = [operands.source_like(v, wide, f"{op.name}: {k}") for k, v in parameters.items()]
    shape = sources[0].shape
    if not shape or shape != x.shape[-len(shape) :]:
        raise ValueError(
            f"{op.name}: scale must have the shape of the last axes of x, which is {x.shape}, "
            f"got {shape}"
        )
    if sources[-1].shape != shape:
        raise ValueError(f"{op.name}: offset has shape {sources[-1].shape}, and scale has {shape}")
    dtype = x.dtype if all(each.dtype == x.dtype for each in sources) else wide
    return [casting.on_device(each, x.context, dtype) for each in sources]
