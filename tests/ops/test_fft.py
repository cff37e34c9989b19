"""`gh.fft` and `np.fft` on our arrays. The oracle is NumPy's transform in long double."""

import inspect

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal.numpy import fft as numpy_fft
from tests.support import Guarded, assert_equal, assert_same_bits, layouts, sample, shapes

ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
MANY_AXES = ["fftn", "ifftn", "rfftn", "irfftn"]
NORMS = ["backward", "ortho", "forward"]
PRECISIONS = ["float32", pytest.param("float64", marks=pytest.mark.wide)]


@pytest.fixture(params=["auto", "off"])
def _libraries(request):
    with gh.libraries(request.param):
        yield


on_and_off = pytest.mark.usefixtures("_libraries")


def input_dtype(name, real="float32"):
    return np.dtype(real) if name.startswith(("r", "ih")) else np.result_type(real, 1j)


def exact(name, x, *arguments, **options):
    return getattr(np.fft, name)(x.astype(np.result_type(x, np.longdouble)), *arguments, **options)


def assert_accurate(got, want, real="float32"):
    """The bound in docs/fft.md: the error's 2-norm is within 8 epsilon of the result's."""
    assert got.shape == want.shape
    assert got.dtype == (np.result_type(real, 1j) if want.dtype.kind == "c" else real)
    error = np.linalg.norm((got.numpy() - want).ravel())
    assert error <= 8 * np.finfo(real).eps * np.linalg.norm(want.ravel())


def check(name, shape, real="float32", **options):
    x = sample(shape, input_dtype(name, real))
    ours = gh.asarray(x)
    assert_accurate(getattr(gh.fft, name)(ours, **options), exact(name, x, **options), real)
    assert_same_bits(ours, x)


@on_and_off
@pytest.mark.parametrize("real", PRECISIONS)
@pytest.mark.parametrize("name", ONE_AXIS)
def test_each_radix_and_primes_that_have_none(name, real):
    for n in 1, 2, 3, 4, 5, 7, 8, 11, 22, 64, 210:
        check(name, (3, n), real, n=n)


@pytest.mark.large
@on_and_off
@pytest.mark.parametrize("real", PRECISIONS)
def test_every_short_length(real):
    for n in range(1, 131):
        for name in "fft", "rfft", "irfft":
            check(name, (9, n), real, n=n)


@pytest.mark.usefixtures("own_kernels")
def test_a_line_that_is_longer_than_a_tile():
    check("fft", 4200)


@pytest.mark.large
@on_and_off
@pytest.mark.parametrize("real", PRECISIONS)
@pytest.mark.parametrize("n", [4096, 2**15, 3**9, 2 * 5**6, 10007, 2 * 10007])
def test_long_lines(n, real):
    for name in ONE_AXIS:
        check(name, (2, n), real, n=n)
    check("ifftn", (n, 3), real)


@pytest.mark.large
@on_and_off
def test_a_prime_number_of_ones():
    spectrum = gh.fft.fft(gh.ones(65537, "float64")).numpy()
    spectrum[0] -= 65537
    assert np.abs(spectrum).max() <= 1e-10


