"""Cholesky, and what LU gives. `tests.matrices` states the bound on the errors."""

import numpy as np
import pytest
from numpy.linalg import LinAlgError

import gpuhal as gh
from gpuhal import linalg
from gpuhal.kernels import background
from tests.matrices import adjoint, assert_product, extended, general, positive_definite
from tests.support import assert_equal, assert_same_bits, launches

WIDE = [pytest.param(dtype, marks=pytest.mark.wide) for dtype in ("float64", "complex128")]
each_dtype = pytest.mark.parametrize(
    "dtype", ["float32", pytest.param("complex64", marks=pytest.mark.wide), *WIDE]
)
SMALL, BLOCKED = 5, 35
SHAPES = [
    (1, 1),
    (2, 3, 4, 4),
    (2, 32, 32),
    (2, 33, 33),
    pytest.param((150, 150), marks=pytest.mark.large),
]
each_shape = pytest.mark.parametrize("shape", SHAPES, ids=str)
each_path = pytest.mark.parametrize("n", [SMALL, BLOCKED])


def identity_like(a):
    return np.broadcast_to(np.eye(a.shape[-1]), a.shape)


def reference_determinant(a):
    """Eliminate in extended precision, with complete pivoting."""
    a, product = extended(a), 1
    while a.size:
        i, j = np.unravel_index(abs(a).argmax(), a.shape)
        product *= a[i, j] * (-1) ** int(i + j)
        a = np.delete(np.delete(a - np.outer(a[:, j], a[i]) / a[i, j], i, 0), j, 1)
    return product


@each_dtype
@each_shape
def test_cholesky_reads_one_triangle(libraries, dtype, shape):
    a, lower = positive_definite(shape, dtype), np.tri(shape[-1], dtype=bool)
    factor = linalg.cholesky(np.where(lower, a, np.nan)).numpy()
    assert factor.dtype == dtype
    assert_product(a, factor, adjoint(factor))
    assert not np.triu(factor, 1).any()
    assert np.all(factor.diagonal(0, -2, -1).real > 0)
    upper = linalg.cholesky(np.where(lower.T, a, np.nan), upper=True).numpy()
    assert_product(a, adjoint(upper), upper)
    assert not np.tril(upper, -1).any()


@each_dtype
@each_shape
def test_solve_and_inv(libraries, dtype, shape):
    a, b = general(shape, dtype), general((*shape[:-1], 3), dtype, seed=1)
    x, y = gh.asarray(a), gh.asarray(b)
    solution, inverse = linalg.solve(x, y), linalg.inv(x)
    assert solution.dtype == inverse.dtype == dtype
    assert_product(b, a, solution)
    assert_product(identity_like(a), a, inverse)
    assert_same_bits(x, a)
    assert_same_bits(y, b)


@each_dtype
@each_shape
def test_det_and_slogdet(libraries, dtype, shape):
    n = shape[-1]
    a = general(shape, dtype) * (np.e / n) ** 0.5  # which keeps the determinant near 1
    want = np.reshape([*map(reference_determinant, a.reshape(-1, n, n))], shape[:-2])
    bound = 4 * np.finfo(dtype).eps * (np.linalg.cond(a) + n)
    found, (sign, logarithm) = linalg.det(a), linalg.slogdet(a)
    assert (found.dtype, sign.dtype, logarithm.dtype) == (dtype, dtype, np.finfo(dtype).dtype)
    assert np.all(abs(found.numpy() / want - 1) <= bound)
    assert np.all(abs(sign.numpy() - want / abs(want)) <= bound)
    assert np.all(abs(logarithm.numpy() - np.log(abs(want))) <= bound)


def test_complex_numbers(own_kernels):
    a, b = positive_definite((2, 3, 3), "complex64"), general((2, 3, 2), "complex64")
    assert_product(b, a, linalg.solve(a, b))
    upper = linalg.cholesky(a, upper=True).numpy()
    assert_product(a, adjoint(upper), upper)


