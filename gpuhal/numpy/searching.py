"""NumPy's functions that find, count and order elements, where different from the Array API's."""

from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device


def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return gh.nonzero(condition)
    mask = on_common_device("where", condition, *choices)
    return gh.where(mask.astype(bool, copy=False), *choices)


def flatnonzero(a: Array) -> Array:
    return a.reshape(-1).nonzero()[0]


def argwhere(a: Array) -> Array:
    return gh.stack(a.nonzero(), axis=1) if a.ndim else argwhere(a[None])[:, :0]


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


def sort(
    a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Any:
    return gh.sort(a.reshape(-1)) if axis is None else gh.sort(a, axis=axis)


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    if axis is None:
        arr, axis = on_common_device("take_along_axis", arr, indices).reshape(-1), 0
    return gh.take_along_axis(arr, indices, axis=axis)
