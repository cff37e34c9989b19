"""Arrays as sets."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.numpy.results import dtype_of
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import dtypes


@as_numpy
def isin(element: Any, test_elements: Any, *, invert: bool = False) -> Array:
    pair = _unrounded(element, test_elements), _unrounded(test_elements, element)
    return gh.isin(*pair, invert=invert)


def _unrounded(value: Any, other: Any) -> Any:
    """Give a Python number a dtype of its own, if the other operand's would round it."""
    if type(value) not in dtypes.PYTHON_SCALARS or dtype_of(other).kind not in "fc":
        return value
    with np.errstate(all="ignore"):
        exact = np.result_type(other.dtype, value).type(value).item() == value
    return value if exact else np.asarray(value + 0.0)


@as_numpy
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    wanted = True, return_index, return_inverse, return_counts
    parts = list(gh.unique_all(ar)) if any(wanted[1:]) else [gh.unique_values(ar)]
    nans = int(gh.isnan(parts[0]).sum()) if equal_nan and ar.dtype.kind in "fc" else 0
    if nans > 1:  # the Array API lists each NaN, at the end, and NumPy lists only one
        kept = parts[0].size - nans + 1
        parts[0] = parts[0][:kept]
        if len(parts) > 1:
            parts[3][kept - 1] = nans
            parts[1:] = parts[1][:kept], gh.minimum(parts[2], kept - 1), parts[3][:kept]
    chosen = [part for part, asked in zip(parts, wanted, strict=False) if asked]
    return tuple(chosen) if len(chosen) > 1 else chosen[0]
