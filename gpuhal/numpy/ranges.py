"""NumPy's evenly spaced values, and the windows that are computed from them."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device
from gpuhal.dispatch.registry import FUNCTIONS
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import dtypes, layout


@as_numpy
def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Array:
    if start is None and stop is None:
        raise TypeError("arange: stop is missing")
    return gh.arange(0 if start is None else start, stop, 1 if step is None else step, dtype)


def _inexact(op: str, *values: Any) -> list[Array]:
    """Return the values in the float or complex dtype that they promote to."""
    arrays = all_on_common_device(op, *values)
    weak = [
        x if type(x) in dtypes.PYTHON_SCALARS else y for x, y in zip(values, arrays, strict=True)
    ]
    dtype = gh.result_type(*weak, 1.0)
    return [x.astype(dtype, copy=False) for x in arrays]


def _finished(values: Array, dtype: Any, axis: int) -> Array:
    values = gh.moveaxis(values, 0, axis) if axis else values
    return values if dtype is None else values.astype(dtype, copy=False)


@as_numpy
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    count = layout.integer(num, "linspace: num")
    if count < 0:
        raise ValueError(f"linspace: num must not be negative, got {count}")
    gaps = count - bool(endpoint)
    if not retstep and {type(start), type(stop)} <= {int, float, np.float64}:
        return _finished(
            gh.linspace(start, stop, count, dtype=dtype, endpoint=endpoint), None, axis
        )
    first, last = _inexact("linspace", start, stop)
    span = last - first
    step = span / max(gaps, 1)
    places = gh.arange(count, device=span.device).astype(span.dtype)
    places = places.reshape(count, *[1] * span.ndim)
    # If any step is zero, as after an underflow, NumPy divides the places and not the span.
    values = gh.where(gh.all(step), places * step, places / max(gaps, 1) * span) + first
    if endpoint and count > 1:
        values[-1] = last
    if dtype is not None and dtypes.parsed(dtype).kind in "iu":
        values = gh.floor(values)
    values = _finished(values, dtype, axis)
    return (values, step if gaps > 0 else np.nan) if retstep else values


@as_numpy
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Array:
    if np.ndim(base):
        start, stop, base = gh.broadcast_arrays(start, stop, base)
    return _finished(gh.pow(base, linspace(start, stop, num, endpoint)), dtype, axis)


@as_numpy
def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Array:
    """It waits for the device, to check that neither end is zero."""
    ends = all_on_common_device("geomspace", start, stop)
    exact = gh.result_type(*ends, float if dtype is None else dtype, 1.0)
    first, last = (x.astype(exact) for x in ends)
    if ((first == 0) | (last == 0)).any():
        raise ValueError("geomspace: a geometric sequence cannot include zero")
    sign = gh.sign(first)
    values = logspace(gh.log10(first / sign), gh.log10(last / sign), num, endpoint) * sign
    values[:1] = first
    if endpoint and num > 1:
        values[-1] = last
    return _finished(values, dtype, axis)


def _across_window(points: float) -> Array:
    """Return the places of a window's points, from -1 to 1. A lone point is at the centre."""
    if points <= 1:
        return gh.zeros(int(points == 1))
    return gh.arange(1 - points, points, 2, float) / float(points - 1)


@as_numpy
def bartlett(M: int) -> Array:  # noqa: N803
    return 1 - abs(_across_window(M))


@as_numpy
def blackman(M: int) -> Array:  # noqa: N803
    angle = np.pi * _across_window(M)
    return 0.42 + 0.5 * gh.cos(angle) + 0.08 * gh.cos(2 * angle) if M != 1 else gh.ones(1)


@as_numpy
def hamming(M: int) -> Array:  # noqa: N803
    return 0.54 + 0.46 * gh.cos(np.pi * _across_window(M))


@as_numpy
def hanning(M: int) -> Array:  # noqa: N803
    return 0.5 + 0.5 * gh.cos(np.pi * _across_window(M))


@as_numpy
def kaiser(M: int, beta: float) -> Array:  # noqa: N803
    found: Array = FUNCTIONS["numpy.i0"](beta * gh.sqrt(1 - _across_window(M) ** 2))
    return found / np.i0(float(beta))