@each_path
def test_only_the_whole_determinant_can_overflow(libraries, n):
    diagonal = np.ones(n, "float32")
    diagonal[:5] = 2.0**120, 2.0**120, -3, 2.0**-120, 2.0**-120
    assert linalg.det(np.diag(diagonal)).item() == -3
    huge = np.diag(np.full(n, 2.0**100, "float32"))
    assert linalg.det(huge).item() == np.inf
    assert linalg.slogdet(huge).logabsdet.item() == pytest.approx(100 * n * np.log(2), rel=1e-6)


@each_path
def test_a_singular_matrix_has_a_determinant(libraries, n):
    a = general((n, n), "float32")
    a[:, 2] = 0
    assert linalg.det(a).item() == 0
    assert [each.item() for each in linalg.slogdet(a)] == [0, -np.inf]


def test_pivoting_keeps_a_tiny_pivot_harmless():
    a = np.float32([[1e-20, 1], [1, 1]])
    assert_equal(linalg.solve(a, np.float32([1, 2])), np.float32([1, 1]))


@pytest.mark.parametrize("rows", [[[1, 2], [2, 4]], [[3, 6], [1, 2]], [[0]], [[7, 3], [7, 3]]])
def test_the_textbooks_singular_matrices(rows):
    with pytest.raises(LinAlgError, match="inv: the matrix is singular"):
        linalg.inv(np.float32(rows)).numpy()


@each_path
@pytest.mark.parametrize("name", ["cholesky", "inv", "solve"])
def test_the_next_wait_names_the_first_matrix_that_fails(libraries, n, name):
    a = positive_definite((2, 3, n, n), "float32")
    a[1, 0, -1] = a[1, 0, :, -1] = a[1, 2] = 0
    x, others = gh.asarray(a), [gh.ones(n, "float32")] * (name == "solve")
    for mode in "allow", "allow", "force":  # the second call runs from a schedule
        with gh.emulation(mode):
            found = getattr(linalg, name)(x, *others)
        with pytest.raises(LinAlgError, match=rf"{name}: the matrix at \[1, 0\] of the batch is"):
            found.numpy()
        spoilt = np.isnan(found.numpy()).reshape(6, -1)
        assert spoilt.all(1).tolist() == spoilt.any(1).tolist() == [0, 0, 0, 1, 0, 1]


@each_path
def test_nan_spreads_and_is_not_taken_for_a_zero_pivot(own_kernels, n):
    a = np.eye(n, dtype="float32")
    a[0, 0], a[1, 0] = 0, np.nan
    assert np.isnan(linalg.inv(a).numpy()).any()
    assert np.isnan(linalg.det(a).item())


@each_path
@pytest.mark.parametrize(
    ("left", "right"),
    [((), (4,)), ((3,), ()), ((2, 1), (3,)), ((1, 3), (2, 1)), ((2, 1, 2), (3, 1)), ((1,), (1, 1))],
)
def test_the_batches_of_solve_broadcast(n, left, right):
    a, b = general((*left, n, n), "float32"), general((*right, n, 2), "float32", seed=1)
    found = linalg.solve(a, b)
    assert_product(np.broadcast_to(b, (*np.broadcast_shapes(left, right), n, 2)), a, found)
    vector = b.reshape(-1, n, 2)[0, :, 0]
    want = np.broadcast_to(vector[:, None], (*left, n, 1))
    assert_product(want, a, linalg.solve(a, vector)[..., None])


def test_one_small_matrix_with_many_right_hand_sides():
    a, b = general((3, 3), "float32"), general((1100, 3, 1), "float32")
    x, y = gh.asarray(a), gh.asarray(b)
    with launches() as seen:
        found = linalg.solve(x, y)
    assert len(seen) == 1
    assert_product(b, a, found)


@each_path
def test_any_strides(libraries, n):
    whole = general((3, 2, 2 * n, n + 1), "float32")

    def view(x):
        return x[::-2, :, ::-2, 1:].mT

    a, x = view(whole), view(gh.asarray(whole))
    assert_product(identity_like(a), a, linalg.inv(x))
    assert_product(a[..., ::-3], a, linalg.solve(x, x[..., ::-3]))
    assert_same_bits(linalg.det(x), linalg.det(a.copy()).numpy())


