"""`numpy.linalg` on the device: its names, signatures and defaults. Host data is uploaded.

Unlike those of `gpuhal.linalg`, a function that can fail waits, and raises `LinAlgError` itself.
Within a plan nothing can wait, so there the first wait after a replay raises it.
"""

from collections.abc import Sequence
from math import inf, prod
from typing import Any, TypeVar

import numpy as np
from numpy.linalg import LinAlgError

import gpuhal as gh
import gpuhal.linalg as linalg
from gpuhal.arrays.array import Array
from gpuhal.arrays.creation import all_on_common_device, on_common_device
from gpuhal.dispatch import operands
from gpuhal.linalg import cross, diagonal, matrix_transpose, outer, trace
from gpuhal.numpy.householder import reflectors
from gpuhal.numpy.results import stored
from gpuhal.ops.linalg.decompositions import EighResult, EigResult, QRResult, SVDResult, r_of_qr
from gpuhal.ops.linalg.norms import adjoint
from gpuhal.ops.linalg.stacks import computing_dtype, require_matrices
from gpuhal.ops.linalg.systems import SlogdetResult, inverse_or_nan
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.activity import recording
from gpuhal.runtime.dtypes import FLOAT64, DType
from gpuhal.runtime.queue import wait_and_raise

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]

_Result = TypeVar("_Result", bound=Array | tuple[Array, ...])
_NOT_GIVEN: Any = object()


def _checked(result: _Result) -> _Result:
    """Return a result once it is known that no matrix has failed."""
    if not recording():
        first = result[0] if isinstance(result, tuple) else result
        wait_and_raise(first._view.context.queue().mark())
    return result


def _matrices(op: str, a: Any, *others: Any, square: bool = False) -> Array:
    x = on_common_device(op, a, *others)
    require_matrices(x.shape, f"{op}: a", square=square)
    return x


def _in_double(x: Array, dtype: DType) -> Array:
    """NumPy's default cutoffs for singular values count on its computing in double precision."""
    return x.astype(dtypes.promote(dtype, FLOAT64), copy=False)


def _hermitian(x: Array) -> Array:
    """Return the matrices that the lower triangles stand for. Their diagonals are real."""
    require_matrices(x.shape, "a Hermitian matrix", square=True)
    below = gh.tril(x, k=-1)
    return below + adjoint(below) + gh.triu(gh.tril(x.real))


def _lower(op: str, a: Any, triangle: str) -> Array:
    """Return matrices whose lower triangles stand for what the given triangles of `a` do."""
    operands.choice(triangle, ("L", "U", "l", "u"), f"{op}: UPLO")
    x = _matrices(op, a, square=True)
    return x if triangle in "Ll" else adjoint(x)


def _is_returned_as_real(x: Array, eigenvalues: Array) -> bool:
    """Follow the installed NumPy, which may give real results if no eigenvalue is complex."""
    numpy_would = dtypes.is_float(np.linalg.eigvals([[1.0]]).dtype)
    return numpy_would and x.dtype.kind != "c" and not gh.any(eigenvalues.imag)


def cholesky(a: Any, /, *, upper: bool = False) -> Array:
    """Return the Cholesky factors.

    >>> np.linalg.cholesky(gh.asarray([[9.0]], "float32")).item()
    3.0
    """
    return _checked(linalg.cholesky(a, upper=upper))


def solve(a: Any, b: Any) -> Array:
    """Return the `x` with `a @ x == b`.

    >>> np.linalg.solve(gh.asarray([[2.0]], "float32"), np.float32([6])).item()
    3.0
    """
    return _checked(linalg.solve(a, b))


def inv(a: Any) -> Array:
    """Return the inverses.

    >>> np.linalg.inv(gh.zeros((2, 2), "float32"))
    Traceback (most recent call last):
    numpy.linalg.LinAlgError: inv: the matrix is singular
    """
    return _checked(linalg.inv(a))


def det(a: Any) -> Array:
    """Return the determinants.

    >>> np.linalg.det(2 * gh.eye(3, dtype="float32")).item()
    8.0
    """
    return linalg.det(a)


def slogdet(a: Any) -> SlogdetResult:
    """Return the determinants' signs, and the logarithms of their absolute values.

    >>> np.linalg.slogdet(-gh.eye(3, dtype="float32")).sign.item()
    -1.0
    """
    return linalg.slogdet(a)


