"""NumPy's products of vectors, matrices and tensors."""

from typing import Any

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device
from gpuhal.numpy.results import stored
from gpuhal.numpy.signatures import as_numpy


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
def trace(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Array:
    return a.diagonal(offset, axis1, axis2).sum(-1, dtype)
