"""The kernels behind medians, histograms and convolutions, and the errors of those families."""

import numpy
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpuhal as gh
import gpuhal.numpy as np
from gpuhal.ops.sorting.selection import order_statistics

OTHER_DTYPES = [
    pytest.param(name, marks=pytest.mark.wide)
    for name in ("bool", "int8", "float16", "int32", "uint64", "float64")
]
DTYPES = pytest.mark.parametrize("dtype", ["float32", *OTHER_DTYPES])


def any_bits(shape, dtype):
    """Return every kind of value, with many repeats."""
    random = numpy.random.default_rng(1)
    values = numpy.frombuffer(random.bytes(8 * 600), dtype)
    values = values.view("uint8") > 99 if dtype == "bool" else values
    if values.dtype.kind == "f":
        values = numpy.append(
            values, numpy.array([0, -0.0, numpy.inf, -numpy.inf, -numpy.nan], dtype)
        )
    return random.choice(values, shape)


@DTYPES
@pytest.mark.parametrize(
    ("shape", "wanted"),
    [((2, 1031), 3), ((1, 16500), 1), pytest.param((3, 70001), 16, marks=pytest.mark.large)],
)
def test_selection_finds_what_a_sort_would(dtype, shape, wanted):
    x = any_bits(shape, dtype)
    ranks = numpy.random.default_rng(2).integers(0, shape[1], (shape[0], wanted))
    ranks[1:, :2] = [0, shape[1] - 1][:wanted]
    ranks[0, -1] = ranks[0, 0]
    with gh.profile() as profile:
        found = order_statistics(gh.asarray(x), gh.asarray(ranks)).numpy()
    assert_array_equal(found, numpy.take_along_axis(numpy.sort(x), ranks, 1))
    assert any("count_digits" in repr(span) for span in profile.spans)


def test_selection_keeps_the_sign_of_zero():
    x = gh.asarray(numpy.repeat(numpy.float32([[0.0, -0.0]]), 600, axis=1))
    found = order_statistics(x, gh.asarray([[599, 600]])).numpy()
    assert numpy.signbit(found).tolist() == [[True, False]]


@DTYPES
@pytest.mark.parametrize("length", [300, pytest.param(40000, marks=pytest.mark.large)])
def test_a_partition_of_long_rows_keeps_every_element(dtype, length):
    x, kth = any_bits((2, length), dtype), [0, 40, 41, length - 1]
    x[1, 20:] = x[1, 0]  # so that some pivots are equal
    found, origins = np.partition(x, kth[::-1]).numpy(), np.argpartition(x, kth).numpy()
    assert numpy.take_along_axis(x, origins, 1).tobytes() == found.tobytes()
    assert (numpy.sort(origins) == numpy.arange(length)).all()
    cuts = sorted([*kth, *(k + 1 for k in kth)])
    for got, want in zip(*(numpy.split(a, cuts, 1) for a in (found, numpy.sort(x))), strict=True):
        assert_array_equal(numpy.sort(got), want)


@pytest.mark.parametrize("size", [500, pytest.param(40000, marks=pytest.mark.large)])
def test_values_on_and_beside_the_edges_get_numpys_bins(size):
    for edges in numpy.linspace(-0.7, 0.3, 32, dtype="float32"), numpy.float32([-1, 0, 0, 0.01, 9]):
        near = [edges, *(numpy.nextafter(edges, numpy.float32(way)) for way in (-99, 99))]
        x = numpy.resize(numpy.concatenate([*near, numpy.float32([numpy.nan, numpy.inf])]), size)
        want = numpy.histogram(x, edges)[0]
        assert_array_equal(np.histogram(x, edges)[0].numpy(), want)
        ones = numpy.ones(size, "int64")
        assert_array_equal(np.histogram(x, edges, weights=ones)[0].numpy(), want)


def test_bincount_counts_in_local_memory():
    x = numpy.random.default_rng(3).integers(0, 50, 900)
    assert_array_equal(np.bincount(x, minlength=60).numpy(), numpy.bincount(x, minlength=60))


