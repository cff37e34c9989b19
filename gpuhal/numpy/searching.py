"""NumPy's functions that find, count and order elements, where different from the Array API's."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch import operands
from gpuhal.numpy.results import dtype_of
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import dtypes, host_data, layout
from gpuhal.runtime.dtypes import DType, HostArray


@as_numpy
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return gh.nonzero(condition)
    mask = on_common_device("where", condition, *choices)
    return gh.where(mask.astype(bool, copy=False), *choices)


@as_numpy
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Array:
    x = on_common_device("searchsorted", a, v, sorter)
    if x.dtype.kind in "fc" and not isinstance(v, Array):
        v = host_data.host_array(float(v) if type(v) is int else v, "searchsorted: v")  # not weak
        if x.dtype.kind == "f" and v.dtype.kind != "c":
            v = _rounded(v, x.dtype, up=side == "left")
    return gh.searchsorted(x, v, side=side, sorter=sorter)


def _rounded(values: HostArray, dtype: DType, *, up: bool) -> HostArray:
    """Round one way, which keeps a value's place among floats of `dtype` without widening those."""
    with np.errstate(all="ignore"):
        nearest = values.astype(dtype)
        beyond = np.nextafter(nearest, dtype.type(np.inf if up else -np.inf))
        return np.where(nearest < values if up else nearest > values, beyond, nearest)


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
def flatnonzero(a: Array) -> Array:
    return a.reshape(-1).nonzero()[0]


@as_numpy
def argwhere(a: Array) -> Array:
    return gh.stack(a.nonzero(), axis=1) if a.ndim else argwhere(a[None])[:, :0]


@as_numpy
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Array:
    indices = on_common_device("bincount", x, weights)
    if indices.ndim != 1 or indices.dtype.kind not in "biu":
        raise TypeError(
            f"bincount: x must be a vector of integers, got {indices.shape} of {indices.dtype}"
        )
    if weights is not None and np.shape(weights) != indices.shape:
        raise ValueError(f"bincount: weights has shape {np.shape(weights)}, and x {indices.shape}")
    if indices.dtype.kind == "b":
        indices = indices.view("uint8")
    least, most = gh.stack([indices.min(), indices.max()]).tolist() if indices.size else (0, -1)
    if min(least, minlength) < 0:
        raise ValueError(
            f"bincount: x and minlength must not be negative, got {min(least, minlength)}"
        )
    dtype = "int64" if weights is None else "float64"
    counts = gh.zeros(max(most + 1, minlength), dtype, indices.device)
    if weights is None:  # a sum of integers is the same in any order
        return gh.ops.scatter(counts, indices, 1, op="add", deterministic=False)
    return gh.ops.scatter(counts, indices, weights, op="add", deterministic=True)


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


@as_numpy
def sort(
    a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Any:
    return gh.sort(a.reshape(-1)) if axis is None else gh.sort(a, axis=axis)


def _to_partition(op: str, a: Any, kth: Any, axis: int | None) -> tuple[Array, int]:
    x = on_common_device(op, a, kth)
    x = x.reshape(-1) if axis is None else x
    along = layout.checked_axis(0 if axis is None else axis, x.ndim, f"{op}: axis")
    for place in operands.integers(kth, f"{op}: kth"):
        if x.size and not -x.shape[along] <= place < x.shape[along]:
            raise ValueError(f"{op}: kth is {place}, out of range for size {x.shape[along]}")
    return x, along


@as_numpy
def partition(a: Any, kth: Any, axis: int | None = -1) -> Array:
    """A sorted array is partitioned at every place."""
    x, along = _to_partition("partition", a, kth, axis)
    return gh.sort(x, axis=along)


@as_numpy
def argpartition(a: Any, kth: Any, axis: int | None = -1) -> Array:
    x, along = _to_partition("argpartition", a, kth, axis)
    return gh.argsort(x, axis=along)


@as_numpy
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    if axis is None:
        arr, axis = on_common_device("take_along_axis", arr, indices).reshape(-1), 0
    return gh.take_along_axis(arr, indices, axis=axis)
