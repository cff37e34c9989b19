"""QR, eigenvalues and singular values. A library computes them, and without one the host does."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import op
from gpuhal.dispatch.operands import Readable
from gpuhal.dispatch.registry import Implementation, register
from gpuhal.dispatch.vendor_libraries import DTYPES, try_call
from gpuhal.engines import elementwise
from gpuhal.hal import UnsupportedError
from gpuhal.ops.linalg import failures, stacks
from gpuhal.ops.linalg.failures import Failure
from gpuhal.ops.linalg.stacks import by_columns, stacked, transposed
from gpuhal.ops.shaping.patterns import triu
from gpuhal.runtime import dtypes
from gpuhal.runtime.dtypes import COMPLEX64, DType, HostArray
from gpuhal.runtime.view import View, allocate


class QRResult(NamedTuple):
    """What `qr` returns. The matrix is `Q @ R`."""

    Q: Array
    R: Array


class EighResult(NamedTuple):
    """What `eigh` returns. The eigenvectors are columns."""

    eigenvalues: Array
    eigenvectors: Array


class EigResult(NamedTuple):
    """What `eig` returns. The eigenvectors are columns."""

    eigenvalues: Array
    eigenvectors: Array


class SVDResult(NamedTuple):
    """What `svd` returns. The matrix is `(U[..., :k] * S[..., None, :]) @ Vh[..., :k, :]`."""

    U: Array
    S: Array
    Vh: Array


# On the device. The library writes column-major results into the outputs' own memory.


def _call(problem: str, views: Sequence[View], *options: Any) -> None:
    if not try_call(problem, views, [], *options):
        raise UnsupportedError(
            f"{problem}: matrices of shape {views[0].shape} are beyond the device's library; "
            'within gh.libraries("off"), the host takes them'
        )


def _to_row_major(*outputs: View) -> None:
    for y in outputs:
        if min(y.shape[1:]) > 1:
            elementwise.copy(y, elementwise.copied(by_columns(y)))


def _qr(r: View, *rest: View) -> None:
    *q, x = rest
    a = stacks.column_major_copy(x)
    _call("qr", [a, *map(by_columns, q)])
    triu(wrap(stacks.window(a, slice(r.shape[1]), slice(None))), out=wrap(r))
    del a
    _to_row_major(*q)


def _eigh(w: View, *rest: View, failure: Failure) -> None:
    *v, x = rest
    a, info = stacks.column_major_copy(x), failures.new_info(x)
    flags = failures.screen(a, lower=True)
    _call("eigh", [a, w, info], bool(v))
    if v:
        elementwise.copy(v[0], a)
    failures.check(failure, [w, *v], info, flags)


def _eig(w: View, *rest: View, failure: Failure) -> None:
    *v, x = rest
    a, info = stacks.column_major_copy(x), failures.new_info(x)
    flags = failures.screen(a)
    _call("eig", [a, w, info, *map(by_columns, v)])
    del a
    _to_row_major(*v)
    failures.check(failure, [w, *v], info, flags)


def _svd(s: View, *rest: View, failure: Failure) -> None:
    *vectors, x = rest
    wide = x.shape[1] < x.shape[2]  # then its transpose has the same factors, transposed
    a, info = stacks.column_major_copy(transposed(x) if wide else x), failures.new_info(x)
    flags = failures.screen(a)
    factors = map(transposed, vectors[::-1]) if wide else map(by_columns, vectors)
    _call("svd", [a, s, info, *factors])
    del a
    if not wide:
        _to_row_major(*vectors)
    failures.check(failure, [s, *vectors], info, flags)


# On the host


def _qr_on_host(r: HostArray, *rest: HostArray) -> None:
    *q, x = rest
    if q:
        q[0][...], r[...] = np.linalg.qr(x, "complete" if r.shape == x.shape else "reduced")
    else:
        r[...] = np.linalg.qr(x, "r")


def _screened(function: Callable[..., Any], *arrays: HostArray, failure: Failure) -> None:
    failures.on_host(function, arrays[:-1], arrays[-1:], failure, screens=True)


def _of_lower(function: Callable[..., Any], *arrays: HostArray, failure: Failure) -> None:
    _screened(function, *arrays[:-1], np.tril(arrays[-1]), failure=failure)


def _svd_on_host(s: HostArray, u: HostArray, vh: HostArray, x: HostArray, failure: Failure) -> None:
    full = (u.shape[2], vh.shape[1]) == x.shape[1:]
    _screened(partial(np.linalg.svd, full_matrices=full), u, s, vh, x, failure=failure)


def _registered(
    name: str, problem: str, native: Callable[..., None], host: Callable[..., None]
) -> Implementation:
    return register(Implementation(name, native, host, DTYPES, problem=problem, needs_library=True))


_QR = _registered("qr", "qr", _qr, _qr_on_host)
_EIGH = _registered("eigh", "eigh", _eigh, partial(_of_lower, np.linalg.eigh))
_EIGVALSH = _registered("eigvalsh", "eigh", _eigh, partial(_of_lower, np.linalg.eigvalsh))
_EIG = _registered("eig", "eig", _eig, partial(_screened, np.linalg.eig))
_EIGVALS = _registered("eigvals", "eig", _eig, partial(_screened, np.linalg.eigvals))
_SVD = _registered("svd", "svd", _svd, _svd_on_host)
_SVDVALS = _registered("svdvals", "svd", _svd, partial(_screened, np.linalg.svdvals))


# The ops


def _new(a: View, *core: int, dtype: DType | None = None) -> View:
    """Return a result for each matrix of `a`."""
    return allocate(a.context, (*a.shape[:-2], *core), dtype or a.dtype)


def _run(entry: Implementation, a: View, *outputs: View) -> list[Array]:
    """Fill the outputs. An empty matrix has the identity for each factor that is not empty."""
    targets = [stacked(y, len(y.shape) - len(a.shape) + 2) for y in outputs]
    if a.size:
        keywords = {} if entry is _QR else {"failure": _failure(entry, a)}
        execution.run(entry, a.dtype, targets, [stacked(a)], **keywords)
    else:
        for y in targets:
            if y.size:
                stacks.set_to_identity(y)
    return [*map(wrap, outputs)]


def _failure(entry: Implementation, a: View) -> Failure:
    singular = entry.problem == "svd"
    problem = f"has {'NaN' if singular else 'NaN or infinity'}, or its iteration did not converge"
    return Failure(entry.name, a.shape[:-2], problem, tolerates_infinity=singular)


@op
def qr(x: Readable, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """Return `Q`, with orthonormal columns, and upper triangular `R`, whose product is `x`.

    For matrices of `m` by `n`, `Q` has `min(m, n)` columns, or `m` if `mode` is `"complete"`.

    >>> q, r = gh.linalg.qr(gh.asarray([[3], [4]], "float32"))
    >>> q.shape, round(abs(r.item()), 4)
    ((2, 1), 5.0)
    """
    operands.choice(mode, ("reduced", "complete"), "qr: mode")
    a = stacks.matrices("qr", x)
    m, n = a.shape[-2:]
    k = m if mode == "complete" else min(m, n)
    r, q = _run(_QR, a, _new(a, k, n), _new(a, m, k))
    return QRResult(q, r)


@op(name="qr")
def r_of_qr(x: Readable, /) -> Array:
    """Return the `R` of `qr`, without the work of forming `Q`."""
    a = stacks.matrices("qr", x)
    return _run(_QR, a, _new(a, min(a.shape[-2:]), a.shape[-1]))[0]


@op
def eigh(x: Readable, /) -> EighResult:
    """Return the rising eigenvalues of Hermitian matrices, and their orthonormal eigenvectors.

    It reads only the lower triangle. A matrix that is not finite gives NaN, and a `LinAlgError` at
    the next wait.

    >>> gh.linalg.eigh(gh.asarray([[2, 1], [1, 2]], "float32")).eigenvalues.numpy().round(4)
    array([1., 3.], dtype=float32)
    """
    a = stacks.matrices("eigh", x, square=True)
    n, real = a.shape[-1], dtypes.real_of(a.dtype)
    return EighResult(*_run(_EIGH, a, _new(a, n, dtype=real), _new(a, n, n)))


@op
def eigvalsh(x: Readable, /) -> Array:
    """Return the eigenvalues of `eigh`, without the work of finding the vectors.

    >>> gh.linalg.eigvalsh(gh.asarray([[2, 1], [1, 2]], "float32")).numpy().round(4)
    array([1., 3.], dtype=float32)
    """
    a = stacks.matrices("eigvalsh", x, square=True)
    return _run(_EIGVALSH, a, _new(a, a.shape[-1], dtype=dtypes.real_of(a.dtype)))[0]


@op
def eig(x: Readable, /) -> EigResult:
    """Return the eigenvalues, in any order, and right eigenvectors of length 1. Both are complex.

    A matrix that is not finite gives NaN, and a `LinAlgError` at the next wait.

    >>> values, vectors = gh.linalg.eig(gh.asarray([[0, -1], [1, 0]], "float32"))
    >>> sorted(values.numpy().imag.round(4).tolist())
    [-1.0, 1.0]
    """
    a = stacks.matrices("eig", x, square=True)
    n, dtype = a.shape[-1], dtypes.promote(a.dtype, COMPLEX64)
    return EigResult(*_run(_EIG, a, _new(a, n, dtype=dtype), _new(a, n, n, dtype=dtype)))


@op
def eigvals(x: Readable, /) -> Array:
    """Return the eigenvalues of `eig`, without the work of finding the vectors.

    >>> gh.linalg.eigvals(gh.asarray([[3]], "float32")).numpy()
    array([3.+0.j], dtype=complex64)
    """
    a = stacks.matrices("eigvals", x, square=True)
    return _run(_EIGVALS, a, _new(a, a.shape[-1], dtype=dtypes.promote(a.dtype, COMPLEX64)))[0]


@op
def svd(x: Readable, /, *, full_matrices: bool = True) -> SVDResult:
    """Return the left singular vectors, the falling values, and the right vectors' adjoint.

    `U` and `Vh` are square, unless `full_matrices` is false; then each has a vector for each
    value. A matrix that is not finite gives NaN, and one with NaN also a `LinAlgError` at the
    next wait.

    >>> u, s, vh = gh.linalg.svd(gh.asarray([[0, 2, 0], [3, 0, 0]], "float32"))
    >>> u.shape, s.numpy().round(4).tolist(), vh.shape
    ((2, 2), [3.0, 2.0], (3, 3))
    """
    a = stacks.matrices("svd", x)
    (m, n), k = a.shape[-2:], min(a.shape[-2:])
    left, right = (m, n) if full_matrices else (k, k)
    values = _new(a, k, dtype=dtypes.real_of(a.dtype))
    s, u, vh = _run(_SVD, a, values, _new(a, m, left), _new(a, right, n))
    return SVDResult(u, s, vh)


@op
def svdvals(x: Readable, /) -> Array:
    """Return the singular values of `svd`, without the work of finding the vectors.

    >>> gh.linalg.svdvals(gh.asarray([[0, 2], [3, 0]], "float32")).numpy().round(4).tolist()
    [3.0, 2.0]
    """
    a = stacks.matrices("svdvals", x)
    return _run(_SVDVALS, a, _new(a, min(a.shape[-2:]), dtype=dtypes.real_of(a.dtype)))[0]
