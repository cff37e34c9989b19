"""`astype`, and the casts that other ops make of their operands."""

from typing import Any

import numpy as np

from gpuhal.arrays import execution
from gpuhal.dispatch.operands import Source
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.engines import elementwise
from gpuhal.runtime import dtypes, transfer
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType, HostArray
from gpuhal.runtime.view import View, allocate


def cast_on_host(out: HostArray, x: HostArray | np.generic) -> None:
    """Cast as the dialect's `hal_cast` does: NumPy's way, but floats saturate into integers."""
    values = np.asarray(x)
    if values.dtype.kind == "c" and out.dtype.kind not in "bc":
        values = values.real
    if values.dtype.kind != "f" or out.dtype.kind not in "iu":
        out[...] = values
        return
    limits = np.iinfo(out.dtype)
    values = values.astype(np.float64)
    high, low = values >= limits.max, values <= limits.min
    out[...] = np.where(high | low | np.isnan(values), 0, values)
    np.copyto(out, limits.max, where=high)
    np.copyto(out, limits.min, where=low)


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
    return dtypes.as_dtype(checked, dtype)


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
