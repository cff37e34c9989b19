"""Activations, and their gradients from the forward *output*.

So the input can be overwritten (`out=x`), and no exponential is computed twice. All of them pass a
NaN on, and float16 computes in float32.
"""

from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import Ufunc, row
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import fusing_op
from gpuhal.dispatch.operands import Readable, Traced, described, kind_of
from gpuhal.dispatch.registry import ufunc_of
from gpuhal.expressions.rows import Row
from gpuhal.ops.elementwise.choosing import CLIP
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType, HostArray

RELU = "hal_max(T, x, 0)"


def relu_on_host(x: HostArray) -> object:
    """`RELU` in NumPy."""
    return np.maximum(x, 0)


def _sigmoid_on_host(x: HostArray) -> object:
    e = np.exp(-np.abs(x))
    return np.where(x < 0, e, 1) / (1 + e)


# The rows of the ops that have options to check first.
# fmt: off
_LEAKY_RELU = Ufunc(Row(
    "leaky_relu", "T x, W alpha", {"f": "x > 0 ? x : alpha * x"},
    lambda x, alpha: np.where(x > 0, x, alpha * x)))
_LEAKY_RELU_GRAD = Ufunc(Row(
    "leaky_relu_grad", "T y, T dy, W alpha", {"f": "y > 0 ? dy : alpha * dy"},
    lambda y, dy, alpha: np.where(y > 0, dy, alpha * dy)))
_ELU = Ufunc(Row(
    "elu", "T x, W alpha", {"f": "const W below = alpha * hal_expm1(T, x); x > 0 ? x : below"},
    lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x))))
_ELU_GRAD = Ufunc(Row(
    "elu_grad", "T y, T dy, W alpha", {"f": "y > 0 ? dy : dy * (y + alpha)"},
    lambda y, dy, alpha: np.where(y > 0, dy, dy * (y + alpha))))
# A bound that is absent is NaN here, so that even an infinite y is inside it.
_CLIP_GRAD = Ufunc(Row(
    "clip_grad", "T y, T dy, T low, T high", {"f": "y <= low || y >= high || y != y ? 0 : dy"},
    lambda y, dy, low, high: np.where((y <= low) | (y >= high) | (y != y), 0, dy)))
# fmt: on


@row("T x", {"iuf": RELU}, relu_on_host)
def relu(x: Readable, *, out: Array | None = None) -> Array:
    """Return `max(x, 0)`.

    >>> ops.relu([-1.0, 2.0]).numpy()
    array([0., 2.])
    """


@row("T y, T dy", {"iuf": "y > 0 ? dy : 0"}, lambda y, dy: np.where(y > 0, dy, 0))
def relu_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy` where `y = relu(x)` is positive, and 0 elsewhere.

    >>> ops.relu_grad([0.0, 2.0], [5.0, 5.0]).numpy()
    array([0., 5.])
    """


@row("T x", {"iuf": "hal_min(T, hal_max(T, x, 0), 6)"}, lambda x: np.clip(x, 0, 6))
def relu6(x: Readable, *, out: Array | None = None) -> Array:
    """Return `min(max(x, 0), 6)`.

    >>> ops.relu6([-1.0, 2.0, 7.0]).numpy()
    array([0., 2., 6.])
    """


@row(
    "T y, T dy",
    {"iuf": "y > 0 && y < 6 ? dy : 0"},
    lambda y, dy: np.where((y > 0) & (y < 6), dy, 0),
)
def relu6_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy` where `y = relu6(x)` is strictly between 0 and 6, and 0 elsewhere.

    >>> ops.relu6_grad([0.0, 2.0, 6.0], 5.0).numpy()
    array([0., 5., 0.])
    """


@fusing_op()
def leaky_relu(x: Readable, *, alpha: float = 0.01, out: Array | None = None) -> Array:
    """Return `x` where it is positive, and `alpha * x` elsewhere.

    >>> ops.leaky_relu([-4.0, 2.0], alpha=0.25).numpy()
    array([-1.,  2.])
    """
    return _LEAKY_RELU(x, _slope(_LEAKY_RELU, alpha), out=out)


@fusing_op()
def leaky_relu_grad(
    y: Readable, dy: Readable, *, alpha: float = 0.01, out: Array | None = None
) -> Array:
    """Return the gradient of `y = leaky_relu(x)`. A negative `alpha` hides the sign of `x`.

    >>> ops.leaky_relu_grad([-1.0, 2.0], 8.0, alpha=0.25).numpy()
    array([2., 8.])
    """
    slope = _slope(_LEAKY_RELU_GRAD, alpha, invertible=True)
    return _LEAKY_RELU_GRAD(y, dy, slope, out=out)


@fusing_op()
def elu(x: Readable, *, alpha: float = 1.0, out: Array | None = None) -> Array:
    """Return `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.

    >>> ops.elu([-np.inf, 2.0]).numpy()
    array([-1.,  2.])
    """
    return _ELU(x, _slope(_ELU, alpha), out=out)


@fusing_op()
def elu_grad(y: Readable, dy: Readable, *, alpha: float = 1.0, out: Array | None = None) -> Array:
    """Return the gradient of `y = elu(x)`. A negative `alpha` hides the sign of `x`.

    >>> ops.elu_grad([-0.5, 2.0], 8.0).numpy()
    array([4., 8.])
    """
    return _ELU_GRAD(y, dy, _slope(_ELU_GRAD, alpha, invertible=True), out=out)


@fusing_op(scalars=("min", "max"))
def clip(
    x: Readable, min: Readable = None, max: Readable = None, *, out: Array | None = None
) -> Array:
    """Return `x`, raised to `min` and then lowered to `max`. At least one must be given.

    The bounds are scalars or arrays that broadcast to `x`, and the result has the dtype of `x`.

    >>> ops.clip([1, 5, 9], min=2, max=6).numpy()
    array([2, 5, 6])
    """
    x = described(x, "clip: x")
    limits = checked_bounds("clip", "iuf", x.shape, x.dtype, min, max)
    return CLIP(x, *limits, out=out, dtype=x.dtype)


@fusing_op(scalars=("min", "max"))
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
    output, gradient = described(y, "clip_grad: y"), described(dy, "clip_grad: dy")
    shape = layout.broadcast_shape("clip_grad", y=output.shape, dy=gradient.shape)
    # The bounds are rounded as the forward op rounded them, or y would never equal one.
    own = output.dtype
    if type(y) in PYTHON_SCALARS:
        own = dtypes.promote(kind_of(y), kind_of(dy if type(dy) in PYTHON_SCALARS else gradient))
    limits = checked_bounds("clip_grad", "f", shape, own, min, max, absent=np.nan)
    rounded = [limit.astype(own, copy=False) for limit in limits]
    return _CLIP_GRAD(y, dy, *rounded, out=out)


@fusing_op()
def tanh(x: Readable, *, out: Array | None = None) -> Array:
    """Return the hyperbolic tangent.

    >>> ops.tanh([0.0, np.inf]).numpy()
    array([0., 1.])
    """
    return _of_floats("tanh", x, out)


@row("T y, T dy", {"f": "dy * (1 - y * y)"}, lambda y, dy: dy * (1 - y * y))
def tanh_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * (1 - y * y)`, the gradient of `y = tanh(x)`.

    >>> ops.tanh_grad([0.5], [4.0]).numpy()
    array([3.])
    """


@row(
    "T x",
    {"f": "const W e = hal_exp(T, -hal_abs(T, x)); hal_tame_div(T, x < 0 ? e : 1, 1 + e)"},
    _sigmoid_on_host,
)
def sigmoid(x: Readable, *, out: Array | None = None) -> Array:
    """Return `1 / (1 + exp(-x))`, without overflow.

    >>> ops.sigmoid([0.0, -1000.0]).numpy()
    array([0.5, 0. ])
    """


@row("T y, T dy", {"f": "dy * y * (1 - y)"}, lambda y, dy: dy * y * (1 - y))
def sigmoid_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * y * (1 - y)`, the gradient of `y = sigmoid(x)`.

    >>> ops.sigmoid_grad([0.5], [4.0]).numpy()
    array([1.])
    """


