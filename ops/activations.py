"""Activations, and their gradients from the forward *output*.

So the input can be overwritten (`out=x`), and no exponential is computed twice. All of them pass a
NaN on, and float16 computes in float32.
"""

from typing import Any

import numpy as np

from gpuhal.arrays import operands
from gpuhal.arrays.array import Array
from gpuhal.arrays.dispatch import remembered
from gpuhal.arrays.formula import Formula, Traced, described, kind_of, promote
from gpuhal.arrays.operands import Readable
from gpuhal.dispatch.registry import Op, require_dtype
from gpuhal.ops import activation_formulas as formulas
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType


@remembered
def relu(x: Readable, *, out: Array | None = None) -> Array:
    """Return `max(x, 0)`.

    >>> ops.relu([-1.0, 2.0]).numpy()
    array([0., 2.])
    """
    return formulas.RELU.apply(out, x)


@remembered
def relu_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy` where `y = relu(x)` is positive, and 0 elsewhere.

    >>> ops.relu_grad([0.0, 2.0], [5.0, 5.0]).numpy()
    array([0., 5.])
    """
    return formulas.RELU_GRAD.apply(out, y, dy)


@remembered
def relu6(x: Readable, *, out: Array | None = None) -> Array:
    """Return `min(max(x, 0), 6)`.

    >>> ops.relu6([-1.0, 2.0, 7.0]).numpy()
    array([0., 2., 6.])
    """
    return formulas.RELU6.apply(out, x)


@remembered
def relu6_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy` where `y = relu6(x)` is strictly between 0 and 6, and 0 elsewhere.

    >>> ops.relu6_grad([0.0, 2.0, 6.0], 5.0).numpy()
    array([0., 5., 0.])
    """
    return formulas.RELU6_GRAD.apply(out, y, dy)


@remembered
def leaky_relu(x: Readable, *, alpha: float = 0.01, out: Array | None = None) -> Array:
    """Return `x` where it is positive, and `alpha * x` elsewhere.

    >>> ops.leaky_relu([-4.0, 2.0], alpha=0.25).numpy()
    array([-1.,  2.])
    """
    return formulas.LEAKY_RELU.apply(out, x, _slope(formulas.LEAKY_RELU, alpha))


@remembered
def leaky_relu_grad(
    y: Readable, dy: Readable, *, alpha: float = 0.01, out: Array | None = None
) -> Array:
    """Return the gradient of `y = leaky_relu(x)`. A negative `alpha` hides the sign of `x`.

    >>> ops.leaky_relu_grad([-1.0, 2.0], 8.0, alpha=0.25).numpy()
    array([2., 8.])
    """
    slope = _slope(formulas.LEAKY_RELU_GRAD, alpha, invertible=True)
    return formulas.LEAKY_RELU_GRAD.apply(out, y, dy, slope)


@remembered
def elu(x: Readable, *, alpha: float = 1.0, out: Array | None = None) -> Array:
    """Return `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.

    >>> ops.elu([-np.inf, 2.0]).numpy()
    array([-1.,  2.])
    """
    return formulas.ELU.apply(out, x, _slope(formulas.ELU, alpha))


@remembered
def elu_grad(y: Readable, dy: Readable, *, alpha: float = 1.0, out: Array | None = None) -> Array:
    """Return the gradient of `y = elu(x)`. A negative `alpha` hides the sign of `x`.

    >>> ops.elu_grad([-0.5, 2.0], 8.0).numpy()
    array([4., 8.])
    """
    return formulas.ELU_GRAD.apply(out, y, dy, _slope(formulas.ELU_GRAD, alpha, invertible=True))


@remembered
def clip(
    x: Readable, min: Readable = None, max: Readable = None, *, out: Array | None = None
) -> Array:
    """Return `x`, raised to `min` and then lowered to `max`. At least one must be given.

    The bounds are scalars or arrays that broadcast to `x`, and the result has the dtype of `x`.

    >>> ops.clip([1, 5, 9], min=2, max=6).numpy()
    array([2, 5, 6])
    """
    x = described(x, "clip: x")
    limits = checked_bounds(formulas.CLIP_OP, x.shape, x.dtype, min, max)
    return formulas.CLIP.apply(out, x, *limits)


@remembered
def clip_grad(
    y: Readable,
    dy: Readable,
    min: Readable = None,
    max: Readable = None,
    *,
    out: Array | None = None,
) -> Array:
    """Return `dy` where `y = clip(x, min, max)` is strictly inside the bounds, and 0 elsewhere.

    >>> ops.clip_grad([2.0, 5.0, 6.0], 1.0, min=2, max=6).numpy()
    array([0., 1., 0.])
    """
    op = formulas.CLIP_GRAD.op
    output, gradient = described(y, "clip_grad: y"), described(dy, "clip_grad: dy")
    shape = layout.broadcast_shape(op.name, y=output.shape, dy=gradient.shape)
    # The bounds are rounded as the forward op rounded them, or y would never equal one.
    own = output.dtype
    if type(y) in PYTHON_SCALARS:
        own = promote(kind_of(y), kind_of(dy if type(dy) in PYTHON_SCALARS else gradient))
    limits = checked_bounds(op, shape, own, min, max, absent=np.nan)
    rounded = [limit.astype(own, copy=False) for limit in limits]
    return formulas.CLIP_GRAD.apply(out, y, dy, *rounded)


@remembered
def tanh(x: Readable, *, out: Array | None = None) -> Array:
    """Return the hyperbolic tangent.

    >>> ops.tanh([0.0, np.inf]).numpy()
    array([0., 1.])
    """
    return formulas.TANH.apply(out, x)


@remembered
def tanh_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * (1 - y * y)`, the gradient of `y = tanh(x)`.

    >>> ops.tanh_grad([0.5], [4.0]).numpy()
    array([3.])
    """
    return formulas.TANH_GRAD.apply(out, y, dy)


@remembered
def sigmoid(x: Readable, *, out: Array | None = None) -> Array:
    """Return `1 / (1 + exp(-x))`, without overflow.

    >>> ops.sigmoid([0.0, -1000.0]).numpy()
    array([0.5, 0. ])
    """
    return formulas.SIGMOID.apply(out, x)


@remembered
def sigmoid_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * y * (1 - y)`, the gradient of `y = sigmoid(x)`.

    >>> ops.sigmoid_grad([0.5], [4.0]).numpy()
    array([1.])
    """
    return formulas.SIGMOID_GRAD.apply(out, y, dy)


