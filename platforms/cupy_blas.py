"""Matrix products by cuBLAS or hipBLAS."""

import numpy as np
from cupy_backends.cuda.libs import cublas

from gpuhal.hal import Problem
from gpuhal.platforms.cupy_session import Session, Work, typed
from gpuhal.platforms.library_layouts import MOST_ELEMENTS, blas_matrices

_ONE_AND_ZERO = {char: np.array([1, 0], char) for char in "fdFD"}  # passed by their addresses


def product(session: Session, problem: Problem) -> Work | None:
    """BLAS is column-major, so it is asked for the transpose of `y`, which is `b.mT @ a.mT`."""
    (batch, m, n), _, dtype = problem.operands[0]
    k = problem.operands[1].shape[2]
    first, second = map(blas_matrices, problem.operands[1:])
    if max(batch, m, n, k, first.leading_dimension, second.leading_dimension) > MOST_ELEMENTS:
        return None
    gemm = typed(cublas, dtype, "gemmStridedBatched" if batch > 1 else "gemm")
    turns = [cublas.CUBLAS_OP_T if x.by_columns else cublas.CUBLAS_OP_N for x in (second, first)]
    one = _ONE_AND_ZERO[dtype.char].ctypes.data
    zero = one + dtype.itemsize
    lda, ldb = first.leading_dimension, second.leading_dimension

    def single(y: int, a: int, b: int) -> None:
        gemm(session.handle(cublas), *turns, n, m, k, one, b, ldb, a, lda, zero, y, n)

    def batched(y: int, a: int, b: int) -> None:
        factors = b, ldb, second.batch_stride, a, lda, first.batch_stride
        gemm(session.handle(cublas), *turns, n, m, k, one, *factors, zero, y, n, m * n, batch)

    return Work(batched if batch > 1 else single)