def qr(a: Any, mode: str = "reduced") -> QRResult | Array | tuple[Array, Array]:
    """Return `Q` and `R`, only `R` if `mode` is `"r"`, or LAPACK's reflectors if it is `"raw"`.

    >>> np.linalg.qr(gh.ones((3, 2), "float32"), "r").shape
    (2, 2)
    """
    operands.choice(mode, ("reduced", "complete", "r", "raw"), "qr: mode")
    if mode == "raw":
        x = _matrices("qr", a)
        return reflectors(x.astype(computing_dtype(x.dtype, "qr: a"), copy=False))
    if mode == "r":
        return r_of_qr(a)
    return linalg.qr(a, mode="complete" if mode == "complete" else "reduced")


def eigh(a: Any, UPLO: str = "L") -> EighResult:  # noqa: N803
    """Return the eigenvalues and eigenvectors of Hermitian matrices, from one triangle.

    >>> np.linalg.eigh(gh.asarray([[2, 0], [7, 1]], "float32"), "U").eigenvalues.numpy().tolist()
    [1.0, 2.0]
    """
    return _checked(linalg.eigh(_lower("eigh", a, UPLO)))


def eigvalsh(a: Any, UPLO: str = "L") -> Array:  # noqa: N803
    """Return the eigenvalues of Hermitian matrices, from one triangle.

    >>> np.linalg.eigvalsh(gh.asarray([[2, 7], [0, 1]], "float32")).numpy().tolist()
    [1.0, 2.0]
    """
    return _checked(linalg.eigvalsh(_lower("eigvalsh", a, UPLO)))


def eig(a: Any) -> EigResult:
    """Return the eigenvalues and right eigenvectors. They are real where NumPy's would be.

    >>> np.linalg.eig(gh.asarray([[0, -1], [1, 0]], "float32")).eigenvalues.dtype
    dtype('complex64')
    """
    x = _matrices("eig", a, square=True)
    values, vectors = found = _checked(linalg.eig(x))
    return EigResult(values.real, vectors.real) if _is_returned_as_real(x, values) else found


def eigvals(a: Any) -> Array:
    """Return the eigenvalues. They are real where NumPy's would be.

    >>> np.linalg.eigvals(gh.asarray([[3]], "float32")).item() == 3
    True
    """
    x = _matrices("eigvals", a, square=True)
    values = _checked(linalg.eigvals(x))
    return values.real if _is_returned_as_real(x, values) else values


def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> SVDResult | Array:
    """Return the singular value decompositions, or without `compute_uv` only the values.

    >>> np.linalg.svd(gh.ones((3, 2), "float32"), full_matrices=False).U.shape
    (3, 2)
    """
    x = _matrices("svd", a)
    x = _hermitian(x) if hermitian else x
    return _checked(linalg.svd(x, full_matrices=full_matrices)) if compute_uv else svdvals(x)


def svdvals(x: Any, /) -> Array:
    """Return the singular values.

    >>> np.linalg.svdvals(gh.asarray([[-2]], "float32")).item()
    2.0
    """
    return _checked(linalg.svdvals(x))


def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN) -> Array:
    """Return the pseudo-inverses, computed in double precision.

    >>> np.linalg.pinv(gh.ones((2, 2), "float32")).numpy().tolist()
    [[0.25, 0.25], [0.25, 0.25]]
    """
    x = _matrices("pinv", a, rcond, rtol)
    dtype = computing_dtype(x.dtype, "pinv: a")
    if rtol is _NOT_GIVEN:
        rtol = 1e-15 if rcond is None else rcond
    elif rcond is not None:
        raise ValueError("pinv: give rcond or rtol, not both")
    elif rtol is None:
        rtol = max(x.shape[-2:]) * float(np.finfo(dtype).eps)
    x = _in_double(_hermitian(x) if hermitian else x, dtype)
    return _checked(linalg.pinv(x, rtol=rtol).astype(dtype, copy=False))


def matrix_rank(
    A: Any,  # noqa: N803
    tol: Any = None,
    hermitian: bool = False,
    *,
    rtol: Any = None,
) -> Array:
    """Count the singular values that are above `tol`, or else above `rtol` times the largest.

    >>> np.linalg.matrix_rank(gh.asarray([[1, 0], [0, 0.1]], "float32"), tol=0.5).item()
    1
    """
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank: give tol or rtol, not both")
    x = on_common_device("matrix_rank", A, tol, rtol)
    if x.ndim < 2:
        return gh.any(x).astype("int64")
    x = _hermitian(x) if hermitian else x
    if tol is None:
        return _checked(linalg.matrix_rank(x, rtol=rtol))
    limit = tol if type(tol) in (int, float) else on_common_device("matrix_rank", tol, x)[..., None]
    return gh.count_nonzero(svdvals(x) > limit, axis=-1)


