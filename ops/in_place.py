"""Ops that change their first argument and allocate nothing."""

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import Ufunc
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import fusing_op
from gpuhal.dispatch.operands import Readable
from gpuhal.expressions.rows import Row
from gpuhal.ops.activations import RELU, checked_bounds, relu_on_host
from gpuhal.ops.elementwise.choosing import CLIPPED, clip_on_host
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import BOOL, HostArray


def _add_on_host(x: HostArray, other: HostArray, alpha: HostArray, scaled: HostArray) -> object:
    return x + (alpha * other if scaled else other)


# Multiplying by a complex 1 is not harmless: it turns an infinity into NaN.
_ADDED = "hal_add(T, x, scaled ? hal_mul(T, alpha, other) : other)"
_ADD = Ufunc(Row("add_", "T x, T other, W alpha, b8 scaled", _ADDED, _add_on_host))
_RELU = Ufunc(Row("relu_", "T x", {"iuf": RELU}, relu_on_host))
_CLAMP = Ufunc(Row("clamp_", "T x, T min, T max", {"iuf": CLIPPED}, clip_on_host))


@fusing_op(scalars=("other",), defers=False)
def add_(x: Array, other: Readable, alpha: complex = 1) -> Array:
    """Add `alpha * other` to `x`, and return `x`. `other` broadcasts, and casts `same_kind`.

    Integers wrap, and bools are ORed. If `other` overlaps `x`, it is read before `x` changes.

    >>> ops.add_(gh.asarray([1, 2]), [10, 20], alpha=2).numpy()
    array([21, 42])
    """
    target = operands.writable(x, "add_: x")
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
    checked = other if isinstance(other, Array) else addend
    return _ADD.into(x, x, checked, factor.item(), bool(alpha != 1))


@fusing_op(defers=False)
def relu_(x: Array) -> Array:
    """Replace `x` by `max(x, 0)`, and return it.

    >>> ops.relu_(gh.asarray([-1, 2])).numpy()
    array([0, 2])
    """
    operands.writable(x, "relu_: x")
    _RELU(x, out=x)
    return x


@fusing_op(scalars=("min", "max"), defers=False)
def clamp_(x: Array, min: Readable = None, max: Readable = None) -> Array:
    """Raise `x` to `min`, then lower it to `max`, and return it. NaN stays NaN.

    At least one bound must be given. Each is a scalar, or an array that broadcasts to `x`.

    >>> ops.clamp_(gh.asarray([1, 5, 9]), max=6).numpy()
    array([1, 5, 6])
    """
    target = operands.writable(x, "clamp_: x")
    operands.context_for("clamp_", x, min, max)
    limits = checked_bounds("clamp_", "iuf", target.shape, target.dtype, min, max)
    return _CLAMP.into(x, x, *limits)
