"""Linear algebra on the matrices in an array's last two axes: the Array API's extension.

A matrix that cannot be factorised gives NaN, and the next wait raises a `LinAlgError` that names
its place in the batch. That is NumPy's own class. No function changes its input.
"""

from numpy.linalg import LinAlgError

from gpuhal.ops.contractions import matmul, tensordot, vecdot
from gpuhal.ops.linalg.decompositions import eig, eigh, eigvals, eigvalsh, qr, svd, svdvals
from gpuhal.ops.linalg.norms import matrix_norm, matrix_rank, pinv, vector_norm
from gpuhal.ops.linalg.products import cross, diagonal, matrix_power, outer, trace
from gpuhal.ops.linalg.systems import cholesky, det, inv, slogdet, solve
from gpuhal.ops.shaping.views import matrix_transpose

__all__ = [
    "LinAlgError",
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]