@pytest.mark.parametrize(
    "dtype", ["float32", *OTHER_DTYPES, pytest.param("complex64", marks=pytest.mark.wide)]
)
@pytest.mark.parametrize(("length", "taps"), [(3, 2), (101, 6), (300, 259)])
def test_convolutions_of_small_integers_are_exact(dtype, length, taps):
    random = numpy.random.default_rng(4)
    a, v = (random.integers(0, 3, n).astype(dtype) for n in (length, taps))
    for mode in "full", "same", "valid":
        assert_array_equal(np.convolve(a, v, mode).numpy(), numpy.convolve(a, v, mode), strict=True)


def test_what_is_not_finite_reaches_only_its_own_sums():
    a, v = numpy.ones(90, "float32"), numpy.float32([numpy.inf, 1, 2])
    assert_array_equal(np.convolve(a, v).numpy(), numpy.convolve(a, v))
    a[50], v[0] = numpy.nan, 1
    assert_array_equal(np.convolve(a, v).numpy(), numpy.convolve(a, v))


@pytest.mark.large
@pytest.mark.parametrize("sums", [3, 1100])
def test_long_sums_stay_accurate(sums):
    a, v = (numpy.random.default_rng(n).random(n, "float32") for n in (49999 + sums, 50000))
    want = numpy.correlate(a.astype(float), v.astype(float))
    assert_allclose(np.correlate(a, v).numpy(), want, rtol=1e-6)


def test_a_covariance_of_one_observation_warns():
    with gh.emulation("force"), pytest.warns(RuntimeWarning, match="Degrees of freedom"):
        assert numpy.isnan(np.cov([2.0]).item())


def test_einsum_never_makes_the_product_of_all_its_operands():
    a, v = gh.ones((300, 300), "float32"), gh.ones(300, "float32")
    with gh.emulation("force"):
        a.device.memory.reset_peak()
        before = a.device.memory.used
        assert np.einsum("ij,jk,kl,l->i", a, a, a, v).tolist() == [300**3] * 300
    assert a.device.memory.peak - before < a.nbytes


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("np.einsum('ij,jk', m, m)", ValueError, "differ in length"),
        ("np.einsum('ii', m[:1])", ValueError, "differ in length"),
        ("np.einsum('i', m)", ValueError, "does not fit"),
        ("np.einsum('i.j', m)", ValueError, "must be letters"),
        ("np.einsum('ij,j', m)", ValueError, "2 terms"),
        ("np.einsum('ij->ii', m)", ValueError, "repeats a label"),
        ("np.einsum('...j->j', m)", ValueError, "needs '...'"),
        ("np.einsum('ij', m, dtype=int)", TypeError, "rule 'safe'"),
        ("np.einsum(m, [0, 52])", ValueError, "from 0 to 51"),
        ("np.quantile(m, 1.5)", ValueError, "range"),
        ("np.quantile(m, 0.5, method='best')", ValueError, "method must be"),
        ("np.quantile(m, 0.5, weights=m)", ValueError, "inverted_cdf"),
        ("np.quantile(m, 0.5, weights=-m, method='inverted_cdf')", ValueError, "not negative"),
        ("np.quantile(m, 0.5, weights=0 * m, method='inverted_cdf')", ValueError, "not all zero"),
        ("np.partition(m, 3)", ValueError, "kth is 3"),
        ("np.sort(m, kind='bogo')", ValueError, "kind"),
        ("np.sort(m, order='name')", TypeError, "order="),
        ("np.histogram(m, 'stone')", TypeError, "stone"),
        ("np.digitize(m, [1, 3, 2])", ValueError, "monotonic"),
        ("np.convolve(m[0], [1], 'wrap')", ValueError, "mode"),
        ("np.cov(m, fweights=[1, 1, 0.5])", TypeError, "whole numbers"),
    ],
)
def test_bad_input_is_named(code, error, cause):
    with gh.emulation("force"), pytest.raises(error, match=cause):
        eval(code, {"np": np, "m": gh.ones((2, 3), "float32")})


@pytest.mark.parametrize("stop", [numpy.float16(1e-7), numpy.float16([1e-7, 3]), [5e-324, 0.7]])
def test_linspace_with_a_step_that_underflows(stop):
    assert_array_equal(np.linspace(0, stop, 11).numpy(), numpy.linspace(0, stop, 11), strict=True)
