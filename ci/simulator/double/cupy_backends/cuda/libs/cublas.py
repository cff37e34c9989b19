"""CuPy's binding of cuBLAS."""
# ruff: noqa: N802, N803

from cupy_backends import _linalg
from cupy_backends._linalg import create, destroy  # noqa: F401

CUBLAS_OP_N = 0
CUBLAS_OP_T = 1
CUBLAS_FILL_MODE_LOWER = 0


@_linalg.for_each_type
def gemm(t, handle, transa, transb, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc):
    turns = _linalg.OPERATIONS[transa], _linalg.OPERATIONS[transb]
    _linalg.call(
        f"hipblas{t.upper()}gemm", handle, *turns, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc
    )


@_linalg.for_each_type
def gemmStridedBatched(
    t,
    handle,
    transa,
    transb,
    m,
    n,
    k,
    alpha,
    A,
    lda,
    strideA,
    B,
    ldb,
    strideB,
    beta,
    C,
    ldc,
    strideC,
    batchCount,
):
    turns = _linalg.OPERATIONS[transa], _linalg.OPERATIONS[transb]
    operands = alpha, A, lda, strideA, B, ldb, strideB, beta, C, ldc, strideC
    _linalg.call(
        f"hipblas{t.upper()}gemmStridedBatched", handle, *turns, m, n, k, *operands, batchCount
    )


@_linalg.for_each_type
def getrfBatched(t, handle, n, Aarray, lda, PivotArray, infoArray, batchSize):
    operands = Aarray, lda, PivotArray, infoArray
    _linalg.call(f"hipblas{t.upper()}getrfBatched", handle, n, *operands, batchSize)


@_linalg.for_each_type
def getrsBatched(t, handle, trans, n, nrhs, Aarray, lda, devIpiv, Barray, ldb, info, batchSize):
    operands = Aarray, lda, devIpiv, Barray, ldb, info
    _linalg.call(
        f"hipblas{t.upper()}getrsBatched",
        handle,
        _linalg.OPERATIONS[trans],
        n,
        nrhs,
        *operands,
        batchSize,
    )
