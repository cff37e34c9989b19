"""NumPy's products of vectors, matrices and tensors."""

from typing import Any

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.numpy.results import stored
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout


@as_numpy
def dot(a: Any, b: Any, out: Array | None = None) -> Array:
    x, y = all_on_common_device("dot", a, b)
    if not x.ndim or not y.ndim:
        return stored("dot", x * y, out)
    return gh.tensordot(x, y, axes=([-1], [-2]) if y.ndim > 2 else 1, out=out)


@as_numpy
def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    return gh.tensordot(*all_on_common_device("tensordot", a, b), axes=axes)


@as_numpy
def outer(a: Any, b: Any) -> Array:
    x, y = all_on_common_device("outer", a, b)
    return x.reshape(x.size, 1) * y.reshape(-1)


@as_numpy
def inner(a: Any, b: Any, /) -> Array:
    x, y = all_on_common_device("inner", a, b)
    return gh.tensordot(x, y, axes=([-1], [-1])) if x.ndim and y.ndim else x * y


@as_numpy
def vdot(a: Any, b: Any, /) -> Array:
    x, y = all_on_common_device("vdot", a, b)
    return gh.vecdot(x.reshape(-1), y.reshape(-1))


@as_numpy
def kron(a: Any, b: Any) -> Array:
    x, y = all_on_common_device("kron", a, b)
    rank = max(x.ndim, y.ndim)
    pairs = list(zip(*((1,) * (rank - v.ndim) + v.shape for v in (x, y)), strict=True))
    blocks = x.reshape([side for n, _ in pairs for side in (n, 1)])
    within = y.reshape([side for _, n in pairs for side in (1, n)])
    return (blocks * within).reshape([m * n for m, n in pairs])


@as_numpy
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    """A vector of two has a third component of 0, and two such give only the third."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = (
        gh.moveaxis(v, layout.checked_axis(along, v.ndim, "cross: axis"), 0)
        for v, along in zip(all_on_common_device("cross", a, b), (axisa, axisb), strict=True)
    )
    if not {len(x), len(y)} <= {2, 3}:
        raise ValueError(f"cross: vectors must have 2 or 3 components, got {len(x)} and {len(y)}")
    if len(x) == len(y) == 3:
        vectors = gh.linalg.cross(gh.moveaxis(x, 0, -1), gh.moveaxis(y, 0, -1))
        return gh.moveaxis(vectors, -1, axisc)
    third = x[0] * y[1] - x[1] * y[0]
    if len(x) == len(y):
        return third
    parts = (x[1] * y[2], -(x[0] * y[2])) if len(x) == 2 else (-(x[2] * y[1]), x[2] * y[0])
    return gh.stack([*parts, third], axis=axisc)


@as_numpy
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Array:
    return on_common_device("trace", a).diagonal(offset, axis1, axis2).sum(-1, dtype)
