"""NumPy's `out=`, which unlike ours need not have the result's dtype."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.dispatch import operands
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import DType, HostArray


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


def widened(x: Array, out: Array | None) -> Array:
    """Return `x` in a dtype that holds `out`'s values too, if that can be stored in `out`."""
    if out is None:
        return x
    both = dtypes.promote(x.dtype, out.dtype)
    return x.astype(both, copy=False) if _can_store(both, out) else x


def folding_dtype(ufunc: np.ufunc, x: Array, out: Array) -> DType | None:
    """Return the dtype in which NumPy folds `x` into `out`, or None for the ufunc's usual one."""
    if ufunc in (np.add, np.multiply):
        return accumulator(x, out)
    if x.dtype is out.dtype:
        return None
    # NumPy has no loops for bfloat16, so it is asked about float32 in its place.
    total, element = (dtypes.wide(k) if dtypes.like(k) != k else k for k in (out.dtype, x.dtype))
    loop = ufunc.resolve_dtypes((total, element, None), reduction=True, casting="unsafe")
    found = dtypes.supported(loop[0], "out")
    return found if _can_store(found, out) else None


def _can_store(dtype: DType, out: Array) -> bool:
    return np.can_cast(dtypes.like(dtype), dtypes.like(out.dtype), "same_kind")


def dtype_of(x: Any) -> DType:
    """Return the dtype of an array or of host data, without a download."""
    return x.dtype if isinstance(x, Array) else np.asarray(x).dtype


def extremes(x: Array) -> HostArray:
    """Return the least and the greatest element after one wait, or nothing for an empty array."""
    return gh.stack([x.min(), x.max()]).numpy() if x.size else np.empty(0, x.dtype)


def on_host(value: Any) -> Any:
    """Download the arrays in a small argument such as `bins`, which may be nested."""
    if isinstance(value, list | tuple):
        return [on_host(each) for each in value]
    return value.numpy()[()] if isinstance(value, Array) else value
