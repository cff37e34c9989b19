"""`np.linalg` on our arrays, and so what `gh.linalg` composes, against NumPy's doubles."""

import inspect

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import gpuhal as gh
from gpuhal.numpy import linalg as ours
from tests.matrices import general, positive_definite

la = np.linalg
wide = pytest.mark.wide


def f32(*shape, seed=0):
    return general(shape, "float32", seed)


SQUARES, TALL, VECTOR = f32(2, 3, 3) + 3 * np.eye(3, dtype="f4"), f32(5, 3), f32(3, seed=1)
COMPLEX, RANK_ONE = general((2, 3, 3), "complex64"), np.ones((40, 34), "float32")
MATRIX_ORDERS = "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf

CALLS = {
    "cholesky": (lambda a: la.cholesky(a, upper=True), positive_definite((3, 3), "float32")),
    "solve": (lambda a: la.solve(a, b=VECTOR), SQUARES),
    "inv, det": (lambda a: (la.inv(a), la.det(a), *la.slogdet(a)), SQUARES),
    "qr": (lambda a: (abs(la.qr(a, "r")), abs(la.qr(a).Q), la.qr(a, "complete").R[3:]), TALL),
    "eigh": (lambda a: (la.eigh(a, "U").eigenvalues, la.eigvalsh(a, UPLO="u")), SQUARES),
    "real eig": (lambda a: (np.sort(la.eigvals(a)), la.eig(a)[1][:0]), np.triu(SQUARES)),
    "svd": (lambda a: (la.svd(a, False).S, la.svd(a, compute_uv=False), la.svdvals(a)), TALL),
    "hermitian": (lambda a: (la.svd(a, hermitian=True).S, la.matrix_rank(a, None, True)), SQUARES),
    "rank": (
        lambda a: [la.matrix_rank(a, tol) for tol in (None, 2.5, np.float32([0, 9]))],
        SQUARES,
    ),
    "relative rank": (lambda a: (la.matrix_rank(a, rtol=0.6), la.matrix_rank(a[0, 0])), SQUARES),
    "powers": (lambda a: [la.matrix_power(a, n) for n in (0, 1, 2, 5, -1, -3)], SQUARES),
    "norm": (lambda a: (la.norm(a), la.norm(a, keepdims=True), la.norm(a, axis=1)), SQUARES),
    "vector norms": (lambda a: [la.norm(a, p, -1, True) for p in (1, np.inf, -np.inf)], SQUARES),
    "matrix norms": (lambda a: [la.norm(a, p, (2, 1), True) for p in MATRIX_ORDERS], SQUARES),
    "cond": (lambda a: [la.cond(a, p) for p in (None, -2, 1, "fro")], SQUARES),
    "singular cond": (lambda a: (la.cond(a), la.cond(a, 1)), np.zeros((2, 3, 3), "float32")),
    "cross": (lambda a: (la.cross(a, VECTOR), la.cross(a[0], a, axis=-2)), SQUARES),
    "diagonals": (lambda a: (la.diagonal(a, offset=1), la.trace(a, offset=-1)), SQUARES),
    "products": (lambda a: (la.outer(a, a), la.vecdot(a, a), la.matmul(a, a)), VECTOR),
    "tensordot": (lambda a: la.tensordot(a, la.matrix_transpose(a), axes=1), TALL),
    "multi_dot": (
        lambda a: (la.multi_dot([VECTOR, a.T, a, VECTOR]), la.multi_dot([a, VECTOR])),
        TALL,
    ),
    "tensorsolve": (lambda a: la.tensorsolve(a, np.ones((2, 2), "f4"), (0,)), f32(4, 2, 2)),
    "tensorinv": (lambda a: la.tensorinv(a, 1), f32(4, 2, 2)),
    "pinv": (lambda a: (la.pinv(a), la.pinv(a.T, 0.7), la.pinv(a, rtol=None)), TALL),
    "lstsq": (lambda a: (*la.lstsq(a, a[:, 0] ** 2), *la.lstsq(a.T, a.T[:, :2], -1)), TALL),
}
WIDE_CALLS = {
    "other norms": (
        lambda a: [la.vector_norm(a, axis=(0, 2), ord=p) for p in (0, 3, -1.5)],
        SQUARES,
    ),
    "complex lengths": (
        lambda a: [la.norm(z, axis=k) for z in (a, a.T, a[..., ::2], a[:0]) for k in (None, 0, 2)],
        COMPLEX,
    ),
    "complex norms": (lambda a: [la.matrix_norm(a, ord=p) for p in MATRIX_ORDERS], COMPLEX),
    "complex pinv": (lambda a: (la.pinv(a), la.pinv(a, hermitian=True) @ a[:, :, :0]), COMPLEX),
    "complex diagonal": (
        lambda a: (
            la.svd(a, True, False, True),
            la.pinv(a, hermitian=True),
            la.matrix_rank(a - 1, None, True),
        ),
        np.complex64([[1 + 1j]]),
    ),
    "complex lstsq": (lambda a: la.lstsq(a[0, :, :2], a[1]), COMPLEX),
    "complex upper": (lambda a: abs(la.eigh(a, "U").eigenvectors.mT @ a), COMPLEX),
    "deficient lstsq": (lambda a: la.lstsq(a, a[:, 0])[:3], RANK_ONE),
    "empty lstsq": (lambda a: (*la.lstsq(a[:0], a[:0, 0]), *la.lstsq(a[:, :0], a)), TALL),
    "integers": (
        lambda a: (la.norm(a), la.matrix_power(a, 3), la.det(a)),
        np.int64([[1, 2], [3, 5]]),
    ),
}


