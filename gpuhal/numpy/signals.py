"""Convolution, correlation and interpolation of vectors."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.conversion import with_rank
from gpuhal.numpy.signatures import as_numpy
from gpuhal.ops.reductions.sliding import sliding_products
from gpuhal.runtime import dtypes

_MODES = "valid", "same", "full"
_CPU_BLOCK, _GPU_BLOCK = 1 << 18, 1 << 22  # points whose lines are fetched at one time


def _vectors(op: str, a: Array, v: Array) -> tuple[Array, Array]:
    if a.ndim != 1 or v.ndim != 1 or not a.size or not v.size:
        raise ValueError(f"{op}: a and v must be vectors with elements, got {a.shape}, {v.shape}")
    dtype = dtypes.promote(a.dtype, v.dtype)
    return a.astype(dtype, copy=False), v.astype(dtype, copy=False)


def _slide(op: str, x: Array, taps: Array, mode: Any, *, later: bool = False) -> Array:
    """Slide the shorter vector. `later` picks the second of two ways to centre the mode "same"."""
    mode = _MODES[mode] if type(mode) is int and 0 <= mode < len(_MODES) else mode
    operands.choice(mode, _MODES, f"{op}: mode")
    overhang = taps.size - 1
    start, count = {
        "valid": (0, x.size - overhang),
        "same": (-((taps.size - later) // 2), x.size),
        "full": (-overhang, x.size + overhang),
    }[mode]
    return sliding_products(x, taps, start, count)


@as_numpy
def convolve(a: Any, v: Any, mode: Any = "full") -> Array:
    """The sums are direct, as NumPy's are, so the time follows the product of the lengths.

    >>> gh.numpy.convolve([1, 2, 3], [1, 10]).tolist()
    [1, 12, 23, 30]
    """
    pair = (with_rank(x, 1) for x in all_on_common_device("convolve", a, v))
    long, short = sorted(_vectors("convolve", *pair), key=len, reverse=True)
    return _slide("convolve", long, short[::-1], mode)


@as_numpy
def correlate(a: Any, v: Any, mode: Any = "valid") -> Array:
    x, y = _vectors("correlate", *all_on_common_device("correlate", a, v))
    y = gh.conj(y) if y.dtype.kind == "c" else y
    if x.size >= y.size:
        return _slide("correlate", x, y, mode)
    return _slide("correlate", y[::-1], x[::-1], mode, later=True)


def _interpolate(
    out: Array, points: Array, knots: Array, values: Array, left: Array, right: Array
) -> None:
    """Interpolate real values, with NumPy's answers where they or the slopes are not finite."""
    if knots.size == 1:
        out[...] = gh.where(points < knots, left, gh.where(points > knots, right, values))
        return
    slopes = gh.diff(values) / gh.diff(knots)
    lines = gh.stack([knots[:-1], values[:-1], knots[1:], values[1:], slopes], axis=1)
    step = _CPU_BLOCK if out.device.capabilities.cpu_shape else _GPU_BLOCK
    for start in range(0, out.size, step):
        x = points[start : start + step]
        own = gh.ops.gather(lines, gh.searchsorted(knots[1:-1], x, side="right"))
        x0, y0, x1, y1, slope = gh.unstack(own, axis=-1)
        found = slope * (x - x0) + y0
        found = gh.where(gh.isnan(found), slope * (x - x1) + y1, found)
        found = gh.where(gh.isnan(found) & (y0 == y1) & ~gh.isnan(x), y0, found)
        found = gh.where(x == x1, y1, gh.where(x == x0, y0, found))
        found = gh.where(x > knots[-1], right, found)
        gh.where(x < knots[0], left, found, out=out[start : start + step])


@as_numpy
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Array:
    """As in NumPy, the result is in double precision, and `xp` is assumed to increase.

    >>> gh.numpy.interp([0.5, 3], [0, 1], [10, 20]).tolist()
    [15.0, 20.0]
    """
    points, knots, values = all_on_common_device("interp", x, xp, fp)
    if knots.ndim != 1 or knots.shape != values.shape or (points.size and not knots.size):
        shapes = f"{knots.shape} and {values.shape}"
        raise ValueError(f"interp: xp and fp must be vectors of one length above 0, got {shapes}")
    if "c" in (points.dtype.kind, knots.dtype.kind):
        raise TypeError(f"interp: x and xp must be real, got {points.dtype} and {knots.dtype}")
    dtype = dtypes.promote(values.dtype, dtypes.FLOAT64)
    if not points.size:
        return gh.empty(points.shape, dtype, points.device)
    points, knots = (each.astype(np.float64, copy=False) for each in (points, knots))
    values = values.astype(dtype, copy=False)
    if period is not None:
        if not (period := abs(float(period))):
            raise ValueError("interp: period must not be 0")
        points, knots, left, right = points % period, knots % period, None, None
        order = gh.argsort(knots)
        knots, values = knots[order], values[order]
        knots = gh.concat([knots[-1:] - period, knots, knots[:1] + period])
        values = gh.concat([values[-1:], values, values[:1]])
    ends = [
        values[place] if given is None else on_common_device("interp", given, values).astype(dtype)
        for given, place in ((left, 0), (right, -1))
    ]
    found, flat = gh.empty(points.size, dtype, points.device), points.reshape(-1)
    _interpolate(found.real, flat, knots, values.real, *(end.real for end in ends))
    if dtype.kind == "c":
        _interpolate(found.imag, flat, knots, values.imag, *(end.imag for end in ends))
    return found.reshape(points.shape)
