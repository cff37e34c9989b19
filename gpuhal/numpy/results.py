"""NumPy's `out=`, which unlike ours need not have the result's dtype."""

from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.dispatch import operands
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import DType


def stored(op: str, value: Array, out: Array | None) -> Array:
    """Cast a value into `out` by the rule `same_kind` and return that, or the value if none."""
    if out is None:
        return value
    target = operands.writable(out, f"{op}: out")
    operands.common_context(op, value, out)
    if target.shape != value.shape:
        raise ValueError(f"{op}: out must have shape {value.shape}, got {target.shape}")
    dtypes.require_same_kind(value.dtype, target.dtype, f"{op}: out")
    out[...] = value
    return out


def accumulator(x: Any, out: Array) -> DType:
    """Return the dtype in which NumPy sums or multiplies into `out`: one that holds both."""
    return dtypes.supported(np.promote_types(dtype_of(x), out.dtype), "out")


def dtype_of(x: Any) -> DType:
    """Return the dtype of an array or of host data, without a download."""
    return x.dtype if isinstance(x, Array) else np.asarray(x).dtype
