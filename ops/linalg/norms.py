"""Norms, and what else follows from singular values: rank and the pseudo-inverse."""

from math import inf
from numbers import Real
from typing import Any, Literal

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import on_common_device
from gpuhal.dispatch.op import unscheduled_op
from gpuhal.dispatch.operands import Readable
from gpuhal.ops.linalg.decompositions import svd, svdvals
from gpuhal.ops.linalg.stacks import require_matrices
from gpuhal.runtime import dtypes, layout

_MATRIX_ORDERS = "fro", "nuc", 1, -1, 2, -2, inf, -inf


def adjoint(x: Array) -> Array:
    """Return the conjugate transposes."""
    return (gh.conj(x) if x.dtype.kind == "c" else x).mT


def _inexact(x: Array) -> Array:
    return x if dtypes.is_inexact(x.dtype) else x.astype("float64")


def _largest(x: Array, axis: tuple[int, ...], keepdims: bool = False) -> Array:
    """Return the greatest of numbers that are not negative, which is 0 if there are none."""
    return (gh.max if x.size else gh.sum)(x, axis=axis, keepdims=keepdims)


@unscheduled_op
def vector_norm(
    x: Readable,
    /,
    *,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    ord: float = 2,
) -> Array:
    """Return `sum(abs(x) ** ord) ** (1 / ord)` over some axes, or over all.

    `inf` and `-inf` give the greatest and the least magnitude, and 0 counts what is not zero.

    >>> gh.linalg.vector_norm(gh.asarray([3, -4], "float32")).item()
    5.0
    """
    given = _inexact(on_common_device("vector_norm", x))
    if not isinstance(ord, Real):
        raise ValueError(f"vector_norm: ord must be a real number, got {ord!r}")
    axes = tuple(layout.axes_or_all(axis, given.ndim, "vector_norm: axis"))
    a, power = given.astype(dtypes.wide(given.dtype), copy=False), float(ord)
    if power == 2:
        if a.dtype.kind == "c" and a.ndim - 1 in axes and a.strides[-1] == a.dtype.itemsize:
            a = a.view(dtypes.real_of(a.dtype))  # both parts, as one dense row
        squares = a.real * a.real + a.imag * a.imag if a.dtype.kind == "c" else a * a
        norm = gh.sqrt(gh.sum(squares, axis=axes, keepdims=keepdims))
    elif power == inf:
        norm = _largest(abs(a), axes, keepdims)
    elif power == -inf:
        norm = gh.min(abs(a), axis=axes, keepdims=keepdims)
    elif power == 0:
        norm = gh.count_nonzero(a, axis=axes, keepdims=keepdims)
    elif power == 1:
        norm = gh.sum(abs(a), axis=axes, keepdims=keepdims)
    else:
        norm = gh.sum(abs(a) ** power, axis=axes, keepdims=keepdims) ** (1 / power)
    return norm.astype(dtypes.real_of(given.dtype), copy=False)


@unscheduled_op
def matrix_norm(
    x: Readable, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] = "fro"
) -> Array:
    """Return a norm of the matrices in the last two axes.

    `"fro"` is the root of the sum of squares, and `"nuc"` the sum of the singular values. 1, `inf`
    and 2 give the greatest column sum, row sum and singular value, and their negatives the least.

    >>> gh.linalg.matrix_norm(gh.asarray([[1, -2], [3, 4]], "float32"), ord=1).item()
    6.0
    """
    a = _inexact(on_common_device("matrix_norm", x))
    require_matrices(a.shape, "matrix_norm: x")
    if ord not in _MATRIX_ORDERS:
        raise ValueError(f"matrix_norm: ord must be one of {_MATRIX_ORDERS}, got {ord!r}")
    if ord == "fro":
        norm = vector_norm(a, axis=(-2, -1))
    elif ord == "nuc":
        norm = gh.sum(svdvals(a), axis=-1)
    else:
        sizes = svdvals(a) if abs(ord) == 2 else gh.sum(abs(a), axis=-2 if abs(ord) == 1 else -1)
        norm = _largest(sizes, (-1,)) if ord > 0 else gh.min(sizes, axis=-1)
    return norm[..., None, None] if keepdims else norm


def _cutoff(op: str, a: Array, values: Array, rtol: Any) -> Array:
    """Return the size up to which each matrix's singular values count as zero."""
    if rtol is None:
        rtol = max(a.shape[-2:]) * float(np.finfo(values.dtype).eps)
    elif type(rtol) not in (int, float):
        rtol = on_common_device(op, rtol, a).astype(values.dtype, copy=False)[..., None]
    cutoff: Array = values[..., :1] * rtol
    return cutoff


@unscheduled_op
def matrix_rank(x: Readable, /, *, rtol: Readable = None) -> Array:
    """Count each matrix's singular values that are above `rtol` times its largest.

    `rtol` broadcasts with the batch. By default it is the dtype's `eps` times the longer side.

    >>> gh.linalg.matrix_rank(gh.asarray([[1, 2], [2, 4]], "float32")).item()
    1
    """
    a = on_common_device("matrix_rank", x, rtol)
    require_matrices(a.shape, "matrix_rank: x")
    values = svdvals(a)
    return gh.count_nonzero(values > _cutoff("matrix_rank", a, values, rtol), axis=-1)


@unscheduled_op
def pinv(x: Readable, /, *, rtol: Readable = None) -> Array:
    """Return the pseudo-inverses. The singular values that `matrix_rank` omits count as zero.

    >>> gh.linalg.pinv(gh.asarray([[1], [1]], "float32")).numpy().round(4).tolist()
    [[0.5, 0.5]]
    """
    a = on_common_device("pinv", x, rtol)
    require_matrices(a.shape, "pinv: x")
    u, values, vh = svd(a, full_matrices=False)
    inverted = gh.where(values <= _cutoff("pinv", a, values, rtol), 0, 1 / values)
    return adjoint(vh * inverted[..., None]) @ adjoint(u)
