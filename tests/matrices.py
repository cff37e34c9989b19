"""Matrices for tests of linear algebra, and the bound within which factors must multiply back."""

import numpy as np

BOUND = 8
"""Times `eps * sqrt(n)`, relative to the product of the factors' largest row and column."""


def adjoint(x):
    return x.conj().mT


def extended(x):
    x = np.asarray(x)
    return x.astype(np.promote_types(x.dtype, np.longdouble))


def general(shape, dtype, seed=0):
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *shape))
    return np.asarray(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real, dtype)


def positive_definite(shape, dtype, seed=0):
    x = general(shape, np.promote_types(dtype, "float64"), seed)
    square = x @ adjoint(x) + np.eye(shape[-1])
    return ((square + adjoint(square)) / 2).astype(dtype)


def assert_product(want, left, right):
    """Check `left @ right`, in extended precision, by the backward error of each matrix."""
    eps = np.finfo(np.asarray(right).dtype).eps
    want, left, right = map(extended, (want, left, right))
    got = left @ right
    assert got.shape == want.shape
    rows, columns = np.linalg.norm(left, axis=-1), np.linalg.norm(right, axis=-2)
    scale = rows.max(-1, initial=0) * columns.max(-1, initial=0)
    error = abs(got - want).max((-2, -1), initial=0)
    assert np.all(error <= BOUND * eps * left.shape[-1] ** 0.5 * scale), (error / scale).max() / eps


def assert_orthonormal(q):
    """Check that the columns are."""
    q = np.asarray(q)
    n = q.shape[-1]
    assert_product(np.broadcast_to(np.eye(n), (*q.shape[:-2], n, n)), adjoint(q), q)
