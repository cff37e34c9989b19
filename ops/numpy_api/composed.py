"""NumPy's functions that the Array API lacks or means otherwise, built from those that it has.

Each has NumPy's name and the arguments of NumPy's that we support.
"""

from typing import Any

import numpy as np

from gpuhal.arrays import creation, layout
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.ops.indexing.scatter import scatter
from gpuhal.ops.moving import snapshot
from gpuhal.ops.shaping import joining, patterns
from gpuhal.registry import FUNCTIONS as F


def _together(op: str, *values: Any) -> list[Array]:
    return [on_common_device(op, x, *values) for x in values]


def _into(value: Array, out: Array | None) -> Array:
    return value if out is None else snapshot(value, out=out)


def clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Array | None = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Array:
    x: Array = on_common_device("clip", a, a_min, a_max, min, max, out)
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    bounds = [
        b if isinstance(b, Array | int | float) else np.asarray(b)
        for b in (low, high)
        if b is not None
    ]
    x = x.astype(F["result_type"](x, *bounds), copy=False)
    found: Array = F["clip"](x, low, high, out=out)
    return found


def round(a: Array, decimals: int = 0, out: Array | None = None) -> Array:
    places = layout.integer(decimals, "round: decimals")
    if a.dtype.kind == "b" and places:
        raise TypeError("round: a is bool, so decimals must be 0")
    if not places or (a.dtype.kind in "iu" and places > 0):
        return _into(F["round"](a), out)
    if a.dtype.kind == "c":
        found = a.copy()
        found.real, found.imag = round(a.real, places), round(a.imag, places)
        return _into(found, out)
    scale = 10.0 ** abs(places)
    found = F["round"](a * scale) / scale if places > 0 else F["round"](a / scale) * scale
    return _into(found.astype(a.dtype, copy=False), out)


def dot(a: Any, b: Any, out: Array | None = None) -> Array:
    x, y = _together("dot", a, b)
    if not x.ndim or not y.ndim:
        return _into(x * y, out)
    found: Array = F["tensordot"](x, y, axes=([-1], [-2 if y.ndim > 1 else 0]), out=out)
    return found


def outer(a: Any, b: Any) -> Array:
    x, y = _together("outer", a, b)
    return x.reshape(x.size, 1) * y.ravel()


def trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Array:
    return a.diagonal(offset, axis1, axis2).sum(-1, dtype)


def diag(v: Array, k: int = 0) -> Array:
    if v.ndim == 2:
        return v.diagonal(k)
    if v.ndim != 1:
        raise ValueError(f"diag: v must have one or two axes, and has shape {v.shape}")
    side = v.size + abs(k)
    matrix = creation.zeros((side, side), v.dtype, v.device)
    matrix.ravel()[max(k, -k * side) :: side + 1][: v.size] = v
    return matrix


def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return F["nonzero"](condition)
    mask = on_common_device("where", condition, *choices)
    return F["where"](mask.astype(bool, copy=False), *choices)


def _at_least(x: Any, rank: int, *others: Any) -> Array:
    array = on_common_device("atleast", x, *others)
    return array[(None,) * (rank - array.ndim)]


def atleast_1d(x: Array, /) -> Array:
    return _at_least(x, 1)


def atleast_2d(x: Array, /) -> Array:
    return _at_least(x, 2)


def vstack(tup: Any) -> Array:
    return joining.concat([_at_least(x, 2, *tup) for x in tup])


def hstack(tup: Any) -> Array:
    arrays = [_at_least(x, 1, *tup) for x in tup]
    return joining.concat(arrays, axis=int(arrays[0].ndim > 1))


def isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    x, y = (
        v if isinstance(v, int | float | complex) else on_common_device("isclose", v, a, b)
        for v in (a, b)
    )
    y = y * 1.0  # integers would wrap, and bools cannot be subtracted
    finite = F["isfinite"](y) if isinstance(y, Array) else bool(np.isfinite(y))
    close: Array = ((abs(x - y) <= atol + rtol * abs(y)) & finite) | (x == y)
    return close | ((x != x) & (y != y)) if equal_nan else close


def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    x, y = _together("array_equal", a1, a2)
    if x.shape != y.shape:
        return False
    return bool(((x == y) | ((x != x) & (y != y)) if equal_nan else x == y).all())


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
    least, most = (
        joining.stack([indices.min(), indices.max()]).tolist() if indices.size else (0, -1)
    )
    if min(least, minlength) < 0:
        raise ValueError(
            f"bincount: x and minlength must not be negative, got {min(least, minlength)}"
        )
    dtype = "int64" if weights is None else "float64"
    counts = creation.zeros(max(most + 1, minlength), dtype, indices.device)
    ones = weights is None  # whose sum is the same in any order
    return scatter(counts, indices, 1 if ones else weights, op="add", deterministic=not ones)


def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    wanted = True, return_index, return_inverse, return_counts
    parts = list(F["unique_all"](ar)) if any(wanted[1:]) else [F["unique_values"](ar)]
    nans = int(F["isnan"](parts[0]).sum()) if equal_nan and ar.dtype.kind in "fc" else 0
    if nans > 1:  # the standard keeps them apart, at the end
        kept = parts[0].size - nans + 1
        parts[0] = parts[0][:kept]
        if parts[1:]:
            parts[3][kept - 1] = nans
            parts[1:] = parts[1][:kept], F["minimum"](parts[2], kept - 1), parts[3][:kept]
    chosen = [part for part, asked in zip(parts, wanted, strict=False) if asked]
    return tuple(chosen) if chosen[1:] else chosen[0]


def sort(
    a: Array, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Any:
    return F["sort"](a.ravel()) if axis is None else F["sort"](a, axis=axis)


def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    if axis is None:
        arr, axis = on_common_device("take_along_axis", arr, indices).ravel(), 0
    return F["take_along_axis"](arr, indices, axis=axis)


def copyto(dst: Any, src: Any) -> None:
    if not isinstance(dst, Array):
        raise TypeError("np.copyto: dst must be a gh.Array; to download, use src.numpy(out=dst)")
    dst[...] = src


def full_like(
    a: Array,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Array:
    return patterns.full_like(_shaped(a, shape, order), fill_value, dtype=dtype)


def zeros_like(
    a: Array, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Array:
    return full_like(a, 0, dtype, order, subok, shape)


def ones_like(
    a: Array, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Array:
    return full_like(a, 1, dtype, order, subok, shape)


def empty_like(
    prototype: Array, /, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
) -> Array:
    return patterns.empty_like(_shaped(prototype, shape, order), dtype=dtype)


def _shaped(a: Array, shape: Any, order: str | None) -> Array:
    if order not in (None, "C", "K"):
        raise TypeError(f"gpuhal makes only C-ordered arrays, got order={order!r}")
    return (
        a if shape is None else creation.broadcast_to(creation.empty((), a.dtype, a.device), shape)
    )


def shares_memory(a: Any, b: Any, /) -> bool:
    return isinstance(a, Array) and isinstance(b, Array) and a._view.overlaps(b._view)
