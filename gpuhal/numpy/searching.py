"""NumPy's functions that find, count and order elements, where different from the Array API's."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import host_data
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
def sort(
    a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Any:
    return gh.sort(a.reshape(-1)) if axis is None else gh.sort(a, axis=axis)


@as_numpy
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    if axis is None:
        arr, axis = on_common_device("take_along_axis", arr, indices).reshape(-1), 0
    return gh.take_along_axis(arr, indices, axis=axis)
