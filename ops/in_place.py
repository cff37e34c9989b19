"""Ops that change their first argument and allocate nothing."""

import numpy as np

from gpuhal.arrays import layout, operands, pointwise
from gpuhal.arrays.array import Array
from gpuhal.arrays.dispatch import remembered
from gpuhal.arrays.operands import Readable
from gpuhal.arrays.pointwise import define
from gpuhal.ops.activations import checked_bounds
from gpuhal.ops.elementwise.choosing import CLIPPED, clip_on_host
from gpuhal.registry import require_dtype
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import BOOL, HostArray
from gpuhal.runtime.view import writable_view


def _add_on_host(x: HostArray, other: HostArray, alpha: HostArray, scaled: HostArray) -> object:
    return x + (alpha * other if scaled else other)


# Multiplying by a complex 1 is not harmless: it turns an infinity into NaN.
_ADD = define(
    "add_",
    "T x",
    "T other, W alpha, b8 scaled",
    "x = hal_add(T, x, scaled ? hal_mul(T, alpha, other) : other);",
    _add_on_host,
    "biufc",
    in_place=True,
)
_RELU = define("relu_", "T y", "T x", "y = hal_max(T, x, 0);", lambda x: np.maximum(x, 0), "iuf")
_CLAMP = define("clamp_", "T y", "T x, T low, T high", f"y = {CLIPPED};", clip_on_host, "iuf")


@remembered
def add_(x: Array, other: Readable, alpha: complex = 1) -> Array:
    """Add `alpha * other` to `x`, and return `x`. `other` broadcasts, and casts `same_kind`.

    Integers wrap, and bools are ORed. If `other` overlaps `x`, it is read before `x` changes.

    >>> ops.add_(gh.asarray([1, 2]), [10, 20], alpha=2).numpy()
    array([21, 42])
    """
    target = writable_view(x, "add_: x")
    operands.context_for("add_", x, other)
    addend = operands.source_like(other, target.dtype, "add_: other")
    layout.require_broadcast(addend.shape, target.shape, "add_: other")
    dtype = target.dtype
    if addend.dtype is not dtype:
        dtype = dtypes.supported(np.promote_types(dtype, addend.dtype), "add_")
    if dtype is BOOL and isinstance(alpha, int) and alpha in (0, 1):
        alpha = bool(alpha)
    elif dtype.kind == "u" and isinstance(alpha, int) and -(2 ** (8 * dtype.itemsize)) < alpha < 0:
        alpha += 2 ** (8 * dtype.itemsize)  # the usual way to subtract, and the same modulo 2^n
    factor = dtypes.scalar(alpha, dtypes.wide(dtype), "add_: alpha")
    pointwise.run(_ADD, target, (addend,), factor, np.True_ if alpha != 1 else np.False_)
    return x


@remembered
def relu_(x: Array) -> Array:
    """Replace `x` by `max(x, 0)`, and return it.

    >>> ops.relu_(gh.asarray([-1, 2])).numpy()
    array([0, 2])
    """
    target = writable_view(x, "relu_: x")
    require_dtype(_RELU, target.dtype, "x")
    pointwise.run(_RELU, target, (target,))
    return x


@remembered
def clamp_(x: Array, min: Readable = None, max: Readable = None) -> Array:
    """Raise `x` to `min`, then lower it to `max`, and return it. NaN stays NaN.

    At least one bound must be given. Each is a scalar, or an array that broadcasts to `x`.

    >>> ops.clamp_(gh.asarray([1, 5, 9]), max=6).numpy()
    array([1, 5, 6])
    """
    target = writable_view(x, "clamp_: x")
    operands.context_for("clamp_", x, min, max)
    limits = checked_bounds(_CLAMP, target.shape, target.dtype, min, max)
    sources = [operands.source(limit, "clamp_") for limit in limits]
    pointwise.run(_CLAMP, target, (target, *sources))
    return x