def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    """Return the shortest least-squares solution, its residuals, the rank and the singular values.

    It computes in double precision. The residuals are empty unless `a` is tall and of full rank.

    >>> np.linalg.lstsq(gh.ones((2, 1), "float32"), np.float32([1, 3]))[0].item()
    2.0
    """
    x, y = all_on_common_device("lstsq", a, b)
    if x.ndim != 2 or y.ndim not in (1, 2) or y.shape[0] != x.shape[0]:
        raise LinAlgError(
            f"lstsq: a must be a matrix, and b a vector or a matrix with as many rows; "
            f"got shapes {x.shape} and {y.shape}"
        )
    dtype = dtypes.promote(
        computing_dtype(x.dtype, "lstsq: a"), computing_dtype(y.dtype, "lstsq: b")
    )
    (m, n), real, eps = x.shape, dtypes.real_of(dtype), float(np.finfo(FLOAT64).eps)
    cutoff = eps * max(m, n) if rcond is None else float(rcond)
    cutoff = cutoff if 0 < cutoff < 1 else eps / 2  # as in LAPACK
    x, columns = _in_double(x, dtype), _in_double(y if y.ndim == 2 else y[:, None], dtype)
    u, values, vh = _checked(linalg.svd(x, full_matrices=False))
    dropped = values <= values[:1] * cutoff
    solution = adjoint(vh) @ (gh.where(dropped, 0, 1 / values)[:, None] * (adjoint(u) @ columns))
    rank = gh.count_nonzero(~dropped).astype("int32")
    residuals = gh.empty(0, real, x.device)
    if m > n and int(rank) == n:
        residuals = gh.sum(abs(columns - x @ solution) ** 2, axis=0).astype(real, copy=False)
    solution = (solution if y.ndim == 2 else solution[:, 0]).astype(dtype, copy=False)
    return solution, residuals, rank, values.astype(real, copy=False)


def matrix_power(a: Any, n: int) -> Array:
    """Return square matrices to an integer power.

    >>> np.linalg.matrix_power(gh.asarray([[2]]), 10).item()
    1024
    """
    found = linalg.matrix_power(a, n)
    return _checked(found) if n < 0 else found


def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    """Return a norm of the vectors along some axes, or along all.

    >>> np.linalg.vector_norm(gh.asarray([3, -4], "float32"), ord=1).item()
    7.0
    """
    return linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord is None else ord)