@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 3, 3)])
def test_empty(shape):
    a = np.zeros(shape, "float32")
    for name in "cholesky", "inv", "det":
        assert_equal(getattr(linalg, name)(a), getattr(np.linalg, name)(a))
    for found, want in zip(linalg.slogdet(a), np.linalg.slogdet(a), strict=True):
        assert_equal(found, want)
    assert_equal(linalg.solve(a, a), a)
    assert linalg.solve(np.eye(2, dtype="float32"), np.ones((2, 0), "float32")).shape == (2, 0)


@pytest.mark.parametrize("n", [3, pytest.param(8, marks=pytest.mark.wide)])
def test_a_batch_takes_one_launch_and_its_sized_kernel_has_the_same_bits(n):
    a = general((1030, n, n), "float32")
    x, square = gh.asarray(a), gh.asarray(positive_definite(a.shape, "float32"))
    for function, operand in (linalg.inv, x), (linalg.det, x), (linalg.cholesky, square):
        with background.using("general"):
            want = function(operand[:20]).numpy()
        with background.using("wait"), launches() as seen:
            found = function(operand)
        assert len(seen) == 1
        assert_same_bits(found[:20], want)
    with background.using("wait"):
        assert_product(identity_like(a), a, linalg.inv(x))


@each_path
def test_a_plan_replays_with_new_values_and_errors(libraries, n):
    def step(a):
        return linalg.solve(linalg.cholesky(a), a), linalg.slogdet(a).logabsdet

    first, second = (gh.asarray(positive_definite((2, n, n), "float32", seed)) for seed in (0, 1))
    plan = gh.plan(step, first)
    for found, want in zip(plan(second), step(second), strict=True):
        assert_same_bits(found, want.numpy())
    second[1, 0, 0] = -1
    with pytest.raises(LinAlgError, match=r"cholesky: the matrix at \[1\]"):
        plan(second)[0].numpy()


@pytest.mark.large
@pytest.mark.parametrize("name", ["cholesky", "inv", "solve", "det"])
def test_extra_memory_is_at_most_twice_the_operands(own_kernels, memory, name):
    x = gh.asarray(positive_definite((256, 256), "float32"))
    arguments = [x, x.copy()] if name == "solve" else [x]
    before = memory.used
    memory.reset_peak()
    with gh.profile():  # whose calls have no schedule, and so free their scratch as they go
        found = getattr(linalg, name)(*arguments)
    assert memory.peak - before - found.nbytes <= 2 * len(arguments) * x.nbytes


def test_dtypes_are_numpys():
    assert_equal(linalg.inv([[2, 0], [0, 4]]), [[0.5, 0], [0, 0.25]])
    assert linalg.solve(np.eye(2, dtype="float32"), np.ones(2, "int8")).dtype == "float64"
    with pytest.raises(TypeError, match="det: x is float16"):
        linalg.det(np.eye(2, dtype="float16"))


def test_bad_shapes_are_refused_at_the_call():
    with pytest.raises(LinAlgError, match=r"inv: x must be square .* \(2, 3\)"):
        linalg.inv(np.ones((2, 3)))
    with pytest.raises(LinAlgError, match="cholesky: x must have at least two axes"):
        linalg.cholesky(np.ones(2))
    for shape in (), (3,), (3, 2):
        with pytest.raises(ValueError, match=r"solve: x2 of shape .* does not fit"):
            linalg.solve(np.eye(2), np.ones(shape))
    with pytest.raises(ValueError, match="solve"):
        linalg.solve(np.ones((2, 1, 1)), np.ones((3, 1, 1)))


def test_the_library_takes_only_large_matrices(libraries):
    library = gh.support("solve", "float32").library
    for n, expected in (32, None), (33, library):
        x = gh.eye(n, dtype="float32")
        with launches() as seen:
            linalg.inv(x)
        own = {"small_solve", "lu_panel"} & {step.kernel.name for step in seen}
        assert bool(own) == (expected is None)
