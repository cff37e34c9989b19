"""Each result is multiplied back in extended precision, so no other LAPACK is the oracle."""

import numpy as np
import pytest

from gpuhal.platforms.opencl.host import lapack
from tests.matrices import (
    adjoint,
    assert_orthonormal,
    assert_product,
    general,
    positive_definite,
)

each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
# Libraries have other routines for batches, and for small matrices.
each_size = pytest.mark.parametrize(("batch", "n"), [(1, 1), (1, 5), (9, 4), (1, 40), (3, 35)])
TALL = [(1, 1, 1), (1, 6, 1), (5, 7, 4), (4, 3, 3), (1, 45, 34), (2, 36, 36)]


def by_columns(x):
    return x.mT.copy().mT


def unset(shape, dtype):
    x = np.full(shape, 77, dtype)
    return by_columns(x) if len(shape) == 3 else x


def real(dtype):
    return np.finfo(dtype).dtype


def with_spoilt_upper_triangle(a):
    return by_columns(np.where(np.tri(a.shape[-1], dtype=bool), a, a.dtype.type(-99)))


@each_dtype
@each_size
def test_cholesky(solve, dtype, batch, n):
    a = positive_definite((batch, n, n), dtype)
    got, info = solve("cholesky", [with_spoilt_upper_triangle(a), unset([batch], "int32")], [])
    assert not info.any()
    assert_product(a, np.tril(got), adjoint(np.tril(got)))
    assert np.all(got.diagonal(0, 1, 2).real > 0)


@pytest.mark.parametrize("n", [3, 35])
def test_cholesky_fails_only_where_a_matrix_is_not_positive_definite(solve, n):
    a = positive_definite((5, n, n), "float32")
    a[1, -1, -1] = a[4, 0, 0] = -1
    got, info = solve("cholesky", [by_columns(a), unset([5], "int32")], [])
    assert info.nonzero()[0].tolist() == [1, 4]
    assert_product(a[info == 0], np.tril(got[info == 0]), np.tril(got[info == 0]).mT)


def check_lu(solve, a):
    batch, n, _ = a.shape
    operands = [by_columns(a), unset([batch, n], "int32"), unset([batch], "int32")]
    got, pivots, info = solve("lu", operands, [])
    swapped = a.copy()
    for place, row in np.ndindex(batch, n):
        rows = [row, pivots[place, row] - 1]
        swapped[place, rows] = swapped[place, rows[::-1]]
    assert_product(swapped, np.tril(got, -1) + np.eye(n, dtype=a.dtype), np.triu(got))
    assert abs(np.tril(got, -1)).max() <= 1.5  # complex pivots are chosen by |re| + |im|
    return info


@each_dtype
@each_size
def test_lu(solve, dtype, batch, n):
    assert not check_lu(solve, general((batch, n, n), dtype)).any()


@pytest.mark.parametrize("n", [3, 35])
def test_lu_factorises_a_singular_matrix(solve, n):
    a = general((3, n, n), "float32")
    a[1, :, 1] = 0
    assert check_lu(solve, a).nonzero()[0].tolist() == [1]


@each_dtype
@each_size
@pytest.mark.parametrize("columns", [1, 6])
def test_solve(solve, dtype, batch, n, columns):
    a, b = general((batch, n, n), dtype), general((batch, n, columns), dtype, seed=1)
    _, x, info = solve("solve", [by_columns(a), by_columns(b), unset([batch], "int32")], [])
    assert not info.any()
    assert_product(b, a, x)


@pytest.mark.parametrize("n", [3, 35])
def test_solve_fails_only_where_a_matrix_is_singular(solve, n):
    a, b = general((5, n, n), "float32"), general((5, n, 2), "float32", seed=1)
    a[2, :, -1] = 0
    _, x, info = solve("solve", [by_columns(a), by_columns(b), unset([5], "int32")], [])
    assert info.nonzero()[0].tolist() == [2]
    assert_product(b[info == 0], a[info == 0], x[info == 0])


