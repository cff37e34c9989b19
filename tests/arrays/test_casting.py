import warnings

import numpy as np
import pytest

import gpuhal as gh
from tests.support import DTYPES, assert_equal, assert_same_bits, sample

# Each cast starts from one of six types, so these pairs reach every dtype and every kind of cast.
PAIRS = [
    *zip(DTYPES, DTYPES[5:] + DTYPES[:5], strict=True),
    *(("float32", target) for target in ("bool", "int64", "complex128")),
    *(("complex64", target) for target in ("bool", "float16", "complex128")),
    *(("uint64", "float32"), ("int64", "float16"), ("int64", "int8"), ("float64", "complex64")),
]


@pytest.fixture(params=["allow", "force"], autouse=True)
def natively_and_emulated(request):
    with gh.emulation(request.param):
        yield


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_casts_are_numpys(source, target):
    values = sample(70, source)
    if values.dtype.kind in "fc":
        values = values * 20 + (100 if np.dtype(target).kind == "u" else 0)
    values[0] = 0
    with warnings.catch_warnings(action="ignore"):
        assert_equal(gh.asarray(values).astype(target), values.astype(target))


@pytest.mark.parametrize("target", ["uint8", "int32", "int64", "uint64"])
def test_floats_saturate_into_integers(target):
    values = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**64, -0.9, 7.9])
    low, high = np.iinfo(target).min, np.iinfo(target).max
    assert gh.asarray(values).astype(target).numpy().tolist() == [
        0,
        high,
        low,
        high,
        low,
        high,
        0,
        7,
    ]


@pytest.mark.parametrize("step", [257, pytest.param(1, marks=pytest.mark.large)])
def test_every_float16_and_every_tie_between_two(step):
    halves = np.arange(0, 2**16, step).astype("uint16").view("float16")
    with np.errstate(all="ignore"):
        assert_equal(gh.asarray(halves).astype("float32"), halves.astype("float32"))
        middles = (halves.astype("float64") + np.nextafter(halves, np.float16(np.inf))) / 2
        for dtype in "float32", "float64":
            ties = np.append(middles, [65520, 1e30, 1e-30]).astype(dtype)
            values = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
            assert_equal(gh.asarray(values).astype("float16"), values.astype("float16"))


def test_a_cast_to_the_same_dtype_keeps_every_bit():
    values = np.uint16([0x7D01, 0x8000, 1]).view("float16")
    x = gh.asarray(values)
    assert x.astype("float16", copy=False) is x
    assert_same_bits(x.astype("float16"), values)


def test_host_data_is_cast_as_device_data_is():
    assert gh.asarray(np.array([np.nan, 1e20]), "int32").numpy().tolist() == [0, 2**31 - 1]
    assert gh.asarray([2.7, -2.7], "int32").numpy().tolist() == [2, -2]
    assert gh.asarray([2, 0], bool).numpy().tolist() == [True, False]
    for numbers, dtype in ([1e40], "float32"), ([1e20], "int32"), ([np.nan], "int8"), (2**64, "u8"):
        with pytest.raises(ValueError, match="asarray"):
            gh.asarray(numbers, dtype)
