"""Checks of arguments that several of the ops for networks share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuhal.arrays import casting
from gpuhal.dispatch import operands
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, require_dtype
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import Shape, View

PerAxis = int | Sequence[int]


def floats(op: Implementation, given: Readable, context: Context, name: str = "x") -> View:
    """Return the operand whose dtype the op computes in."""
    view = operands.view(given, context, f"{op.name}: {name}")
    require_dtype(op, view.dtype, name)
    return view


def shaped(given: Readable, context: Context, shape: Shape, dtype: DType, what: str) -> View:
    """Return an operand that must have some shape, cast to a dtype."""
    source = operands.source_like(given, dtype, what)
    if source.shape != shape:
        raise ValueError(f"{what} must have shape {shape}, got {source.shape}")
    return casting.on_device(source, context, dtype)


def feature_axis(op: str, shape: Shape, feature_index: int) -> int:
    """Return the axis of the channels in a batch of images, which is the second or the last."""
    if not 3 <= len(shape) <= 5:
        raise ValueError(
            f"{op}: x needs a batch, channels and one to three spatial axes, got shape {shape}"
        )
    feature = layout.checked_axis(feature_index, len(shape), f"{op}: feature_index")
    if feature not in (1, len(shape) - 1):
        raise ValueError(f"{op}: feature_index must be 1 or the last axis, got {feature_index}")
    return feature


def per_axis(given: Any, count: int, what: str) -> list[Any]:
    """Return an option that is given once for all axes, or for each of them."""
    if not np.iterable(given):
        return [given] * count
    if len(entries := layout.listed(given, what)) != count:
        raise ValueError(f"{what} must be an int or a sequence of {count}, got {given!r}")
    return entries


def at_least(least: int, given: Any, what: str) -> int:
    """Return a size that 32 bits hold."""
    if not least <= (value := layout.integer(given, what)) < 2**31:
        raise ValueError(f"{what} must be from {least} to 2^31 - 1, got {value}")
    return value


def checked_epsilon(op: Implementation, epsilon: float, x: View) -> float:
    """Return what a norm adds to the variance."""
    value = float(dtypes.scalar(epsilon, dtypes.wide(x.dtype), f"{op.name}: epsilon").item())
    if not value >= 0:
        raise ValueError(f"{op.name}: epsilon must not be negative, got {epsilon}")
    return value
