"""CuPy's binding of cuSOLVER.

Each routine asks for a workspace of its own size, refuses a shorter one, and overwrites all of it.
Unlike rocSOLVER's, each also writes its `info`.
"""
# ruff: noqa: N802, N803

import cupy

from cupy_backends import _linalg
from cupy_backends._linalg import create, destroy  # noqa: F401
from cupy_backends.cuda.api import runtime

CUSOLVER_EIG_MODE_NOVECTOR = 0
CUSOLVER_EIG_MODE_VECTOR = 1

_FILLS = {0: 122, 1: 121}
_EIGENVECTORS = {CUSOLVER_EIG_MODE_NOVECTOR: 213, CUSOLVER_EIG_MODE_VECTOR: 211}
_SINGULAR_VECTORS = {ord("A"): 191, ord("S"): 192, ord("N"): 194}
_OUT_OF_PLACE = 201
_JACOBI_SETTINGS = 1
_LARGEST_FOR_JACOBI = 32
_POISON = 0x7F


def _length(routine, *sizes):
    return 100 * len(routine) + 70 * sum(sizes)


def _use(t, work, given, routine, *sizes):
    if given is not None and given < _length(routine, *sizes):
        raise RuntimeError(f"CUSOLVER_STATUS_INVALID_VALUE: the workspace of {routine} is short")
    nbytes = _length(routine, *sizes) * _linalg.ITEMSIZES[t]
    runtime.memsetAsync(work, _POISON, nbytes, cupy.cuda.get_current_stream().ptr)


def _succeed(info):
    runtime.memsetAsync(info, 0, 4, cupy.cuda.get_current_stream().ptr)


def createSyevjInfo():
    return _JACOBI_SETTINGS


@_linalg.for_each_type
def potrf_bufferSize(t, handle, uplo, n, A, lda):
    return _length("potrf", n)


@_linalg.for_each_type
def potrf(t, handle, uplo, n, A, lda, work, lwork, devInfo):
    _use(t, work, lwork, "potrf", n)
    _linalg.call(f"rocsolver_{t}potrf", handle, _FILLS[uplo], n, A, lda, devInfo)


@_linalg.for_each_type
def potrfBatched(t, handle, uplo, n, Aarray, lda, infoArray, batchSize):
    _linalg.call(
        f"rocsolver_{t}potrf_batched", handle, _FILLS[uplo], n, Aarray, lda, infoArray, batchSize
    )


@_linalg.for_each_type
def getrf_bufferSize(t, handle, m, n, A, lda):
    return _length("getrf", m, n)


@_linalg.for_each_type
def getrf(t, handle, m, n, A, lda, work, devIpiv, devInfo):
    _use(t, work, None, "getrf", m, n)
    _linalg.call(f"rocsolver_{t}getrf", handle, m, n, A, lda, devIpiv, devInfo)


@_linalg.for_each_type
def getrs(t, handle, trans, n, nrhs, A, lda, devIpiv, B, ldb, devInfo):
    _linalg.call(
        f"rocsolver_{t}getrs", handle, _linalg.OPERATIONS[trans], n, nrhs, A, lda, devIpiv, B, ldb
    )
    _succeed(devInfo)


@_linalg.for_each_type
def geqrf_bufferSize(t, handle, m, n, A, lda):
    return _length("geqrf", m, n)


@_linalg.for_each_type
def geqrf(t, handle, m, n, A, lda, tau, work, lwork, devInfo):
    _use(t, work, lwork, "geqrf", m, n)
    _linalg.call(f"rocsolver_{t}geqrf", handle, m, n, A, lda, tau)
    _succeed(devInfo)


@_linalg.for_each_type
def orgqr_bufferSize(t, handle, m, n, k, A, lda, tau):
    return _length("orgqr", m, n)


@_linalg.for_each_type
def orgqr(t, handle, m, n, k, A, lda, tau, work, lwork, devInfo):
    _use(t, work, lwork, "orgqr", m, n)
    _linalg.call(f"rocsolver_{_linalg.spelt(t, 'orgqr')}", handle, m, n, k, A, lda, tau)
    _succeed(devInfo)


def _syev(t, handle, jobz, uplo, *operands):
    _linalg.call(
        f"rocsolver_{_linalg.spelt(t, 'syev')}",
        handle,
        _EIGENVECTORS[jobz],
        _FILLS[uplo],
        *operands,
    )


@_linalg.for_each_type
def syevd_bufferSize(t, handle, jobz, uplo, n, A, lda, W):
    return _length("syevd", n, jobz)


@_linalg.for_each_type
def syevd(t, handle, jobz, uplo, n, A, lda, W, work, lwork, info):
    _use(t, work, lwork, "syevd", n, jobz)
    _syev(t, handle, jobz, uplo, n, A, lda, W, work, info)


@_linalg.for_each_type
def syevjBatched_bufferSize(t, handle, jobz, uplo, n, A, lda, W, params, batchSize):
    return _length("syevjBatched", n, jobz, batchSize)


@_linalg.for_each_type
def syevjBatched(t, handle, jobz, uplo, n, A, lda, W, work, lwork, info, params, batchSize):
    if params != _JACOBI_SETTINGS or n > _LARGEST_FOR_JACOBI:
        raise RuntimeError("CUSOLVER_STATUS_INVALID_VALUE")
    _use(t, work, lwork, "syevjBatched", n, jobz, batchSize)
    real = _linalg.ITEMSIZES[t] // (2 if t in "cz" else 1)
    for i in range(batchSize):
        matrix, values = A + i * n * lda * _linalg.ITEMSIZES[t], W + i * n * real
        _syev(t, handle, jobz, uplo, n, matrix, lda, values, work, info + 4 * i)


@_linalg.for_each_type
def gesvd_bufferSize(t, handle, m, n):
    return _length("gesvd", m, n)


@_linalg.for_each_type
def gesvd(t, handle, jobu, jobvt, m, n, A, lda, S, U, ldu, VT, ldvt, Work, lwork, rwork, devInfo):
    _use(t, Work, lwork, "gesvd", m, n)
    jobs = _SINGULAR_VECTORS[jobu], _SINGULAR_VECTORS[jobvt]
    operands = A, lda, S, U, ldu, VT, ldvt, rwork or Work
    _linalg.call(f"rocsolver_{t}gesvd", handle, *jobs, m, n, *operands, _OUT_OF_PLACE, devInfo)
