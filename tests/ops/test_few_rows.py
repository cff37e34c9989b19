"""Products of a few rows, which read weights of float32 or narrower as they are stored."""

import ml_dtypes
import numpy as np
import pytest

import gpuhal as gh
from gpuhal.engines.matmul import few_rows
from gpuhal.kernels import background
from tests.support import Guarded, assert_equal, assert_same_bits, launches, sample

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
DEPTH, COLUMNS = 203, 333  # no multiples of a vector's width

each_dtype = pytest.mark.parametrize(
    "dtype", [BFLOAT16, pytest.param("float16", marks=pytest.mark.wide)], ids=str
)
each_layout = pytest.mark.parametrize("transposed", [False, True])


def whole(shape, dtype, seed=0):
    """Small whole numbers, whose sums are exact in float32, so that one lost term shows."""
    return np.random.default_rng(seed).integers(-8, 9, shape).astype(dtype)


def placed(weights, transposed):
    """Return weights on the device, off alignment, in an array whose other elements are NaN."""
    stored = weights.T if transposed else weights
    x = gh.asarray(np.pad(stored, ((1, 1), (1, 2)), constant_values=np.nan))[1:-1, 1:-2]
    return x.T if transposed else x


def exact(a, b, dtype="float32"):
    return (a.astype("float64") @ b.astype("float64")).astype(dtype)


@each_dtype
@each_layout
@pytest.mark.parametrize("rows", [1, 3, 41])
def test_float32_rows_need_no_copy_of_the_weights(dtype, transposed, rows):
    x, w = whole((rows, DEPTH), "float32"), whole((DEPTH, COLUMNS), dtype, seed=1)
    activations, weights, out = gh.asarray(x), placed(w, transposed), Guarded(0 * exact(x, w))
    with launches() as steps:
        gh.matmul(activations, weights, out=out.array)
    assert steps
    assert {step.kernel.name for step in steps} <= {"multiply_few_rows", "multiply", "reduce"}
    assert_equal(out.array, exact(x, w))
    out.check()


@each_dtype
@each_layout
def test_the_weights_may_be_on_the_left(dtype, transposed):
    w, x = whole((COLUMNS, DEPTH), dtype), whole((DEPTH, 5), "float32", seed=1)
    assert_equal(placed(w, transposed) @ gh.asarray(x), exact(w, x))
    assert_equal(placed(w, transposed) @ gh.asarray(x)[:, 2], exact(w, x[:, 2]))


@each_dtype
def test_narrow_rows_are_summed_in_float32_and_rounded_once(dtype):
    w, x = whole((COLUMNS, DEPTH), dtype), whole(DEPTH, dtype, seed=1)
    assert_equal(gh.asarray(w) @ gh.asarray(x), exact(w, x, dtype))


@each_layout
def test_an_infinity_reaches_only_its_own_row_and_column(transposed):
    x, w = np.ones((2, DEPTH), "float32"), np.ones((DEPTH, COLUMNS), BFLOAT16)
    x[1, -1], w[-1, -1], w[0, 0] = np.inf, np.inf, np.nan
    want = np.float32(
        [[np.nan, *[DEPTH] * (COLUMNS - 2), np.inf], [np.nan, *[np.inf] * (COLUMNS - 1)]]
    )
    assert_equal(gh.asarray(x) @ placed(w, transposed), want)


@each_layout
def test_sums_are_accurate_and_have_the_same_bits_in_a_plan(transposed):
    x, w = sample((2, 3, 3000), "float32"), sample((3000, 700), "float32", seed=1).astype(BFLOAT16)
    activations, weights = gh.asarray(x), placed(w, transposed)
    got = (activations @ weights).numpy()
    assert (abs(got - exact(x, w, "float64")) <= 2**-22 * exact(abs(x), abs(w))).all()
    assert_same_bits(gh.plan(gh.matmul, activations, weights)(activations, weights), got)


@each_layout
def test_the_same_kernels_at_a_size_that_a_sanitizer_can_afford(transposed, monkeypatch):
    monkeypatch.setattr(few_rows, "LEAST_WEIGHTS", 1)
    x, w = whole((3, 35), "float32"), whole((35, 37), BFLOAT16, seed=1)
    a, b = gh.asarray(x), gh.asarray(w.T.copy()).T if transposed else gh.asarray(w)
    assert_equal(a @ b, exact(x, w))
    assert_equal(a[0] @ b, exact(x[0], w))
    assert_equal(b.T @ a.T, exact(w.T, x.T))


@each_layout
def test_float32_weights_are_read_in_place_too(transposed, monkeypatch):
    monkeypatch.setattr(few_rows, "LEAST_FLOAT32_WEIGHTS", 1)
    x, w = whole((16, 67), "float32"), whole((67, 101), "float32", seed=1)
    a, b = gh.asarray(x), placed(w, transposed)
    for rows in (2, 7, 16):
        assert_equal(a[:rows] @ b, exact(x[:rows], w))
    assert_equal(b.T @ a.T, exact(w.T, x.T))


def test_many_rows_and_columns_take_several_tasks():
    x, w = whole((64, 40), "float32"), whole((40, 1700), BFLOAT16, seed=1)
    assert_equal(gh.asarray(x) @ gh.asarray(w), exact(x, w))


@pytest.mark.wide
@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("libraries", ["auto", "off"])
def test_other_shapes_and_layouts(libraries):
    x, w = whole((70, DEPTH), "float32"), whole((2, DEPTH, 2 * COLUMNS), BFLOAT16, seed=1)
    a, b = gh.asarray(x), gh.asarray(w)
    with gh.libraries(libraries), background.using("general"):
        assert_equal(a @ b[0], exact(x, w[0]))
        assert_equal(a[:4] @ b, exact(x[:4], w))
        assert_equal(a[0] @ b[0, :, ::2], exact(x[0], w[0, :, ::2]))
        assert_equal(a[:4] @ b[1, ::-1], exact(x[:4], w[1, ::-1]))
        assert_equal(a[:4].astype("float16") @ b[1], exact(x[:4], w[1]))
        assert_equal(gh.tensordot(a[:4], b[0], axes=1), exact(x[:4], w[0]))
        assert_equal(gh.vecdot(b[0].T, a[0]), exact(x[0], w[0]))
        deep = np.tile(x[:6], 50), np.tile(w[0, :, :9], (50, 1))
        assert_equal(gh.asarray(deep[0]) @ gh.asarray(deep[1]), exact(*deep))
