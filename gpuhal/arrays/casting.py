"""`astype`, assignment, and the casts that other ops make of their operands."""

from functools import partial
from typing import Any

import numpy as np

from gpuhal.arrays import execution
from gpuhal.dispatch import scalars
from gpuhal.dispatch.operands import Readable, Source
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.runtime import dtypes, host_data, transfer
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType, HostArray
from gpuhal.runtime.view import DeviceArray, View, allocate


def cast_on_host(out: HostArray, x: HostArray | np.generic) -> None:
    """Cast as the dialect's `hal_cast` does: NumPy's way, but floats saturate into integers."""
    values = np.asarray(x)
    if values.dtype.kind == "c" and out.dtype.kind not in "bc":
        values = values.real
    if not dtypes.is_float(values.dtype) or out.dtype.kind not in "iu":
        out[...] = values
        return
    limits = np.iinfo(out.dtype)
    values = values.astype(np.float64)
    high, low = values >= limits.max, values <= limits.min
    out[...] = np.where(high | low | np.isnan(values), 0, values)
    np.copyto(out, limits.max, where=high)
    np.copyto(out, limits.min, where=low)


def host_values(obj: Any, dtype: DType | None, what: str) -> HostArray:
    """Convert as `np.asarray` does, but cast as `astype` does. Python's numbers must fit."""
    if dtype is None:
        return host_data.host_array(obj, what)
    if isinstance(obj, list | tuple) or type(obj) in dtypes.PYTHON_SCALARS:
        try:
            return host_data.weak_array(obj, dtype, what)
        except TypeError:  # such as floats for an integer dtype, which the caller did ask for
            values = host_data.host_array(obj, what, widens=True)
            if values.dtype.kind == "c":
                raise
            if dtype.kind in "iu":
                return _truncated(obj, dtype, what)
    else:
        values = host_data.host_array(obj, what, widens=True)
    if dtypes.supported(values.dtype, what) is dtype:
        return values
    distinct = host_data.distinct(values)
    cast = np.empty(distinct.shape, dtype)
    with np.errstate(all="ignore"):
        cast_on_host(cast, distinct)
    return cast if distinct is values else np.broadcast_to(cast, values.shape)


def _truncated(numbers: Any, dtype: DType, what: str) -> HostArray:
    try:
        return np.asarray(numbers, dtype)
    except (OverflowError, ValueError) as error:
        raise dtypes.RangeError(f"{what}: {error}") from None


def assigned(value: Readable, dtype: DType, what: str) -> Source:
    """Return a value that is assigned to an array of `dtype`, already cast if it is the host's.

    As in NumPy, arrays cast as by `astype`, and a lone number loses its fraction but must fit.
    Unlike there, complex numbers never lose their imaginary parts.
    """
    if isinstance(value, DeviceArray):
        dtypes.require_assignable(value._view.dtype, dtype, what)
        return value._view
    if value is None and dtypes.is_inexact(dtype):
        value = np.nan
    if isinstance(value, scalars.Scalar | np.generic) or type(value) in dtypes.PYTHON_SCALARS:
        number = scalars.converted(value, partial(_assigned_number, dtype=dtype, what=what))
        return number if type(number) is scalars.Scalar else np.asarray(number)  # type: ignore[return-value]
    if not isinstance(value, list | tuple):
        value = host_data.host_array(value, what, widens=True)
        dtypes.require_assignable(value.dtype, dtype, what)
    return host_values(value, dtype, what)


def _assigned_number(number: Any, dtype: DType, what: str) -> Any:
    if isinstance(number, np.generic):
        if number.dtype == dtype:
            return number
        number = host_data.host_array(number, what, widens=True).item()
    if type(number) in dtypes.TRAITS[dtype].numbers:
        return dtypes.scalar(number, dtype, what)
    return host_values(number, dtype, what)[()]


_ASTYPE = register(Implementation("astype", elementwise.copy, cast_on_host))


def assign(target: View, value: elementwise.Operand) -> None:
    """Copy a value that broadcasts to the target, casting it if need be."""
    if value.dtype is target.dtype or value.dtype == target.dtype:
        elementwise.copy(target, value)
    else:
        hardest = value.dtype if dtypes.needs_float64(value.dtype) else target.dtype
        execution.run(_ASTYPE, hardest, (target,), (value,))


def converted(checked: Source, dtype: DType) -> Source:
    """Return a source in a dtype, cast where it is. A view that is cast is contiguous."""
    if isinstance(checked, View):
        return on_device(checked, checked.context, dtype)
    return host_data.as_dtype(checked, dtype)


def on_device(checked: Source, context: Context, dtype: DType) -> View:
    """Return a source as a view of a dtype: itself if it is one, and else a contiguous copy."""
    if not isinstance(checked, View):
        return transfer.from_host(context, checked, dtype)
    if checked.dtype is dtype:
        return checked
    result = allocate(context, checked.shape, dtype)
    assign(result, checked)
    return result


def for_kernel(checked: Source, dtype: DType, context: Context) -> elementwise.Operand:
    """Return a source for the elementwise engine, which casts device arrays as it reads them."""
    if isinstance(checked, View):
        # If the op itself needs no float64 and the device has none, only the cast is emulated.
        lacking = dtypes.needs_float64(checked.dtype) and not context.capabilities.float64
        emulated = lacking and not dtypes.needs_float64(dtype)
        return on_device(checked, context, dtype) if emulated else checked
    if checked.ndim:
        return transfer.from_host(context, checked, dtype)
    scalar: Any = checked.astype(dtype, copy=False)
    return scalar.flat[0] if isinstance(scalar, np.ndarray) else scalar  # type: ignore[no-any-return]