@pytest.mark.large
@pytest.mark.usefixtures("own_kernels")
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
@pytest.mark.parametrize("n", [1000, 1009, 1125, 2 * 1009, 2**14])
def test_scratch_is_at_most_twice_the_operands(name, n, memory):
    x = sample((2**19 // n, n // 2 + 1 if name == "irfft" else n), input_dtype(name))
    ours = gh.asarray(x)
    before = memory.used
    memory.reset_peak()
    y = getattr(gh.fft, name)(ours, n=n)
    assert memory.peak - before - y.nbytes <= 2 * (x.nbytes + y.nbytes)
    assert_accurate(y, exact(name, x, n=n))


@on_and_off
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("name", ONE_AXIS + MANY_AXES)
def test_norms_and_default_lengths(name, norm, either_way):
    check(name, (3, 6), norm=norm)


@on_and_off
@given(st.data())
def test_any_layout_axes_and_lengths(data):
    name, shape = data.draw(st.sampled_from(MANY_AXES)), data.draw(shapes(1, 3))
    order = data.draw(st.permutations(range(len(shape))))
    axes = tuple(order[: data.draw(st.integers(1, len(shape)))])
    s = tuple(data.draw(st.sampled_from([shape[axis] or 1, 1, 6, 13])) for axis in axes)
    base, x, our_base, ours = data.draw(layouts(shape)).place(input_dtype(name), make=sample)
    # NumPy's irfft of an empty line reads memory that it has not set.
    padded = np.pad(x, [(0, int(not n and k in axes)) for k, n in enumerate(shape)])
    want = exact(name, padded, s=s, axes=axes)
    assert_accurate(getattr(gh.fft, name)(ours, s=s, axes=axes), want)

    dtype = "complex64" if want.dtype.kind == "c" else "float32"
    around, inside, our_around, out = data.draw(layouts(want.shape)).place(dtype)
    assert getattr(gh.fft, name)(ours, s=s, axes=axes, out=out) is out
    assert_accurate(out, want)
    inside[...] = out.numpy()
    assert_same_bits(our_around, around)
    assert_same_bits(our_base, base)


@on_and_off
def test_broadcast_input_and_more_strided_axes_than_a_kernel_walks():
    row = sample(6, "complex64")
    assert_accurate(gh.fft.fftn(gh.broadcast_to(row, (5, 6))), exact("fftn", np.tile(row, (5, 1))))
    x = sample((2,) * 10, "complex64")
    out = gh.empty(x.shape, x.dtype).T
    assert_accurate(gh.fft.fft(gh.asarray(x).T, axis=3, out=out), exact("fft", x.T, axis=3))


@on_and_off
def test_out_may_be_the_input_or_overlap_it():
    x = sample((4, 12), "complex64")
    ours = Guarded(x)
    assert_accurate(gh.fft.fftn(ours.array, out=ours.array), exact("fftn", x))
    ours.check()
    shifted = gh.asarray(x)
    assert_accurate(gh.fft.fft(shifted[:-1], out=shifted[1:]), exact("fft", x[:-1]))


@on_and_off
def test_a_nan_stays_in_its_own_line():
    x = sample((9, 22), "float32")
    x[4, 3] = np.nan
    for name in "fft", "rfft":
        spoilt = np.isnan(getattr(gh.fft, name)(x).numpy())
        assert_equal(spoilt, np.broadcast_to(np.arange(9)[:, None] == 4, spoilt.shape))


@on_and_off
@pytest.mark.parametrize("n", [8, 9, 11, 22])
def test_imaginary_parts_that_no_real_signal_has_are_ignored(n):
    x = sample(n // 2 + 1, "complex64")
    want = exact("irfft", x, n=n)
    x.imag[[0] if n % 2 else [0, -1]] = 1e20
    assert_accurate(gh.fft.irfft(x, n=n), want)


@on_and_off
def test_empty_arrays_and_no_axes():
    assert gh.fft.rfft(gh.ones((0, 8), "float32")).shape == (0, 5)
    assert_equal(gh.fft.fft(gh.ones((2, 0), "complex64"), n=3), np.zeros((2, 3), "complex64"))
    assert_equal(gh.fft.fftn(gh.ones((), "complex64")), np.complex64(1))


@pytest.mark.parametrize(
    ("dtype", "real"),
    [
        ("float32", "float32"),
        pytest.param("float16", "float32", marks=pytest.mark.wide),
        pytest.param("bool", "float64", marks=pytest.mark.wide),
        ("int64", "float64"),
    ],
)
def test_other_dtypes_are_promoted(dtype, real):
    x = np.array([1, 0, 3, 2, 5], dtype)
    for name in "fft", "rfft", "irfft":
        assert_accurate(getattr(gh.fft, name)(gh.asarray(x)), exact(name, x), real)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gh.fft.fft(x, n=0), ValueError, "fft: the length along axis 1 .* got 0"),
        (lambda x: gh.fft.fft(x[:, :0]), ValueError, "at least 1, got 0"),
        (lambda x: gh.fft.irfft(x[:, :1]), ValueError, "irfft: .* at least 1, got 0"),
        (lambda x: gh.fft.fft(x, n=2.0), TypeError, "fft: n must be an integer"),
        (lambda x: gh.fft.fft(x, axis=2), IndexError, "fft: axis is 2"),
        (lambda x: gh.fft.fft(x[0, 0]), IndexError, "out of range for rank 0"),
        (lambda x: gh.fft.ifft(x, norm="both"), ValueError, "ifft: norm must be one of"),
        (lambda x: gh.fft.rfft(x), TypeError, "rfft: x must be real, got complex64"),
        (lambda x: gh.fft.fftn(x, axes=(0, -2)), ValueError, "repeats an axis"),
        (lambda x: gh.fft.fftn(x, s=(2,), axes=(0, 1)), ValueError, "1 lengths for 2 axes"),
        (lambda x: gh.fft.fftn(x, s=(2, 2, 2)), ValueError, "3 lengths, and x only 2 axes"),
        (lambda x: gh.fft.irfftn(x, axes=()), ValueError, "at least one axis"),
        (lambda x: gh.fft.fft(x, out=x[:1]), ValueError, r"out must have shape \(2, 4\)"),
        (lambda x: gh.fft.fftfreq(0), ValueError, "fftfreq: n must be at least 1"),
        (lambda x: gh.fft.fftfreq(4, d=0), ValueError, "d not 0"),
        (lambda x: gh.fft.rfftfreq(4, dtype="int32"), TypeError, "rfftfreq: dtype"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(gh.empty((2, 4), "complex64"))


@pytest.mark.parametrize("n", [1, 4, 7])
def test_frequencies_are_numpys(n):
    for name in "fftfreq", "rfftfreq":
        assert_same_bits(getattr(numpy_fft, name)(n, 0.3), getattr(np.fft, name)(n, 0.3))
        single = getattr(gh.fft, name)(n, d=0.3, dtype="float32")
        assert single.dtype == "float32"
        np.testing.assert_allclose(single.numpy(), getattr(np.fft, name)(n, 0.3), rtol=2e-7)


@pytest.mark.parametrize("name", ["fftshift", "ifftshift"])
@pytest.mark.parametrize("axes", [None, 1, (0,), [-1, 0], (1, 1), ()], ids=str)
def test_shifts_are_numpys(name, axes):
    x, shift = sample((4, 5), "float32"), getattr(np.fft, name)
    assert_same_bits(shift(gh.asarray(x), axes), shift(x, axes))


@on_and_off
@pytest.mark.parametrize("n", [16, 13])
def test_a_plan_replays_with_the_bits_of_direct_calls(n, memory):
    def smoothed(x):
        return gh.fft.irfft(gh.fft.rfft(x)[:, :3], n=n)

    first, second = (gh.asarray(sample((3, n), "float32", seed)) for seed in (0, 1))
    plan = gh.plan(smoothed, first)
    memory.trim()  # which empties the cache of tables
    for x in first, second, second:
        assert_same_bits(plan(x), smoothed(x).numpy())


def test_the_library_that_support_names_is_the_one_that_runs():
    x = gh.ones((64, 1009), "complex64")
    for mode in "auto", "off":
        with gh.libraries(mode), gh.profile() as profile:
            gh.fft.fft(x)
            library = gh.support("fft", "complex64").library
        assert any(span.kind == "library" for span in profile.spans) == bool(library)


def test_numpys_module_is_whole_and_has_its_signatures():
    assert sorted(numpy_fft.__all__) == sorted(np.fft.__all__)
    for name in numpy_fft.__all__:
        ours, theirs = (inspect.signature(getattr(m, name)).parameters for m in (numpy_fft, np.fft))
        assert [(k, p.default) for k, p in ours.items()] == [
            (k, p.default) for k, p in theirs.items()
        ]


@pytest.mark.parametrize("name", [*ONE_AXIS, *MANY_AXES, "fft2", "ifft2", "rfft2", "irfft2"])
def test_numpys_functions_reach_ours(name):
    x = sample((3, 4, 5), input_dtype(name))
    given = [(), (6, 0, "ortho")]
    if name not in ONE_AXIS:
        given = [(), ([6, -1], [2, 0], "ortho"), (None, (1, 0, 1)), ((3, 6), (1, 1), "forward")]
    for arguments in given:
        want = exact(name, x, *arguments)
        assert_accurate(getattr(np.fft, name)(gh.asarray(x), *arguments), want)
        assert_accurate(getattr(numpy_fft, name)(x, *arguments), want)


def test_numpys_out_may_have_another_dtype():
    x = sample(5, "complex64")
    for dtype in "float32", "complex64":
        out = gh.empty(8, dtype)
        assert np.fft.irfft(gh.asarray(x), out=out) is out
        assert_accurate(out.real, exact("irfft", x))
    with pytest.raises(TypeError, match="fft: out"):
        np.fft.fft(gh.asarray(x), out=gh.empty(5, "float32"))
    assert numpy_fft.rfft([1.0, 2.0]).tolist() == [3, -1]
