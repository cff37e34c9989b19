"""`astype`, and the casts that other ops make of their operands."""

import numpy as np

from gpuhal.arrays import dispatch
from gpuhal.dispatch.registry import Op, register
from gpuhal.engines import elementwise
from gpuhal.runtime import dtypes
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


_ASTYPE = register(Op("astype", elementwise.copy, cast_on_host))


def assign(target: View, value: elementwise.Operand) -> None:
    """Copy a value that broadcasts to the target, casting it if need be."""
    if value.dtype is target.dtype or value.dtype == target.dtype:
        elementwise.copy(target, value)
    else:
        hardest = value.dtype if dtypes.needs_float64(value.dtype) else target.dtype
        dispatch.run(_ASTYPE, hardest, (target,), (value,))


def converted(view: View, dtype: DType) -> View:
    """Return the view if it has the dtype, else a contiguous copy that has."""
    if view.dtype is dtype:
        return view
    result = allocate(view.context, view.shape, dtype)
    assign(result, view)
    return result
