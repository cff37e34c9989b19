"""Factorisations by the host's LAPACK.

SciPy's works in place, in the device's memory, and in single precision too, but takes a call from
Python for each matrix. NumPy's loops over a stack in C, but works on copies in double precision.
So small matrices go to NumPy, and large ones to SciPy where that is installed.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuhal.hal import Library
from gpuhal.platforms.opencl.host.blas import library_of

Stack = NDArray[Any]

_LEAST_SIZE_FOR_SCIPY = 32 * 32  # elements of one matrix
_SIZE_OF_A_PART = 2**16  # elements that NumPy gets at a time, which bounds its copies
_IN_PLACE = {"overwrite_a": True, "check_finite": False}


@cache
def _scipy() -> Any:
    """Return `scipy.linalg`, or None."""
    try:
        return import_module("scipy.linalg")
    except ImportError:
        return None


def find(name: str, dtype: np.dtype[Any]) -> Library:
    if name != "lu":
        return library_of(np, "lapack")
    if _scipy() is None:
        return Library("SciPy", "It cannot be imported, and NumPy has no LU. Install scipy.")
    return library_of(import_module("scipy"), "lapack")


def _for_each(
    by_scipy: Callable[..., None], by_numpy: Callable[..., None], info: Stack, *stacks: Stack
) -> None:
    """Call one function on each matrix, or the other on parts of the stacks, and note failures."""
    info[...] = 0
    size = stacks[0][0].size
    in_place = size >= _LEAST_SIZE_FOR_SCIPY and _scipy() is not None
    step = 1 if in_place else max(_SIZE_OF_A_PART // size, 1)
    parts = [range(len(info))[start : start + step] for start in range(0, len(info), step)]
    while parts:
        part = parts.pop()
        try:
            if in_place:
                by_scipy(*(stack[part.start] for stack in stacks))
            else:
                by_numpy(*(stack[part.start : part.stop] for stack in stacks))
        except np.linalg.LinAlgError:  # NumPy does not say which of its matrices failed
            if len(part) == 1:
                info[part.start] = 1
            else:
                parts += part[: len(part) // 2], part[len(part) // 2 :]


def _store(results: Any, *targets: Stack) -> None:
    """Store each result, unless it was computed in its place."""
    for result, target in zip(results, targets, strict=True):
        if not np.may_share_memory(result, target):
            target[...] = result


def _call(name: str, a: Stack, *others: Stack, **options: Any) -> list[Any]:
    """Call one of LAPACK's routines, and return its results but for the status."""
    routine = _scipy().get_lapack_funcs(name, dtype=a.dtype)
    *results, status = routine(a, *others, overwrite_a=True, **options)
    if status:
        raise np.linalg.LinAlgError(name)
    return list(results)


def cholesky(a: Stack, info: Stack) -> None:
    _for_each(
        lambda a: _store(_call("potrf", a, lower=True, clean=False), a),
        lambda a: _store([np.linalg.cholesky(a)], a),
        info,
        a,
    )


def lu(a: Stack, pivots: Stack, info: Stack) -> None:
    getrf = _scipy().get_lapack_funcs("getrf", dtype=a.dtype)
    for place, matrix in enumerate(a):
        factors, pivots[place], info[place] = getrf(matrix, overwrite_a=True)
        _store([factors], matrix)
    pivots += 1  # SciPy counts from 0


def solve(a: Stack, b: Stack, info: Stack) -> None:
    _for_each(
        lambda a, b: _store(_call("gesv", a, b, overwrite_b=True)[-1:], b),
        lambda a, b: _store([np.linalg.solve(a, b)], b),
        info,
        a,
        b,
    )


def qr(a: Stack, *q: Stack) -> None:
    full = bool(q) and q[0].shape[2] > min(a.shape[1:])

    def store(a: Stack, q: tuple[Stack, ...], *factors: Stack) -> None:
        _store(factors[:-1], *q)  # first, since SciPy may have made Q in the place of `a`
        a[..., : factors[-1].shape[-2], :] = factors[-1]

    def by_scipy(a: Stack, *q: Stack) -> None:
        if q:
            store(a, q, *_scipy().qr(a, mode="full" if full else "economic", **_IN_PLACE))
        else:
            _store(_scipy().qr(a, mode="raw", **_IN_PLACE)[0][:1], a)

    def by_numpy(a: Stack, *q: Stack) -> None:
        if q:
            store(a, q, *np.linalg.qr(a, "complete" if full else "reduced"))
        else:
            store(a, q, np.asarray(np.linalg.qr(a, "r")))

    _for_each(by_scipy, by_numpy, np.empty(len(a), np.int32), a, *q)


def eigh(a: Stack, w: Stack, info: Stack, vectors: bool) -> None:
    def by_scipy(a: Stack, w: Stack) -> None:
        found = _scipy().eigh(a, eigvals_only=not vectors, driver="evd", **_IN_PLACE)
        _store(found, w, a) if vectors else _store([found], w)

    def by_numpy(a: Stack, w: Stack) -> None:
        _store(np.linalg.eigh(a), w, a) if vectors else _store([np.linalg.eigvalsh(a)], w)

    _for_each(by_scipy, by_numpy, info, a, w)


def eig(a: Stack, w: Stack, info: Stack, *v: Stack) -> None:
    # The LAPACK in some of SciPy's wheels returns the eigenvalues of a very large or small matrix
    # without undoing its own scaling, so NumPy's takes every size.
    def by_numpy(a: Stack, w: Stack, *v: Stack) -> None:
        _store(np.linalg.eig(a) if v else [np.linalg.eigvals(a)], w, *v)

    _for_each(by_numpy, by_numpy, info, a, w, *v)


def svd(a: Stack, s: Stack, info: Stack, *vectors: Stack) -> None:
    full = bool(vectors) and vectors[0].shape[2] > a.shape[2]

    def by(function: Callable[..., Any], **options: Any) -> Callable[..., None]:
        def factorise(a: Stack, s: Stack, *vectors: Stack) -> None:
            found = function(a, full_matrices=full, compute_uv=bool(vectors), **options)
            _store(found, vectors[0], s, vectors[1]) if vectors else _store([found], s)

        return factorise

    _for_each(by(_scipy() and _scipy().svd, **_IN_PLACE), by(np.linalg.svd), info, a, s, *vectors)
