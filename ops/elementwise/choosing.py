"""`where` and `clip`."""

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.arrays.ufunc import Ufunc, row
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.operands import Readable, described
from gpuhal.ops.elementwise import headers
from gpuhal.ops.elementwise.arithmetic import maximum, minimum
from gpuhal.runtime.dtypes import HostArray

CLIPPED = "hal_min(T, hal_max(T, x, min), max)"


def clip_on_host(x: HostArray, low: HostArray, high: HostArray) -> object:
    """`CLIPPED` in NumPy."""
    return np.minimum(np.maximum(x, low), high)


@row("T x, T min, T max", {"biuf": CLIPPED}, clip_on_host)
def _clip(x: Readable, min: Readable, max: Readable, /, *, out: Array | None = None) -> Array:
    """`clip`, with both bounds."""


CLIP: Ufunc = _clip.ufunc  # type: ignore[attr-defined]


@row(
    "b8 condition, T x1, T x2",
    "CHOOSE(T)(condition, x1, x2)",
    np.where,
    headers=headers.SELECT,
    raw=True,
)
def where(condition: Readable, x1: Readable, x2: Readable, /, *, out: Array | None = None) -> Array:
    """Return `x1` where `condition` is nonzero and `x2` elsewhere, broadcast and promoted.

    >>> gh.where([True, False], np.float32([1, 2]), 0).numpy().tolist()
    [1.0, 0.0]
    """


@unscheduled_op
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
        return minimum(x, x if max is None else max, out=out)
    if max is None:
        return maximum(x, min, out=out)
    return _clip(x, min, max, out=out)
