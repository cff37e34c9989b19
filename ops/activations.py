"""Activations, and their gradients from the forward *output*.

So the input can be overwritten (`out=x`), and no exponential is computed twice. All of them pass a
NaN on, and float16 computes in float32.
"""

from collections.abc import Callable

import numpy as np

from gpuhal.arrays import layout, operands, pointwise
from gpuhal.arrays.array import Array, result
from gpuhal.arrays.dispatch import remembered
from gpuhal.arrays.operands import Readable
from gpuhal.arrays.pointwise import define
from gpuhal.registry import Op, require_dtype
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import DType, HostArray


def _forward(
    name: str, code: str, host: Callable[..., object], extra: str = "", kinds: str = "f"
) -> Op:
    return define(name, "T y", f"T x{extra}", code, host, kinds)


def _backward(
    name: str, formula: str, host: Callable[..., object], extra: str = "", kinds: str = "f"
) -> Op:
    return define(f"{name}_grad", "T dx", f"T y, T dy{extra}", f"dx = {formula};", host, kinds)


def _sigmoid_on_host(x: HostArray) -> object:
    e = np.exp(-np.abs(x))
    return np.where(x < 0, e, 1) / (1 + e)


def clip_on_host(x: HostArray, low: HostArray, high: HostArray) -> object:
    """`hal_min(hal_max(x, low), high)`."""
    return np.minimum(np.maximum(x, low), high)


RELU_CODE = "y = hal_max(T, x, 0);"
CLIP_CODE = "y = hal_min(T, hal_max(T, x, low), high);"
_ALPHA, _BOUNDS = ", W alpha", ", T low, T high"

# fmt: off
_RELU = _forward("relu", RELU_CODE, lambda x: np.maximum(x, 0), kinds="iuf")
_RELU_GRAD = _backward("relu", "y > 0 ? dy : 0", lambda y, dy: np.where(y > 0, dy, 0), kinds="iuf")
_RELU6 = _forward(
    "relu6", "y = hal_min(T, hal_max(T, x, 0), 6);", lambda x: np.clip(x, 0, 6), kinds="iuf")
_RELU6_GRAD = _backward(
    "relu6", "y > 0 && y < 6 ? dy : 0", lambda y, dy: np.where((y > 0) & (y < 6), dy, 0),
    kinds="iuf")
_LEAKY_RELU = _forward(
    "leaky_relu", "y = x > 0 ? x : alpha * x;", lambda x, a: np.where(x > 0, x, a * x), _ALPHA)
_LEAKY_RELU_GRAD = _backward(
    "leaky_relu", "y > 0 ? dy : alpha * dy", lambda y, dy, a: np.where(y > 0, dy, a * dy), _ALPHA)
_ELU = _forward(
    "elu", "const W below = alpha * hal_expm1(T, x); y = x > 0 ? x : below;",
    lambda x, a: np.where(x > 0, x, a * np.expm1(x)), _ALPHA)
_ELU_GRAD = _backward(
    "elu", "y > 0 ? dy : dy * (y + alpha)", lambda y, dy, a: np.where(y > 0, dy, dy * (y + a)),
    _ALPHA)
_CLIP = _forward("clip", CLIP_CODE, clip_on_host, _BOUNDS, "iuf")
# A bound that is absent is NaN here, so that even an infinite y is inside it.
_CLIP_GRAD = _backward(
    "clip", "y <= low || y >= high || y != y ? 0 : dy",
    lambda y, dy, low, high: np.where((y <= low) | (y >= high) | (y != y), 0, dy), _BOUNDS)
_TANH = _forward("tanh", "y = hal_tanh(T, x);", np.tanh)
_TANH_GRAD = _backward("tanh", "dy * (1 - y * y)", lambda y, dy: dy * (1 - y * y))
_SIGMOID = _forward(
    "sigmoid", "const W e = hal_exp(T, -hal_abs(T, x)); y = (x < 0 ? e : 1) / (1 + e);",
    _sigmoid_on_host)
