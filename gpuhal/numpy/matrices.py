"""NumPy's functions that build diagonal and triangular matrices, and the indices of those parts."""

from collections.abc import Callable
from typing import Any

import gpuhal as gh
from gpuhal.arrays import orders
from gpuhal.arrays.array import Array, wrap
from gpuhal.arrays.creation import on_common_device
from gpuhal.numpy.signatures import as_numpy
from gpuhal.runtime import layout


@as_numpy
def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = None, order: Any = "C") -> Array:  # noqa: N803
    if orders.checked(order, "CF", "eye") == "C":
        return gh.eye(N, M, k=k, dtype=dtype)
    return gh.eye(N if M is None else M, N, k=-k, dtype=dtype).T


@as_numpy
def identity(n: int, dtype: Any = None) -> Array:
    return gh.eye(n, dtype=dtype)


@as_numpy
def diag(v: Any, k: int = 0) -> Array:
    x = on_common_device("diag", v)
    if x.ndim not in (1, 2):
        raise ValueError(f"diag: v must have one or two axes, and has shape {x.shape}")
    return x.diagonal(k) if x.ndim == 2 else diagflat(x, k)


@as_numpy
def diagflat(v: Any, k: int = 0) -> Array:
    x, above = on_common_device("diagflat", v).reshape(-1), layout.integer(k, "diagflat: k")
    side = x.size + abs(above)
    matrix = gh.zeros((side, side), x.dtype, x.device)
    wrap(layout.diagonal(matrix._view, above, 0, 1))[...] = x
    return matrix


@as_numpy
def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Array:  # noqa: N803
    shape = max(N, 0), max(N if M is None else M, 0)
    return gh.tril(gh.broadcast_to(gh.ones((), dtype), shape), k=k)


def _as_matrix(op: str, m: Any) -> Array:
    x = on_common_device(op, m)
    return gh.broadcast_to(x, x.shape * 2) if x.ndim == 1 else x


@as_numpy
def tril(m: Any, k: int = 0) -> Array:
    return gh.tril(_as_matrix("tril", m), k=k)


@as_numpy
def triu(m: Any, k: int = 0) -> Array:
    return gh.triu(_as_matrix("triu", m), k=k)


@as_numpy
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Array:  # noqa: N803
    points = on_common_device("vander", x)
    if points.ndim != 1:
        raise ValueError(f"vander: x must have one axis, and has shape {points.shape}")
    shape = points.size, points.size if N is None else N
    matrix = gh.empty(shape, gh.result_type(points.dtype, "int64"), points.device)
    powers = matrix if increasing else matrix[:, ::-1]
    powers[:, :1] = 1
    repeated = gh.broadcast_to(points[:, None], powers[:, 1:].shape)
    gh.cumulative_prod(repeated, axis=1, dtype=matrix.dtype, out=powers[:, 1:])
    return matrix


@as_numpy
def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    return (gh.arange(n),) * ndim


def _side(op: str, x: Array) -> int:
    if x.ndim < 2 or len(set(x.shape)) > 1:
        raise ValueError(f"{op}: the array needs two or more axes of one size, got {x.shape}")
    return x.shape[0]


@as_numpy
def diag_indices_from(arr: Any) -> tuple[Array, ...]:
    x = on_common_device("diag_indices_from", arr)
    return (gh.arange(_side("diag_indices_from", x), device=x.device),) * x.ndim


@as_numpy
def mask_indices(n: int, mask_func: Callable[..., Any], k: Any = 0) -> tuple[Array, ...]:
    return gh.nonzero(mask_func(gh.ones((n, n), int), k))


@as_numpy
def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    return gh.nonzero(tri(n, m, k, bool))


@as_numpy
def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, ...]:
    return gh.nonzero(~tri(n, m, k - 1, bool))


def _indices_from(op: str, indices: Callable[..., Any], arr: Any, k: int) -> Any:
    x = on_common_device(op, arr)
    if x.ndim != 2:
        raise ValueError(f"{op}: arr must have two axes, and has shape {x.shape}")
    with x.device:
        return indices(x.shape[0], k, x.shape[1])


@as_numpy
def tril_indices_from(arr: Any, k: int = 0) -> Any:
    return _indices_from("tril_indices_from", tril_indices, arr, k)


@as_numpy
def triu_indices_from(arr: Any, k: int = 0) -> Any:
    return _indices_from("triu_indices_from", triu_indices, arr, k)
