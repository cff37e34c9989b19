"""QR, eigenvalues and singular values. `tests.matrices` states the bound on the errors."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import gpuhal as gh
from gpuhal import linalg
from gpuhal.dispatch import registry, vendor_libraries
from tests.matrices import adjoint, assert_orthonormal, assert_product, general
from tests.support import assert_equal, assert_same_bits

WIDE = [pytest.param(dtype, marks=pytest.mark.wide) for dtype in ("float64", "complex128")]
each_dtype = pytest.mark.parametrize("dtype", ["float32", "complex64", *WIDE])
each_shape = pytest.mark.parametrize(
    "shape", [(1, 1), (2, 3, 5, 3), (2, 3, 6), (40, 33), (33, 40)], ids=str
)
each_square = pytest.mark.parametrize("shape", [(1, 1), (2, 3, 4, 4), (35, 35)], ids=str)


def parts(result):
    return result if isinstance(result, tuple) else [result]


def check_qr(a, x):
    for mode, columns in ("reduced", min(a.shape[-2:])), ("complete", a.shape[-2]):
        q, r = linalg.qr(x, mode=mode)
        assert (q.shape[-1], q.dtype, r.dtype) == (columns, a.dtype, a.dtype)
        assert_orthonormal(q)
        assert_product(a, q, r)
        assert not np.tril(r.numpy(), -1).any()


def check_svd(a, x):
    (m, n), k = a.shape[-2:], min(a.shape[-2:])
    for full in True, False:
        u, s, vh = (each.numpy() for each in linalg.svd(x, full_matrices=full))
        assert (u.shape[-1], vh.shape[-2]) == ((m, n) if full else (k, k))
        assert_orthonormal(u)
        assert_orthonormal(adjoint(vh))
        for values in s, linalg.svdvals(x).numpy():
            assert values.dtype == np.finfo(a.dtype).dtype
            assert np.all(np.diff(values, append=0) <= 0)
            assert_product(a, u[..., :k] * values[..., None, :], vh[..., :k, :])


@each_dtype
@each_shape
@pytest.mark.parametrize("check", [check_qr, check_svd])
def test_qr_and_svd(libraries, dtype, shape, check):
    whole = general(shape, dtype)
    x = gh.asarray(whole)
    check(whole[..., ::-1], x[..., ::-1])
    assert_same_bits(x, whole)


@pytest.mark.parametrize("a", [[[0, 1], [0, 2]], np.eye(3), np.zeros((3, 3))])
def test_degenerate_matrices_multiply_back(libraries, a):
    check_qr(np.float32(a), np.float32(a))
    check_svd(np.float32(a), np.float32(a))


@each_dtype
@each_square
def test_eigh_reads_the_lower_triangle(libraries, dtype, shape):
    a = general(shape, dtype)
    a += adjoint(a)
    x = gh.asarray(np.where(np.tri(shape[-1], dtype=bool), a, np.nan))
    found = linalg.eigh(x)
    v = found.eigenvectors.numpy()
    assert_orthonormal(v)
    for w in found.eigenvalues.numpy(), linalg.eigvalsh(x).numpy():
        assert w.dtype == np.finfo(dtype).dtype
        assert np.all(np.diff(w) >= 0)
        assert_product(a, v * w[..., None, :], adjoint(v))


@each_dtype
@each_square
def test_eig(libraries, dtype, shape):
    a = general(shape, dtype)
    w, v = (each.numpy() for each in linalg.eig(a))
    assert w.dtype == v.dtype == np.promote_types(dtype, "complex64")
    assert_product(v * w[..., None, :], a, v)
    assert_orthonormal(v.mT[..., None])
    distances = abs(linalg.eigvals(a).numpy()[..., None] - w[..., None, :])
    assert distances.min(-2).max() <= 100 * shape[-1] * np.finfo(dtype).eps


def test_the_eigenvalues_of_a_huge_matrix_keep_its_scale():
    found = linalg.eigvals(np.diag(np.full(35, 1e30, "float32"))).numpy()
    np.testing.assert_allclose(found, 1e30, rtol=1e-6)


@pytest.mark.parametrize("name", ["eigh", "eigvalsh", "eig", "eigvals", "svd", "svdvals"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_spoils_only_itself(libraries, name, bad):
    a = general((3, 4, 4), "complex64")
    a[1, 3, 2] = complex(0, bad)
    found = parts(getattr(linalg, name)(a))
    if np.isnan(bad) or not name.startswith("svd"):
        with pytest.raises(LinAlgError, match=rf"{name}: the matrix at \[1\] of the batch has NaN"):
            found[0].numpy()
    for each in found:
        spoilt = np.isnan(each.numpy()).reshape(3, -1)
        assert spoilt.all(1).tolist() == spoilt.any(1).tolist() == [False, True, False]


@pytest.mark.parametrize("shape", [(0, 0), (2, 3, 0), (0, 3), (0, 2, 2)], ids=str)
def test_empty(shape):
    a = np.zeros(shape, "float32")
    calls = [("qr", {}), ("qr", {"mode": "complete"}), ("svd", {}), ("svdvals", {}), ("pinv", {})]
    calls += [("svd", {"full_matrices": False})] + [("eigh", {})] * (shape[-1] == shape[-2])
    for name, options in calls:
        found, want = (parts(getattr(xp, name)(a, **options)) for xp in (linalg, np.linalg))
        for ours, theirs in zip(found, want, strict=True):
            assert_equal(ours, theirs)


def test_without_a_library_they_are_declared_emulation(own_kernels, monkeypatch):
    monkeypatch.setattr(registry, "_warned", set())
    verdicts = {name: gh.support(name, "float32").status for name in ("qr", "svd", "eigh", "solve")}
    assert [*verdicts.values()] == ["emulated"] * 3 + ["native"]
    with pytest.warns(gh.EmulationWarning, match="svd is emulated .* needs a library"):
        linalg.svd(np.eye(2, dtype="float32"))


def test_a_problem_that_the_library_declines_is_refused_with_the_cure(monkeypatch):
    if gh.support("qr", "float32").library is None:
        pytest.skip("the device has no library for QR")
    monkeypatch.setattr(vendor_libraries, "prepare", lambda *_: None)
    with pytest.raises(gh.UnsupportedError, match=r'beyond .* gh.libraries\("off"\)'):
        linalg.qr(np.eye(2, dtype="float32"))


@pytest.mark.parametrize("name", ["qr", "eigh", "eig", "svd", "pinv"])
def test_a_plan_replays_the_library(name):
    if gh.support(name.replace("pinv", "svd"), "float32").library is None:
        pytest.skip("it is emulated here, which no plan can replay")
    function = getattr(linalg, name)
    first, second = (gh.asarray(general((2, 4, 4), "float32", seed)) for seed in (0, 1))
    plan = gh.plan(lambda x: function(x), first)
    for found, want in zip(parts(plan(second)), parts(function(second)), strict=True):
        assert_same_bits(found, want.numpy())
