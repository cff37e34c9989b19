"""bfloat16 as a dtype: its rounding, its promotion, and its ways in and out."""

import pickle
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal, assert_same_bits, run_python

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
EVERY_VALUE = np.arange(2**16, dtype="uint16").view(BFLOAT16)


def nearest(number):
    """Round a finite number to 8 digits, with ties to even, in exact arithmetic."""
    exact = Fraction(number)
    size = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    step = Fraction(2) ** (max(size, -126) - 7)
    rounded = float(round(exact / step) * step)
    return rounded * np.inf if abs(rounded) >= 2**128 else rounded


def beside_ties(dtype):
    """Return numbers halfway between two values of bfloat16, and their neighbours in a dtype."""
    if np.dtype(dtype).kind == "f":
        powers = [-141, -137, -134, -133, -30, -8, 0, 50, 119]
        ties = np.array([[n * 2.0**k for k in powers] for n in (1, 257, 259, 384, 511)], dtype)
        around = np.ravel([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
        return np.concatenate([around, -around])
    limits = np.iinfo(dtype)
    around = [(n << k) + d for n in (257, 259, 511) for k in range(56) for d in (-1, 0, 1)]
    signed = (*around, *(-n for n in around), 0, limits.min, limits.max)
    return np.array([n for n in signed if limits.min <= n <= limits.max], dtype)


@pytest.mark.parametrize(
    "dtype",
    [
        *("float32", "float64", "int64"),
        *(pytest.param(each, marks=pytest.mark.wide) for each in ("int32", "uint64")),
    ],
)
def test_a_cast_rounds_once_to_nearest_even(dtype):
    values = beside_ties(dtype)
    want = [nearest(each) for each in values.tolist()]
    with gh.emulation("allow"):
        assert gh.asarray(values).astype("bfloat16").tolist() == want
    assert gh.asarray(values, "bfloat16").tolist() == want
    fitting = [(x, y) for x, y in zip(values.tolist(), want, strict=True) if np.isfinite(y)]
    for number, rounded in fitting[::7]:
        assert gh.asarray(number, "bfloat16").item() == rounded


def test_the_cases_that_another_library_got_wrong():
    values = [3.14, 1 + 2**-8, 1 + 3 * 2**-8]
    for x in gh.asarray(values, gh.bfloat16), gh.asarray(values, "float32").astype(gh.bfloat16):
        assert x.tolist() == [3.140625, 1, 1.015625]


def test_an_array_from_ml_dtypes_uploads_with_every_bit():
    x = gh.asarray(EVERY_VALUE)
    assert x.dtype is gh.bfloat16
    assert_same_bits(x[::-1].copy(), EVERY_VALUE[::-1])
    assert_same_bits(pickle.loads(pickle.dumps(x)), EVERY_VALUE)
    assert_same_bits(x.astype("float32").view("uint32"), np.arange(2**16, dtype="uint32") << 16)


def test_every_nan_stays_one():
    nans = np.uint32([0x7F800001, 0x7F80FFFF, 0x7FC00000, 0x7FFFFFFF, 0xFF800001, 0xFFFFFFFF])
    bits = gh.asarray(nans.view("float32")).astype("bfloat16").numpy().view("uint16")
    assert (bits & 0x7FFF > 0x7F80).all()


def test_a_number_must_fit():
    assert gh.full((), 3.39e38, "bfloat16").item() == 255 * 2.0**120
    with pytest.raises(OverflowError, match="out of range for bfloat16"):
        gh.ones(1, "bfloat16") + 3.4e38


def test_a_cast_to_an_integer_saturates(either_way):
    x = gh.asarray([-1e30, -2.5, np.nan, 300, np.inf], "bfloat16")
    assert_equal(x.astype("int8"), np.int8([-128, -2, 0, 127, 127]))


@pytest.mark.parametrize(
    ("other", "promoted"),
    [
        *((each, "bfloat16") for each in (True, 2, 2.5, "bool", "int8", "uint8", "bfloat16")),
        *((each, "float32") for each in ("float16", "int16", "float32")),
        *((each, "float64") for each in ("int32", "uint64", "float64")),
        *((each, "complex64") for each in (1j, "complex64")),
    ],
)
def test_promotion_gives_the_least_dtype_that_holds_both(other, promoted):
    x, y = gh.empty(0, "bfloat16"), gh.empty(0, other) if isinstance(other, str) else other
    with gh.emulation("allow"):
        results = [x + y, y * x, gh.where(x > 0, x, y)]
    assert {each.dtype.name for each in results} == {gh.result_type(x, y).name} == {promoted}


def test_what_it_tells_of_itself():
    limits = gh.finfo(gh.bfloat16)
    assert (limits.bits, limits.eps, limits.smallest_normal) == (16, 2**-7, 2**-126)
    assert (limits.max, limits.min, limits.dtype) == (255 * 2**120, -255 * 2**120, BFLOAT16)
    assert gh.isdtype(gh.bfloat16, "real floating")
    assert gh.isdtype(gh.bfloat16, ("integral", gh.bfloat16))
    assert not gh.isdtype(gh.bfloat16, ("integral", gh.float16))
    assert not gh.isdtype(gh.float16, gh.bfloat16)
    assert [gh.can_cast("bfloat16", to) for to in ("float16", "float32")] == [False, True]
    assert not gh.can_cast("float16", "bfloat16")


def test_it_prints_as_floats_do():
    x = gh.asarray([1, -3.14, np.nan], "bfloat16")
    assert str(x) == "[ 1.       -3.140625       nan]"
    assert "bfloat16" in repr(x)
    assert f"{x[1]:.2f}" == "-3.14"
    with np.printoptions(precision=1, threshold=2, edgeitems=1):
        assert str(x[::-1]) == "[nan ...  1.]"


def test_dlpack_carries_it():
    x = gh.asarray(EVERY_VALUE.reshape(256, 256))
    if x.__dlpack_device__()[0] in (4, 12):
        pytest.skip("DLPack cannot share this device's memory")
    assert_same_bits(gh.from_dlpack(Exporter(x.T)), EVERY_VALUE.reshape(256, 256).T)


class Exporter:
    def __init__(self, x):
        self.__dlpack__, self.__dlpack_device__ = x.__dlpack__, x.__dlpack_device__


AXPY = gh.Kernel("""
HAL_KERNEL void axpy(HAL_GLOBAL T *y, HAL_GLOBAL const bf16 *x, T a, i64 n) {
    HAL_FOR(i, n)
        y[i] = hal_narrow(T, hal_widen(T, y[i]) + hal_widen(T, a) * hal_widen(bf16, x[i]));
}""")


def test_a_kernel_in_the_dialect_takes_it():
    y = gh.asarray([1, 256, -2], "bfloat16")
    AXPY(y, gh.asarray([2, 6, 2.0**100], "bfloat16"), 0.5, 3, size=3)
    assert y.tolist() == [2, 260, 2.0**99]


@pytest.mark.wide
def test_a_source_may_have_its_own_bf16():
    kernel = gh.Kernel("""
    typedef unsigned short bf16;
    HAL_KERNEL void negate(HAL_GLOBAL u16 *x, i64 n) { HAL_FOR(i, n) x[i] ^= (bf16)0x8000; }""")
    x = gh.asarray([1, -2], "bfloat16")
    kernel(x.view("uint16"), 2, size=2)
    assert x.tolist() == [-1, 2]


HALF = ml_dtypes.bfloat16(0.5)


@gh.kernel
def blend(y, total, x, a):
    for i in gh.parallel(x.shape[0]):
        y[i] = max(x[i] * a + 1, HALF) if x[i] == x[i] else -1.0
        total[0] += abs(y[i]) / 512


def test_a_python_kernel_rounds_each_step(either_way):
    x = gh.asarray([86, -7, np.nan], "bfloat16")
    y, total = gh.empty(3, "bfloat16"), gh.zeros(1, "bfloat16")
    blend(y, total, x, ml_dtypes.bfloat16(3))
    assert y.tolist() == [260, 0.5, -1]  # 258 + 1 is a tie
    assert total.item() in (130 / 256, 131 / 256)  # by the order of the additions


def test_only_its_first_use_imports_ml_dtypes(device):
    program = """
    import sys
    import gpuhal as gh
    import gpuhal.numpy
    from gpuhal.dispatch import registry

    registry.all_ops()
    x = gh.ones(4, "float32")
    assert (x**2 + x).tolist() == [2] * 4
    try:
        gh.ops.elu(gh.ones(1, "int8"))
    except TypeError as error:
        assert "bfloat16" in str(error)
    assert "ml_dtypes" not in sys.modules
    assert x.astype("bfloat16").dtype is gh.bfloat16
    """
    finished = run_python(program, device=device)
    assert finished.returncode == 0, finished.stderr