@remembered
def sqrt(x: Readable, *, out: Array | None = None) -> Array:
    """Return the square root.

    >>> ops.sqrt([9.0]).numpy()
    array([3.])
    """
    return formulas.SQRT.apply(out, x)


@remembered
def sqrt_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy / (2 * y)`, the gradient of `y = sqrt(x)`.

    >>> ops.sqrt_grad([3.0], [12.0]).numpy()
    array([2.])
    """
    return formulas.SQRT_GRAD.apply(out, y, dy)


@remembered
def exp(x: Readable, *, out: Array | None = None) -> Array:
    """Return e to the power `x`.

    >>> ops.exp([0.0]).numpy()
    array([1.])
    """
    return formulas.EXP.apply(out, x)


@remembered
def exp_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * y`, the gradient of `y = exp(x)`.

    >>> ops.exp_grad([2.0], [4.0]).numpy()
    array([8.])
    """
    return formulas.EXP_GRAD.apply(out, y, dy)


def _slope(formula: Formula, alpha: float, *, invertible: bool = False) -> float:
    slope: float = dtypes.scalar(alpha, dtypes.FLOAT64, f"{formula.name}: alpha").item()
    if invertible and slope < 0:
        raise ValueError(
            f"{formula.name}: alpha is {alpha}; with a negative one, the output does not tell "
            "which side of 0 the input was on"
        )
    return slope


def checked_bounds(
    op: Op,
    shape: tuple[int, ...],
    dtype: DType,
    low: Readable,
    high: Readable,
    absent: float | None = None,
) -> list[Any]:
    """Return a clip's two bounds. One that is not given is `absent`, or the dtype's extreme."""
    require_dtype(op, dtype, "the input")
    if low is None and high is None:
        raise ValueError(f"{op.name}: give min, max or both")
    extremes = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    limits: list[Any] = []
    for name, given, extreme in zip(("min", "max"), (low, high), extremes, strict=True):
        bound = given if given is not None else extreme if absent is None else absent
        if isinstance(bound, Array | Traced):
            dtypes.require_same_kind(bound.dtype, dtype, f"{op.name}: {name}")
            limits.append(bound)
        else:
            limits.append(operands.source_like(bound, dtype, f"{op.name}: {name}"))
        layout.require_broadcast(limits[-1].shape, shape, f"{op.name}: {name}")
    return limits
