"""QR in the form that LAPACK's `geqrf` leaves, which `linalg.qr(mode="raw")` returns."""

import gpuhal as gh
from gpuhal.arrays.array import Array


def reflectors(matrices: Array) -> tuple[Array, Array]:
    """Return the transpose of `R` with the Householder vectors below it, and their scales.

    It takes several launches for each column, since the libraries' routines do not give the scales.
    """
    columns = matrices.mT.copy()
    count = min(columns.shape[-2:])
    scales = gh.empty((*columns.shape[:-2], count), columns.dtype, columns.device)
    for j in range(count):
        column, later = columns[..., j, j:], columns[..., j + 1 :, j:]
        first, rest = column[..., :1].copy(), column[..., 1:]
        # With nothing to remove, LAPACK does not reflect.
        reflects = gh.any(rest != 0, axis=-1, keepdims=True) | (first.imag != 0)
        diagonal = gh.where(reflects, -gh.copysign(_length(column), first.real), first)
        scale = gh.where(reflects, (diagonal - first) / diagonal, 0)
        column[...] = gh.where(reflects, column / (first - diagonal), 0)
        column[..., 0] = 1
        vector = column[..., None, :]
        later -= (gh.conj(scale) * gh.vecdot(vector, later))[..., None] * vector
        column[..., :1], scales[..., j : j + 1] = diagonal, scale
    return columns, scales


def _length(vectors: Array) -> Array:
    """Return the norms along the last axis, scaled so that no square overflows."""
    sizes = gh.abs(vectors)
    greatest = gh.max(sizes, axis=-1, keepdims=True)
    return greatest * gh.sqrt(gh.sum(gh.square(sizes / greatest), axis=-1, keepdims=True))