@fusing_op()
def sqrt(x: Readable, *, out: Array | None = None) -> Array:
    """Return the square root.

    >>> ops.sqrt([9.0]).numpy()
    array([3.])
    """
    return _of_floats("sqrt", x, out)


@row("T y, T dy", {"f": "dy / (2 * y)"}, lambda y, dy: dy / (2 * y))
def sqrt_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy / (2 * y)`, the gradient of `y = sqrt(x)`.

    >>> ops.sqrt_grad([3.0], [12.0]).numpy()
    array([2.])
    """


@fusing_op()
def exp(x: Readable, *, out: Array | None = None) -> Array:
    """Return e to the power `x`.

    >>> ops.exp([0.0]).numpy()
    array([1.])
    """
    return _of_floats("exp", x, out)


@row("T y, T dy", {"f": "dy * y"}, lambda y, dy: dy * y)
def exp_grad(y: Readable, dy: Readable, *, out: Array | None = None) -> Array:
    """Return `dy * y`, the gradient of `y = exp(x)`.

    >>> ops.exp_grad([2.0], [4.0]).numpy()
    array([8.])
    """


def _of_floats(name: str, x: Readable, out: Array | None) -> Array:
    """Call the namespace's function of this name, for real floats only."""
    kind = kind_of(x if type(x) in PYTHON_SCALARS else described(x, f"{name}: x"))
    dtypes.require_among(dtypes.of_kinds("f"), dtypes.promote(kind), f"{name}: x")
    found: Array = ufunc_of(name)(x, out=out)
    return found


def _slope(ufunc: Ufunc, alpha: float, *, invertible: bool = False) -> float:
    slope: float = dtypes.scalar(alpha, dtypes.FLOAT64, f"{ufunc.name}: alpha").item()
    if invertible and slope < 0:
        raise ValueError(
            f"{ufunc.name}: alpha is {alpha}; with a negative one, the output does not tell "
            "which side of 0 the input was on"
        )
    return slope


def checked_bounds(
    name: str,
    kinds: str,
    shape: tuple[int, ...],
    dtype: DType,
    low: Readable,
    high: Readable,
    absent: float | None = None,
) -> list[Any]:
    """Return the bounds of a clip for dtypes of some `kinds`.

    One that is not given is `absent`, or else the dtype's extreme.
    """
    dtypes.require_among(dtypes.of_kinds(kinds), dtype, f"{name}: the input")
    if low is None and high is None:
        raise ValueError(f"{name}: give min, max or both")
    extremes = (
        (-np.inf, np.inf) if dtypes.is_float(dtype) else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    limits: list[Any] = []
    for side, given, extreme in zip(("min", "max"), (low, high), extremes, strict=True):
        bound = given if given is not None else extreme if absent is None else absent
        if isinstance(bound, Array | Traced):
            dtypes.require_same_kind(bound.dtype, dtype, f"{name}: {side}")
            limits.append(bound)
        else:
            limits.append(operands.source_like(bound, dtype, f"{name}: {side}"))
        layout.require_broadcast(limits[-1].shape, shape, f"{name}: {side}")
    return limits