_SIGMOID_GRAD = _backward("sigmoid", "dy * y * (1 - y)", lambda y, dy: dy * y * (1 - y))
_SQRT = _forward("sqrt", "y = hal_sqrt(T, x);", np.sqrt)
_SQRT_GRAD = _backward("sqrt", "dy / (2 * y)", lambda y, dy: dy / (2 * y))
_EXP = _forward("exp", "y = hal_exp(T, x);", np.exp)
_EXP_GRAD = _backward("exp", "dy * y", lambda y, dy: dy * y)
# fmt: on


@remembered
def relu(x: Readable, *, out: Array | None = None) -> Array:
    """Return `max(x, 0)`.

    >>> ops.relu([-1.0, 2.0]).numpy()
    array([0., 2.])
    """
    return pointwise.apply(_RELU, out, x=x)


@remembered
def relu_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy` where `y = relu(x)` is positive, and 0 elsewhere.

    >>> ops.relu_grad([0.0, 2.0], [5.0, 5.0]).numpy()
    array([0., 5.])
    """
    return pointwise.apply(_RELU_GRAD, out, y=y, dy=dy)


@remembered
def relu6(x: Readable, *, out: Array | None = None) -> Array:
    """Return `min(max(x, 0), 6)`.

    >>> ops.relu6([-1.0, 2.0, 7.0]).numpy()
    array([0., 2., 6.])
    """
    return pointwise.apply(_RELU6, out, x=x)


@remembered
def relu6_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy` where `y = relu6(x)` is strictly between 0 and 6, and 0 elsewhere.

    >>> ops.relu6_grad([0.0, 2.0, 6.0], 5.0).numpy()
    array([0., 5., 0.])
    """
    return pointwise.apply(_RELU6_GRAD, out, y=y, dy=dy)


@remembered
def leaky_relu(x: Readable, *, alpha: float = 0.01, out: Array | None = None) -> Array:
    """Return `x` where it is positive, and `alpha * x` elsewhere.

    >>> ops.leaky_relu([-4.0, 2.0], alpha=0.25).numpy()
    array([-1.,  2.])
    """
    return pointwise.apply(_LEAKY_RELU, out, _slope(_LEAKY_RELU, alpha), x=x)


@remembered
def leaky_relu_grad(
    y: Readable, dy: Readable, *, alpha: float = 0.01, out: Array | None = None
) -> Array:
    """Return the gradient of `y = leaky_relu(x)`. A negative `alpha` hides the sign of `x`.

    >>> ops.leaky_relu_grad([-1.0, 2.0], 8.0, alpha=0.25).numpy()
    array([2., 8.])
    """
    slope = _slope(_LEAKY_RELU_GRAD, alpha, invertible=True)
    return pointwise.apply(_LEAKY_RELU_GRAD, out, slope, y=y, dy=dy)


@remembered
def elu(x: Readable, *, alpha: float = 1.0, out: Array | None = None) -> Array:
    """Return `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.

    >>> ops.elu([-np.inf, 2.0]).numpy()
    array([-1.,  2.])
    """
    return pointwise.apply(_ELU, out, _slope(_ELU, alpha), x=x)


@remembered
def elu_grad(y: Readable, dy: Readable, *, alpha: float = 1.0, out: Array | None = None) -> Array:
    """Return the gradient of `y = elu(x)`. A negative `alpha` hides the sign of `x`.

    >>> ops.elu_grad([-0.5, 2.0], 8.0).numpy()
    array([4., 8.])
    """
    return pointwise.apply(_ELU_GRAD, out, _slope(_ELU_GRAD, alpha, invertible=True), y=y, dy=dy)


@remembered
def clip(
    x: Readable, min: Readable = None, max: Readable = None, *, out: Array | None = None
) -> Array:
    """Return `x`, raised to `min` and then lowered to `max`. At least one must be given.

    The bounds are scalars or arrays that broadcast to `x`, and the result has the dtype of `x`.

    >>> ops.clip([1, 5, 9], min=2, max=6).numpy()
    array([2, 5, 6])
    """
    context = operands.context_for("clip", x, min, max, out)
    source = operands.source(x, "clip: x")
    dtype = operands.dtype_of(source)
    limits = checked_bounds(_CLIP, source.shape, dtype, min, max)
    target = operands.output(out, context, source.shape, dtype, "clip")
    pointwise.run(_CLIP, target, [source, *limits])
    return result(out, target)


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
    op = _CLIP_GRAD.name
    context = operands.context_for(op, y, dy, min, max, out)
    dtype, (output, gradient) = operands.promoted(op, y=y, dy=dy)
    shape = layout.broadcast_shape(op, y=output.shape, dy=gradient.shape)
    # The bounds are rounded as the forward op rounded them, or y would never equal one.
    own = operands.dtype_of(output)
    limits = checked_bounds(_CLIP_GRAD, shape, own, min, max, absent=np.nan)
    target = operands.output(out, context, shape, dtype, op)
    rounded = [operands.converted(limit, own) for limit in limits]
    pointwise.run(_CLIP_GRAD, target, [output, gradient, *rounded])
    return result(out, target)


@remembered
def tanh(x: Readable, *, out: Array | None = None) -> Array:
    """Return the hyperbolic tangent.

    >>> ops.tanh([0.0, np.inf]).numpy()
    array([0., 1.])
    """
    return pointwise.apply(_TANH, out, x=x)


@remembered
def tanh_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * (1 - y * y)`, the gradient of `y = tanh(x)`.

    >>> ops.tanh_grad([0.5], [4.0]).numpy()
    array([3.])
    """
    return pointwise.apply(_TANH_GRAD, out, y=y, dy=dy)


@remembered
def sigmoid(x: Readable, *, out: Array | None = None) -> Array:
    """Return `1 / (1 + exp(-x))`, without overflow.

    >>> ops.sigmoid([0.0, -1000.0]).numpy()
    array([0.5, 0. ])
    """
    return pointwise.apply(_SIGMOID, out, x=x)


@remembered
def sigmoid_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * y * (1 - y)`, the gradient of `y = sigmoid(x)`.

    >>> ops.sigmoid_grad([0.5], [4.0]).numpy()
    array([1.])
    """
    return pointwise.apply(_SIGMOID_GRAD, out, y=y, dy=dy)


