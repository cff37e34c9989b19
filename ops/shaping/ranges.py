"""`arange` and `linspace`, whose results match NumPy's bit for bit."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays import casting, execution
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.registry import FUNCTIONS, Implementation, register
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import dtypes, layout, selection
from gpuhal.runtime.device import context_of
from gpuhal.runtime.dtypes import BOOL, COMPLEX128, FLOAT64, UINT8, DType, HostArray
from gpuhal.runtime.selection import DeviceLike
from gpuhal.runtime.view import View, allocate, checked_shape

_KERNEL = OpKernel(__file__, "ramp.h", "ramp")
_CPU_GRAIN = 32768


def _on_device(y: View, first: Any, step: Any, odd_place: int, odd_value: Any) -> None:
    stride = y.strides[0] // y.dtype.itemsize
    kernel = _KERNEL.variant(y.context, T=y.dtype, W=dtypes.wide(y.dtype), STRIDE=stride)
    first, step, odd_value = (
        int(each) if each.dtype.kind == "u" else each.tobytes() for each in (first, step, odd_value)
    )
    kernel.over(y.size, _CPU_GRAIN, (y,), y.size, first, step, odd_place, odd_value)


def _on_host(y: HostArray, first: Any, step: Any, odd_place: int, odd_value: Any) -> None:
    y[...] = first + np.arange(y.size).astype(step.dtype) * step
    y[odd_place : odd_place + 1] = odd_value


_ARANGE = register(Implementation("arange", _on_device, _on_host))
_LINSPACE = register(Implementation("linspace", _on_device, _on_host, uses_float64=True))


def _fill(op: Implementation, y: View, numbers: HostArray, odd_place: int) -> None:
    """Fill a vector with evenly spaced values, except at `odd_place`, which NumPy sets exactly.

    `numbers` holds the first value, the step and the value for that place, in the computing dtype.
    """
    parts = [(y, numbers)]
    if y.dtype.kind == "c":
        parts = [(layout.real_part(y), numbers.real), (layout.imaginary_part(y), numbers.imag)]
    elif y.dtype.kind in "bi":  # they wrap as unsigned integers do
        unsigned = dtypes.bits_dtype(y.dtype.itemsize)
        parts = [(y.dense(y.shape, 0, unsigned), numbers.view(unsigned))]
    for part, (first, step, odd_value) in parts:
        execution.run(op, part.dtype, (part,), (first, step, odd_place, odd_value))


def _number(value: Any, what: str) -> Any:
    if isinstance(value, Array | np.ndarray) and not value.shape:
        return np.asarray(value)[()]
    if isinstance(value, np.generic) and dtypes.is_float(value.dtype):
        return value
    if not isinstance(value, int | float | complex | np.number | np.bool_):
        raise TypeError(f"{what} must be a number, got {type(value).__name__}")
    return value


def _length(start: Any, stop: Any, step: Any) -> int:
    with np.errstate(all="ignore"):
        span = stop - start
        count = complex(span / step) if np.iscomplexobj(span / step) else float(span / step)
    if isinstance(count, complex):
        count = min(count.real, count.imag)
    elif count == 0 and span != 0:  # the quotient underflowed
        return int(math.copysign(1, count) > 0)
    if not math.isfinite(count):
        raise ValueError(f"arange: the range from {start} to {stop} by {step} has no length")
    return max(math.ceil(count), 0)


@unscheduled_op
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
) -> Array:
    """Return the values from `start` up to, and not including, `stop`; or from 0 up to `start`.

    >>> gh.arange(1, 7, 2).numpy()
    array([1, 3, 5])
    """
    start, stop = (0, start) if stop is None else (start, stop)
    given = {"start": start, "stop": stop, "step": step}
    start, stop, step = (_number(value, f"arange: {name}") for name, value in given.items())
    if step == 0:
        raise ValueError("arange: step must not be 0")
    (size,) = shape = checked_shape(_length(start, stop, step), "arange")
    if dtype is None:
        dtype = np.result_type(np.int64, *(np.asarray(n).dtype for n in (start, stop, step)))
    kind = dtypes.supported(dtype, "arange")
    if kind is BOOL and size > 2:
        raise TypeError(f"arange: a bool range has at most 2 values, not {size}")
    numbers = np.zeros(3, kind)
    try:
        numbers[0] = start if size else 0
        numbers[2] = start + step if size > 1 else 0
    except OverflowError as error:
        raise dtypes.RangeError(f"arange: {error}") from None
    numbers = numbers.astype(UINT8 if kind is BOOL else dtypes.wide(kind))
    numbers[1:2] = numbers[2:] - numbers[:1]  # NumPy's step is that between its first two values
    y = allocate(context_of(selection.device(device)), shape, kind)
    if size:
        _fill(_ARANGE, y, numbers, 1)
    return wrap(y)


@unscheduled_op
def linspace(
    start: complex,
    stop: complex,
    /,
    num: int = 50,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike = None,
    endpoint: bool = True,
) -> Array:
    """Return `num` evenly spaced values, which are computed in double precision and then cast.

    >>> gh.linspace(0, 1, 3).numpy()
    array([0. , 0.5, 1. ])
    """
    ends = _number(start, "linspace: start"), _number(stop, "linspace: stop")
    exact: DType = COMPLEX128 if any(map(np.iscomplexobj, ends)) else FLOAT64
    kind = exact if dtype is None else dtypes.supported(dtype, "linspace")
    if exact.kind == "c" and kind.kind != "c":
        raise TypeError(f"linspace: the ends are complex, and dtype is {kind}")
    (size,) = shape = checked_shape(layout.integer(num, "linspace: num"), "linspace: num")
    first, last = np.array(ends, exact)
    gaps = max(size - bool(endpoint), 1)
    with np.errstate(all="ignore"):
        span = last - first
        step = span / gaps
    underflows = step == 0 and span != 0
    numbers = np.array([0, 1, gaps] if underflows else [first, step, last], exact)
    y = allocate(context_of(selection.device(device)), shape, exact)
    if size:
        _fill(_LINSPACE, y, numbers, gaps if endpoint else size)
    if underflows:  # as NumPy does, divide the places and not the span
        values = wrap(y) / gaps * span + first
        if endpoint:
            values[gaps:] = last
        y = values._view
    if kind.kind in "iu":
        y = FUNCTIONS["floor"](wrap(y))._view
    return wrap(casting.on_device(y, y.context, kind))
