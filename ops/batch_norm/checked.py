"""The public functions of batch norm, which check their arguments."""

from typing import NamedTuple

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, result, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, register, require_dtype
from gpuhal.engines import elementwise
from gpuhal.ops.batch_norm import host, native
from gpuhal.ops.network.arguments import checked_epsilon
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import of_kinds
from gpuhal.runtime.view import View, allocate

_FLOATS = of_kinds("f")
_INFERENCE = register(
    Implementation("batch_norm_inference", native.inference, host.inference, _FLOATS)
)
_TRAINING = register(Implementation("batch_norm_training", native.training, host.training, _FLOATS))
_GRAD = register(Implementation("batch_norm_grad", native.gradient, host.gradient, _FLOATS))


class BatchNormResult(NamedTuple):
    """What `batch_norm_training` returns. The statistics have one value for each channel."""

    y: Array
    mean: Array
    variance: Array
    inv_stddev: Array


class BatchNormGradients(NamedTuple):
    """What `batch_norm_grad` returns."""

    dx: Array
    dscale: Array
    doffset: Array


@op
def batch_norm_inference(
    x: Readable,
    scale: Readable,
    offset: Readable,
    mean: Readable,
    variance: Readable,
    *,
    epsilon: float = 1e-5,
    feature_index: int = 1,
    out: Array | None = None,
) -> Array:
    """Return `(x - mean) / sqrt(variance + epsilon) * scale + offset`.

    Each parameter has a value for each position along the axis `feature_index`. For float16 `x`
    they are float32. In all three ops, a new result keeps the memory order of `x`'s axes.

    >>> ops.batch_norm_inference([[3.0, 7.0]], [1, 2], [0, 1], [1, 1], [4, 9], epsilon=0).numpy()
    array([[1., 5.]])
    """
    given = {"scale": scale, "offset": offset, "mean": mean, "variance": variance}
    y, inputs, axis = _prepare(_INFERENCE, x, given, feature_index, out)
    epsilon = checked_epsilon(_INFERENCE, epsilon, y)
    execution.run(_INFERENCE, y.dtype, (y,), inputs, axis=axis, epsilon=epsilon)
    return result(out, y)


@op
def batch_norm_training(
    x: Readable,
    scale: Readable,
    offset: Readable,
    *,
    epsilon: float = 1e-5,
    feature_index: int = 1,
    out: Array | None = None,
) -> BatchNormResult:
    """Normalise `x` by its own mean and variance over every axis but `feature_index`.

    The variance divides by N, and `inv_stddev` is `1 / sqrt(variance + epsilon)`. They are stable
    at a large mean, repeat from run to run, and are float32 for float16 `x`. `out` is for `y`.

    >>> y, mean, variance, _ = ops.batch_norm_training([[1.0], [5.0]], [1], [0], epsilon=0)
    >>> y.numpy().ravel(), mean.item(), variance.item()
    (array([-1.,  1.]), 3.0, 4.0)
    """
    y, inputs, axis = _prepare(_TRAINING, x, {"scale": scale, "offset": offset}, feature_index, out)
    epsilon = checked_epsilon(_TRAINING, epsilon, y)
    if not y.size and y.shape[axis]:
        raise ValueError(f"{_TRAINING.name}: x has shape {y.shape}, so the batch is empty")
    statistics = _vectors(inputs[1], 3)
    execution.run(_TRAINING, y.dtype, (y, *statistics), inputs, axis=axis, epsilon=epsilon)
    return BatchNormResult(result(out, y), *map(wrap, statistics))


@op
def batch_norm_grad(
    x: Readable,
    scale: Readable,
    mean: Readable,
    inv_stddev: Readable,
    dy: Readable,
    *,
    feature_index: int = 1,
    out: Array | None = None,
) -> BatchNormGradients:
    """Return the gradients of `batch_norm_training`, given the statistics that it returned.

    `out` is for `dx`.

    >>> _, dscale, doffset = ops.batch_norm_grad([[1.0], [5.0]], [1], [3], [0.5], [[1], [2]])
    >>> dscale.item(), doffset.item()
    (1.0, 3.0)
    """
    op = _GRAD.name
    given = {"scale": scale, "mean": mean, "inv_stddev": inv_stddev}
    dx, inputs, axis = _prepare(_GRAD, x, given, feature_index, out, dy)
    gradient = operands.source_like(dy, dx.dtype, f"{op}: dy")
    if gradient.shape != dx.shape:
        raise ValueError(f"{op}: dy has shape {gradient.shape}, and x has {dx.shape}")
    inputs.append(casting.on_device(gradient, dx.context, dx.dtype))
    sums = _vectors(inputs[1], 2)
    execution.run(_GRAD, dx.dtype, (dx, *sums), inputs, axis=axis)
    return BatchNormGradients(result(out, dx), *map(wrap, sums))


def _prepare(
    op: Implementation,
    x: Readable,
    parameters: dict[str, Readable],
    feature_index: int,
    out: Array | None,
    *others: Readable,
) -> tuple[View, list[View], int]:
    """Return the output, `x` followed by the parameters, and the feature axis."""
    context = operands.context_for(op.name, x, *parameters.values(), *others, out)
    source = operands.source(x, f"{op.name}: x")
    dtype = operands.dtype_of(source)
    require_dtype(op, dtype, "x")
    axis = layout.checked_axis(feature_index, len(source.shape), f"{op.name}: feature_index")
    wide, inputs = dtypes.wide(dtype), [operands.on_device(source, context)]
    for name, value in parameters.items():
        vector = operands.source_like(value, wide, f"{op.name}: {name}")
        if vector.shape != source.shape[axis : axis + 1]:
            raise ValueError(
                f"{op.name}: {name} has shape {vector.shape}, and x has {source.shape[axis]} "
                f"features on axis {axis}"
            )
        inputs.append(elementwise.contiguous(casting.on_device(vector, context, wide)))
    if out is None:
        return _laid_out_like(inputs[0]), inputs, axis
    return operands.output(out, context, source.shape, dtype, op.name), inputs, axis


def _laid_out_like(x: View) -> View:
    """Return a new array with its axes in the order that `x` has them in memory."""
    if x.contiguous or 0 in x.strides:
        return allocate(x.context, x.shape, x.dtype)
    order = sorted(range(len(x.shape)), key=lambda axis: -abs(x.strides[axis]))
    dense = allocate(x.context, tuple(x.shape[axis] for axis in order), x.dtype)
    return layout.permute(dense, [order.index(axis) for axis in range(len(order))])


def _vectors(like: View, count: int) -> list[View]:
    return [allocate(like.context, like.shape, like.dtype) for _ in range(count)]