@remembered
def sqrt(x: Readable, *, out: Array | None = None) -> Array:
    """Return the square root.

    >>> ops.sqrt([9.0]).numpy()
    array([3.])
    """
    return pointwise.apply(_SQRT, out, x=x)


@remembered
def sqrt_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy / (2 * y)`, the gradient of `y = sqrt(x)`.

    >>> ops.sqrt_grad([3.0], [12.0]).numpy()
    array([2.])
    """
    return pointwise.apply(_SQRT_GRAD, out, y=y, dy=dy)


@remembered
def exp(x: Readable, *, out: Array | None = None) -> Array:
    """Return e to the power `x`.

    >>> ops.exp([0.0]).numpy()
    array([1.])
    """
    return pointwise.apply(_EXP, out, x=x)


@remembered
def exp_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * y`, the gradient of `y = exp(x)`.

    >>> ops.exp_grad([2.0], [4.0]).numpy()
    array([8.])
    """
    return pointwise.apply(_EXP_GRAD, out, y=y, dy=dy)


def _slope(op: Op, alpha: float, *, invertible: bool = False) -> dict[str, float]:
    if invertible and dtypes.scalar(alpha, dtypes.FLOAT64, f"{op.name}: alpha").item() < 0:
        raise ValueError(
            f"{op.name}: alpha is {alpha}; with a negative one, the output does not tell which "
            "side of 0 the input was on"
        )
    return {"alpha": alpha}


def checked_bounds(
    op: Op,
    shape: tuple[int, ...],
    dtype: DType,
    low: Readable,
    high: Readable,
    absent: float | None = None,
) -> list[operands.Source]:
    """Return a clip's two bounds. One that is not given is `absent`, or the dtype's extreme."""
    require_dtype(op, dtype, "the input")
    if low is None and high is None:
        raise ValueError(f"{op.name}: give min, max or both")
    extremes = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    limits = []
    for name, given, extreme in zip(("min", "max"), (low, high), extremes, strict=True):
        bound = given if given is not None else extreme if absent is None else absent
        limits.append(operands.source_like(bound, dtype, f"{op.name}: {name}"))
        layout.require_broadcast(limits[-1].shape, shape, f"{op.name}: {name}")
    return limits
