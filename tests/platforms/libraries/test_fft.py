"""The `fft` problem. The oracle is NumPy's transform in long double."""

import sys

import numpy as np
import pytest

from gpuhal.platforms.opencl.host import fourier
from tests.support import sample

PRECISIONS = [("float32", "complex64"), ("float64", "complex128")]
PLAIN_SHAPES = [(1, 64), (3, 60), (2, 1), (2, 67), (2, 6, 9), (2, 4, 5, 6)]
ARRANGEMENTS = {
    "dense": lambda x: x,
    "columns": lambda x: x.T.copy().T,
    "padded": lambda x: np.pad(x, 1)[1:-1, 1:-1, 1:-1],
    "every other": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "reversed": lambda x: x[::-1, :, ::-1].copy()[::-1, :, ::-1],
}


def exact(x, axes, inverse):
    wide = x.astype(np.clongdouble)
    return (
        np.fft.ifftn(wide, axes=axes, norm="forward") if inverse else np.fft.fftn(wide, axes=axes)
    )


def half(spectrum, axis):
    return spectrum.take(range(spectrum.shape[axis] // 2 + 1), axis)


def check(solve, x, want, dtype, axes, inverse, scale=1.0, arranged=np.asarray, may_decline=False):
    y = arranged(np.full(want.shape, np.nan, dtype))
    if solved := solve("fft", [y], [x], axes, inverse, scale, may_decline=may_decline):
        error = np.linalg.norm(solved[0] - scale * want) / np.linalg.norm(scale * want)
        assert error <= 8 * np.finfo(dtype).eps


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("shape", PLAIN_SHAPES, ids=str)
@pytest.mark.parametrize("inverse", [False, True])
def test_the_plain_form_of_complex_numbers(solve, dtype, shape, inverse):
    x, axes = sample(shape, dtype), tuple(range(1, len(shape)))
    check(solve, x, exact(x, axes, inverse), dtype, axes, inverse, may_decline=shape[-1] == 1)


@pytest.mark.parametrize(("real", "complex_"), PRECISIONS)
@pytest.mark.parametrize("shape", PLAIN_SHAPES, ids=str)
def test_the_plain_form_from_real_numbers_and_back(solve, real, complex_, shape):
    x, axes = sample(shape, real), tuple(range(1, len(shape)))
    spectrum = half(exact(x, axes, False), -1)
    check(solve, x, spectrum, complex_, axes, False, may_decline=shape[-1] == 1)
    want = x.astype(np.longdouble) * x[0].size
    check(solve, spectrum.astype(complex_), want, real, axes, True, may_decline=shape[-1] == 1)


@pytest.mark.parametrize("shape", [(2, 8), (2, 9), (2, 5, 6)], ids=str)
def test_a_spectrum_that_is_not_hermitian_gives_what_numpy_does(solve, shape):
    x, axes = half(sample(shape, "complex64"), -1), tuple(range(1, len(shape)))
    want = np.fft.irfftn(x.astype(np.clongdouble), shape[1:], axes, "forward")
    check(solve, x, want, "float32", axes, True)


@pytest.mark.parametrize("length", [8, 9])
def test_nan_in_one_row_of_real_numbers_stays_there(solve, length):
    x = sample((2, length), "float32")
    x[0, 1] = np.nan
    spectrum = half(exact(x, (1,), False), 1).astype("complex64")
    (forward,) = solve("fft", [np.zeros_like(spectrum)], [x], (1,), False, 1.0)
    (back,) = solve("fft", [np.zeros_like(x)], [spectrum], (1,), True, 1.0)
    assert np.isnan(forward).any(1).tolist() == np.isnan(back).any(1).tolist() == [True, False]


@pytest.mark.parametrize("shape", [(2, 8), (2, 9), (2, 5, 6)], ids=str)
def test_real_transforms_in_the_other_direction_are_right_or_declined(solve, shape):
    x, axes = sample(shape, "float32"), tuple(range(1, len(shape)))
    spectrum = half(exact(x, axes, True), -1)
    check(solve, x, spectrum, "complex64", axes, True, may_decline=True)
    want = x.astype(np.longdouble) * x[0].size
    check(solve, spectrum.astype("complex64"), want, "float32", axes, False, may_decline=True)


@pytest.mark.parametrize("scale", [1 / 24, 24**-0.5, 3.0])
@pytest.mark.parametrize("inverse", [False, True])
def test_a_scale_is_applied_or_declined(solve, scale, inverse):
    x, axes = sample((2, 4, 6), "complex128"), (1, 2)
    check(solve, x, exact(x, axes, inverse), x.dtype, axes, inverse, scale, may_decline=True)
    real = x.real.copy()
    spectrum = half(exact(real, axes, False), -1)
    x, want = (spectrum.astype(x.dtype), real * 24) if inverse else (real, spectrum)
    dtype = "float64" if inverse else "complex128"
    check(solve, x, want, dtype, axes, inverse, scale, may_decline=True)


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 2), (0, 1, 2)], ids=str)
@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_other_layouts_are_right_or_declined(solve, axes, arrangement):
    arranged, x = ARRANGEMENTS[arrangement], sample((4, 5, 6), "complex64")
    for source, target in (arranged, np.asarray), (np.asarray, arranged):
        options = {"arranged": target, "may_decline": True}
        check(solve, source(x), exact(x, axes, False), x.dtype, axes, False, **options)
        spectrum = half(exact(x.real, axes, False), axes[-1])
        check(solve, source(x.real.copy()), spectrum, x.dtype, axes, False, **options)
        want = x.real * np.prod([x.shape[axis] for axis in axes], dtype=np.longdouble)
        check(solve, source(spectrum.astype(x.dtype)), want, "float32", axes, True, **options)


@pytest.mark.large
def test_a_large_batch_repeats_its_bits(solve):
    x = sample((301, 250), "complex64")
    check(solve, x, exact(x, (1,), False), x.dtype, (1,), False)


@pytest.mark.host_only
def test_a_missing_scipy_is_named_with_its_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.fft", None)
    found = fourier.find("fft", np.dtype("complex64"))
    assert found.name == "SciPy"
    assert "Install scipy" in found.missing