def parts(result):
    return result if isinstance(result, tuple | list) else [result]


@pytest.mark.parametrize("name", [*CALLS, *(pytest.param(k, marks=wide) for k in WIDE_CALLS)])
def test_results_are_numpys(libraries, name):
    call, a = (CALLS | WIDE_CALLS)[name]
    precise = a.astype(np.promote_types(a.dtype, "float64"))
    results = map(parts, (call(gh.asarray(a)), call(a), call(precise)))
    for found, like, want in zip(*results, strict=True):
        assert isinstance(found, gh.Array)
        assert (found.shape, found.dtype) == (np.shape(like), np.asarray(like).dtype)
        scale = np.max(abs(want), initial=1, where=np.isfinite(want))
        np.testing.assert_allclose(found.numpy(), want, rtol=0, atol=1e-5 * scale)


def test_the_names_and_signatures_are_numpys():
    def outline(function):
        return [
            (p.name, p.kind, None if type(p.default) in (object, type(np._NoValue)) else p.default)
            for p in inspect.signature(function).parameters.values()
        ]

    assert sorted(ours.__all__) == sorted(la.__all__)
    for name in set(la.__all__) - {"LinAlgError"}:
        assert outline(getattr(ours, name)) == outline(getattr(la, name)), name


def test_host_data_is_uploaded():
    found = ours.solve(np.float32([[2]]), [np.float32(3)])
    assert (type(found), found.item()) == (gh.Array, 1.5)


@pytest.mark.parametrize(
    "call",
    [
        la.inv,
        la.cholesky,
        lambda a: la.solve(a, a),
        lambda a: la.matrix_power(a, -1),
        lambda a: la.tensorinv(a, 1),
        lambda a: la.svd(a * np.nan),
        lambda a: la.eigvals(a * np.nan),
        lambda a: la.norm(a * np.nan, 2),
        lambda a: la.det(a[0]),
        lambda a: la.lstsq(a, a[:1]),
        lambda a: la.cond(a[:0]),
        lambda a: la.multi_dot([a, a[0], a]),
    ],
)
def test_the_error_is_raised_at_the_call_and_only_there(libraries, call, device):
    for a in np.zeros((2, 2), "float32"), gh.zeros((2, 2), "float32"):
        with pytest.raises(LinAlgError):
            call(a)
    device.synchronize()


def test_in_a_plan_the_error_comes_with_the_next_wait():
    plan = gh.plan(lambda a: la.inv(a), gh.eye(2, dtype="float32"))
    found = plan(gh.zeros((2, 2), "float32"))
    with pytest.raises(LinAlgError, match="singular"):
        found.numpy()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: la.norm(a, 3), "matrix_norm: ord must be one of"),
        (lambda a: la.norm(a[0], "fro"), "vector_norm: ord must be a real number"),
        (lambda a: la.norm(a[None], 1), "needs one axis or two"),
        (lambda a: la.cross(a, a), "must have 3 along axis -1"),
        (lambda a: la.outer(a, a), "must have one axis"),
        (lambda a: la.qr(a, "thin"), "qr: mode must be one of"),
        (lambda a: la.eigh(a, "X"), "eigh: UPLO must be one of"),
        (lambda a: la.pinv(a, 0.1, rtol=0.1), "not both"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(gh.ones((2, 2), "float32"))


def test_multi_dot_takes_the_cheapest_order():
    assert ours._cheapest_splits([10, 100, 5, 50])[0, 3] == 2
    assert ours._cheapest_splits([50, 5, 100, 10])[0, 3] == 1