@each_dtype
@pytest.mark.parametrize("shape", [*TALL, (3, 4, 7), (1, 33, 41)])
def test_qr(solve, dtype, shape):
    a, (batch, m, n) = general(shape, dtype), shape
    for columns in {min(m, n), m}:
        r, q = solve("qr", [by_columns(a), unset([batch, m, columns], dtype)], [])
        assert_orthonormal(q)
        assert_product(a, q, np.triu(r)[:, :columns])
    (r,) = solve("qr", [by_columns(a)], [])
    assert_product(a, q[..., : min(m, n)], np.triu(r)[:, : min(m, n)])


@each_dtype
@each_size
def test_eigh(solve, dtype, batch, n):
    a = general((batch, n, n), dtype)
    a += adjoint(a)
    rest = [unset([batch, n], real(dtype)), unset([batch], "int32")]
    v, w, info = solve("eigh", [with_spoilt_upper_triangle(a), *rest], [], True)
    _, alone, other_info = solve("eigh", [with_spoilt_upper_triangle(a), *rest], [], False)
    assert not info.any()
    assert not other_info.any()
    assert_orthonormal(v)
    for values in w, alone:
        assert np.all(np.diff(values) >= 0)
        assert_product(a, v * values[:, None], adjoint(v))


@each_dtype
@each_size
def test_eig(solve, dtype, batch, n):
    a, wide = general((batch, n, n), dtype), np.promote_types(dtype, "complex64")
    operands = [by_columns(a), unset([batch, n], wide), unset([batch], "int32")]
    _, w, info, v = solve("eig", [*operands, unset(a.shape, wide)], [])
    _, alone, other_info = solve("eig", operands, [])
    assert not info.any()
    assert not other_info.any()
    assert_product(v * w[:, None], a, v)
    assert_orthonormal(v.mT[..., None])
    distances = abs(w[:, None] - alone[:, :, None])
    assert max(distances.min(1).max(), distances.min(2).max()) <= 100 * n * np.finfo(dtype).eps


@each_dtype
@pytest.mark.parametrize("shape", TALL)
def test_svd(solve, dtype, shape):
    a, (batch, m, n) = general(shape, dtype), shape
    operands = [by_columns(a), unset([batch, n], real(dtype)), unset([batch], "int32")]
    _, alone, info = solve("svd", operands, [])
    assert not info.any()
    for columns in {n, m}:
        vectors = [unset([batch, m, columns], dtype), unset([batch, n, n], dtype)]
        _, s, info, u, vh = solve("svd", operands + vectors, [])
        assert not info.any()
        assert_orthonormal(u)
        assert_orthonormal(vh)
        for values in s, alone:
            assert np.all(np.diff(values, append=0) <= 0)
            assert_product(a, u[..., :n] * values[:, None], vh)


@pytest.mark.parametrize("a", [np.zeros((1, 3, 3)), np.eye(3)[None], np.ones((2, 3, 3))])
def test_svd_of_repeated_values(solve, a):
    a, batch = a.astype("float32"), len(a)
    operands = [by_columns(a), unset([batch, 3], a.dtype), unset([batch], "int32")]
    _, s, info, u, vh = solve("svd", operands + [unset(a.shape, a.dtype)] * 2, [])
    assert not info.any()
    assert_orthonormal(u)
    assert_product(a, u * s[:, None], vh)


def test_the_host_needs_only_numpy(solve, device, monkeypatch):
    if device.platform != "opencl":
        pytest.skip("only OpenCL has the host's libraries")
    monkeypatch.setattr(lapack, "_scipy", lambda: None)
    assert "Install scipy" in lapack.find("lu", np.dtype("float32")).missing
    test_cholesky_fails_only_where_a_matrix_is_not_positive_definite(solve, 35)
    test_solve_fails_only_where_a_matrix_is_singular(solve, 35)
    test_qr(solve, "float32", (1, 45, 34))
    test_eigh(solve, "float32", 1, 40)
    test_svd(solve, "float32", (1, 45, 34))
