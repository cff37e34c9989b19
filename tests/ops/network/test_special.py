import math

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from tests import vectors
from tests.support import assert_equal, assert_same_bits, launches, sample

FROM_OUTPUT = ("softplus", "erfinv")
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def tanh_gelu(x):
    return x / (1 + np.exp(-math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)))


def with_gradient(name, x, dy, **options):
    y = getattr(ops, name)(x, **options).numpy()
    return y, getattr(ops, f"{name}_grad")(y if name in FROM_OUTPUT else x, dy, **options).numpy()


@vectors.cases("special")
def test_records(case, either_way):
    got = with_gradient(case.id.split("-")[1], *case.inputs.values(), **case.attrs)
    for each, want in zip(got, case.outputs.values(), strict=True):
        case.compare(each, want)


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.wide)])
@pytest.mark.parametrize(
    ("name", "exact"),
    [("erf", erf), ("erfc", erfc), ("softplus", lambda x: np.logaddexp(x, 0))],
)
def test_the_tails_keep_their_digits(name, exact, dtype):
    limits, last = np.finfo(dtype), 9 if dtype == "float32" else 26
    x = np.concatenate([np.linspace(-last, last, 4001), np.geomspace(1e-30, 1, 500)]).astype(dtype)
    np.testing.assert_allclose(getattr(ops, name)(x).numpy(), exact(np.float64(x)), 4 * limits.eps)


def test_gelu_keeps_its_digits_far_below_zero():
    x = np.linspace(-12, 12, 4001, dtype="float32")
    wide = np.float64(x)
    np.testing.assert_allclose(ops.gelu(x).numpy(), wide * erfc(-wide / math.sqrt(2)) / 2, 6e-7)
    np.testing.assert_allclose(ops.gelu(x, approximate=True).numpy(), tanh_gelu(wide), 2e-5, 1e-37)


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.wide)])
def test_erfinv_is_the_inverse_up_to_the_last_float(dtype, either_way):
    gaps = np.geomspace(np.finfo(dtype).epsneg, 0.5, 1000)
    x = np.concatenate([1 - gaps, np.geomspace(1e-30, 1e-3), np.linspace(0.001, 0.9, 1000)])
    y = np.float64(-ops.erfinv(-(x := x.astype(dtype))).numpy())
    excess = np.where(x < 0.5, erf(y) - x, (1 - np.float64(x)) - erfc(y))
    assert (
        np.max(abs(excess * np.exp(y * y) * math.sqrt(math.pi) / 2 / y)) < 4 * np.finfo(dtype).eps
    )


@pytest.mark.parametrize(
    ("name", "options", "values", "slopes"),
    [
        ("gelu", {}, [0, 0, 3e38, np.inf], [0, 0, 1, 1]),
        ("gelu", {"approximate": True}, [0, 0, 3e38, np.inf], [0, 0, 1, 1]),
        ("silu", {}, [0, 0, 3e38, np.inf], [0, 0, 1, 1]),
        ("softplus", {}, [0, 0, 3e38, np.inf], [0, 0, 1, 1]),
        ("erf", {}, [-1, -1, 1, 1], [0] * 4),
        ("erfc", {}, [2, 2, 0, 0], [0] * 4),
        ("erfinv", {}, [np.nan] * 4, [np.nan] * 4),
    ],
)
def test_limits_and_nan(name, options, values, slopes, either_way):
    x = np.float32([-np.inf, -3e38, 3e38, np.inf, np.nan])
    got = with_gradient(name, x, np.ones_like(x), **options)
    assert_equal(np.stack(got), np.float32([[*values, np.nan], [*slopes, np.nan]]))


def test_signed_zeros_and_the_ends_of_erfinv(either_way):
    assert_same_bits(ops.erf(np.float32([0.0, -0.0])), np.float32([0.0, -0.0]))
    got = ops.erfinv(np.float32([0.0, -0.0, 1, -1]))
    assert_same_bits(got, np.float32([0.0, -0.0, np.inf, -np.inf]))


@pytest.mark.parametrize("name", ["gelu", "silu", "softplus", "erf", "erfc", "erfinv"])
def test_gradients_agree_with_finite_differences(name):
    x, function = np.arange(-25, 26, dtype="float32") / 32, getattr(ops, name)
    want = (function(x + 2**-8).numpy() - function(x - 2**-8).numpy()) * 2**7
    np.testing.assert_allclose(with_gradient(name, x, np.ones_like(x))[1], want, 1e-3, 1e-4)


@pytest.mark.wide
def test_narrow_floats_round_once_and_fusion_keeps_the_bits():
    x = sample(100, "float16")
    assert_equal(ops.gelu(x), ops.gelu(np.float32(x)).numpy().astype("float16"))
    chain, x = lambda x: ops.erf(ops.gelu(x, approximate=True)) + ops.softplus(x), gh.asarray(x)
    with gh.fusion("off"):
        want = chain(x).numpy()
    with launches() as seen:
        assert_same_bits(gh.fuse(chain)(x), want)
    assert len(seen) == 1


def test_bad_arguments():
    with pytest.raises(TypeError, match="gelu: approximate must be True or False, got 'none'"):
        ops.gelu([1.0], approximate="none")
    with pytest.raises(TypeError, match="erf: x is int64"):
        ops.erf(np.arange(3))