def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    """Return a norm of the matrices in the last two axes.

    >>> np.linalg.matrix_norm(gh.ones((2, 2), "float32")).item()
    2.0
    """
    found = linalg.matrix_norm(x, keepdims=keepdims, ord="fro" if ord in (None, "f") else ord)
    return _checked(found) if ord in (2, -2, "nuc") else found


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    """Return a vector norm along one axis, or a matrix norm along two.

    With neither `ord` nor `axis`, it is the 2-norm of all the elements.

    >>> np.linalg.norm(gh.asarray([[3, 4], [0, 1]], "float32"), axis=1).numpy().tolist()
    [5.0, 1.0]
    """
    a = on_common_device("norm", x)
    if axis is None and ord is None:
        return vector_norm(a, keepdims=keepdims)
    axes = layout.axes_or_all(axis, a.ndim, "norm: axis")
    if len(axes) == 1:
        return vector_norm(a, axis=axes[0], keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise ValueError(f"norm: ord={ord!r} needs one axis or two, got {len(axes)}")
    found = matrix_norm(gh.moveaxis(a, tuple(axes), (-2, -1)), ord=ord)
    return found.reshape(layout.reduced_shape(a.shape, axes, True)) if keepdims else found


def cond(x: Any, p: Any = None) -> Array:
    """Return the condition numbers in the norm `p`, which is 2 by default.

    >>> np.linalg.cond(gh.zeros((2, 2), "float32"), 1).item()
    inf
    """
    a = _matrices("cond", x, square=p not in (None, 2, -2))
    if not prod(a.shape[-2:]):
        raise LinAlgError(f"cond: x has shape {a.shape}, and an empty matrix has no condition")
    if p in (None, 2, -2):
        values = svdvals(a)
        found = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        found = matrix_norm(a, ord=p) * matrix_norm(inverse_or_nan(a), ord=p)
    return gh.where(gh.isnan(found) & ~gh.any(gh.isnan(a), axis=(-2, -1)), inf, found)


def tensorsolve(a: Any, b: Any, axes: Sequence[int] | None = None) -> Array:
    """Return the `x` with `tensordot(a, x, x.ndim) == b`, once `axes` of `a` are moved to its end.

    >>> np.linalg.tensorsolve(gh.eye(4, dtype="float32").reshape(4, 2, 2), np.ones(4, "f4")).shape
    (2, 2)
    """
    x, y = all_on_common_device("tensorsolve", a, b)
    if axes is not None:
        x = gh.moveaxis(x, tuple(axes), tuple(range(-len(axes), 0)))
    shape = x.shape[y.ndim :]
    if x.size != (n := prod(shape)) ** 2:
        raise LinAlgError(f"tensorsolve: a of shape {x.shape} is not square after {y.ndim} axes")
    return solve(x.reshape(n, n), y.reshape(y.size)).reshape(shape)


def tensorinv(a: Any, ind: int = 2) -> Array:
    """Return the inverse for `tensordot` over `ind` axes.

    >>> np.linalg.tensorinv(gh.eye(4, dtype="float32").reshape(2, 2, 4)).shape
    (4, 2, 2)
    """
    x = on_common_device("tensorinv", a)
    if layout.integer(ind, "tensorinv: ind") <= 0:
        raise ValueError(f"tensorinv: ind must be positive, got {ind}")
    first, rest = x.shape[:ind], x.shape[ind:]
    return inv(x.reshape(prod(first), prod(rest))).reshape(rest + first)


def multi_dot(arrays: Sequence[Any], *, out: Array | None = None) -> Array:
    """Return the product of matrices, in the cheapest order. The first and last may be vectors.

    >>> x = gh.asarray([[1, 1], [0, 1]])
    >>> np.linalg.multi_dot([x, x, x]).numpy().tolist()
    [[1, 3], [0, 1]]
    """
    factors = [on_common_device("multi_dot", x, *arrays, out) for x in arrays]
    if len(factors) < 2:
        raise ValueError(f"multi_dot: it needs at least two arrays, got {len(factors)}")
    if len(factors) == 2:
        return stored("multi_dot", factors[0].dot(factors[1]), out)
    first, *middle, last = factors
    if {first.ndim, last.ndim} - {1, 2} or any(x.ndim != 2 for x in middle):
        shapes = ", ".join(str(x.shape) for x in factors)
        raise LinAlgError(
            f"multi_dot: only the ends may be vectors, and not matrices; got {shapes}"
        )
    sides = [prod(first.shape[:-1]), *(x.shape[0] for x in factors[1:]), prod(last.shape[1:])]
    return stored(
        "multi_dot", _chain_product(factors, _cheapest_splits(sides), 0, len(factors)), out
    )


def _cheapest_splits(sides: Sequence[int]) -> dict[tuple[int, int], int]:
    """Return where to split each run of factors. Factor `k` is `sides[k]` by `sides[k + 1]`."""
    count, splits = len(sides) - 1, {}
    costs = {(k, k + 1): 0 for k in range(count)}
    for length in range(2, count + 1):
        for start, stop in zip(range(count), range(length, count + 1), strict=False):
            costs[start, stop], splits[start, stop] = min(
                (costs[start, k] + costs[k, stop] + sides[start] * sides[k] * sides[stop], k)
                for k in range(start + 1, stop)
            )
    return splits


def _chain_product(
    factors: Sequence[Array], splits: dict[tuple[int, int], int], start: int, stop: int
) -> Array:
    if stop - start == 1:
        return factors[start]
    left = _chain_product(factors, splits, start, splits[start, stop])
    return left @ _chain_product(factors, splits, splits[start, stop], stop)


def matmul(x1: Any, x2: Any, /) -> Array:
    """Return `x1 @ x2`.

    >>> np.linalg.matmul(gh.asarray([1, 2]), [10, 1]).item()
    12
    """
    return gh.matmul(x1, x2)


def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Array:
    """Sum products over the last `axes` axes of `x1` and the first of `x2`, or over listed pairs.

    >>> np.linalg.tensordot(gh.asarray([1, 2]), [10, 1], axes=1).item()
    12
    """
    return gh.tensordot(x1, x2, axes=axes)


def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    """Return the sums of `conj(x1) * x2` along an axis.

    >>> np.linalg.vecdot(gh.asarray([1, 2]), [10, 1]).item()
    12
    """
    return gh.vecdot(x1, x2, axis=axis)
