"""`where` and `clip`."""

from pathlib import Path

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.formula import Formula, Kind, Loop, described, operation, promote
from gpuhal.arrays.operands import Readable
from gpuhal.dispatch.registry import require_dtype
from gpuhal.ops.elementwise import formulas
from gpuhal.runtime.dtypes import BOOL, HostArray

_SELECT_H = ((Path(__file__).with_name("select.h"),),)
CLIPPED = "hal_min(T, hal_max(T, x, low), high)"


def choice(_: Kind, first: Kind, second: Kind) -> Loop:
    """The rule of `where`, for the parameters `cond, x, y`."""
    dtype = promote(first, second)
    code = "out = CHOOSE(T)(cond, x, y);"
    return Loop((BOOL, dtype, dtype), dtype, code, np.where, _SELECT_H, raw=True)


def clip_on_host(x: HostArray, low: HostArray, high: HostArray) -> object:
    """`CLIPPED` in NumPy."""
    return np.minimum(np.maximum(x, low), high)


def clipping(*kinds: Kind) -> Loop:
    """The rule of `clip`, for the parameters `x, low, high`."""
    dtype = promote(*kinds)
    require_dtype(CLIP.op, dtype, "x with its bounds")
    return Loop((dtype,) * 3, dtype, f"out = {CLIPPED};", clip_on_host)


_WHERE = Formula(
    operation("where", "biufc", moves=True), "cond, x, y", choice, shown="condition, x1, x2"
)
CLIP: Formula = Formula(operation("clip", "biuf"), "x, low, high", clipping, shown="x, min, max")


def where(condition: Readable, x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1` where `condition` is nonzero and `x2` elsewhere, broadcast and promoted.

    >>> gh.where([True, False], np.float32([1, 2]), 0).numpy().tolist()
    [1.0, 0.0]
    """
    return _WHERE.call(out, condition, x1, x2)


def clip(
    x: Readable, /, min: Readable = None, max: Readable = None, *, out: Array | None = None
) -> Array:
    """Return `x`, raised to `min` and then lowered to `max`, or NaN if any of the three is.

    They broadcast and promote as in NumPy, where `ops.clip` keeps the shape and dtype of `x`.

    >>> gh.clip(np.float32([1, 5, 9]), 2, 6).numpy().tolist()
    [2.0, 5.0, 6.0]
    """
    if type(min) is int or type(max) is int:
        dtype = described(x, "clip: x").dtype
        if dtype.kind in "iu":  # a bound that no element can reach need not fit the dtype
            limits = np.iinfo(dtype)
            min = limits.min if type(min) is int and min < limits.min else min
            max = limits.max if type(max) is int and max > limits.max else max
    if min is None:
        return formulas.MINIMUM.call(out, x, x if max is None else max)
    if max is None:
        return formulas.MAXIMUM.call(out, x, min)
    return CLIP.call(out, x, min, max)
