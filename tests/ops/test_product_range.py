"""A product leaves a dtype's range only where its value does, in whatever order it is taken."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.kernels import background
from tests.support import assert_equal, assert_same_bits

EACH_DTYPE = pytest.mark.parametrize(
    "dtype",
    [
        *("float32", "complex64"),
        *(pytest.param(name, marks=pytest.mark.wide) for name in ("float64", "complex128")),
    ],
)


def exact_factors(exponents, dtype):
    """Return powers of two that are turned at random, and their running products on axis 0."""
    units = np.array([1, 1j, -1, -1j] if np.dtype(dtype).kind == "c" else [1, -1], dtype)
    turns = np.random.default_rng(0).integers(0, len(units), exponents.shape)

    def numbers(turns, exponents):
        made = units[turns % len(units)]
        parts = made.view(made.real.dtype).reshape(*made.shape, -1)
        with np.errstate(over="ignore"):
            np.ldexp(parts, exponents[..., None].astype("int32"), out=parts)
        return made

    return numbers(turns, exponents), numbers(turns.cumsum(0), exponents.cumsum(0))


@EACH_DTYPE
def test_factors_that_cancel(dtype, either_way):
    x = np.tile(np.array([1000, 0.001], dtype), 500)
    np.testing.assert_allclose(gh.prod(x).item(), 1, 1e-4)
    np.testing.assert_allclose(gh.cumulative_prod(x).numpy(), np.tile([1000, 1], 500), 1e-4)


@EACH_DTYPE
def test_a_zero_outweighs_any_finite_factors(dtype, either_way):
    x = np.array([0] + [2] * 5000, dtype)
    assert gh.prod(x).item() == gh.prod(x[::-1]).item() == 0
    assert_equal(gh.cumulative_prod(x), np.zeros_like(x))


@EACH_DTYPE
@pytest.mark.parametrize("columns", [1, 9])
def test_a_product_comes_back_from_either_end_of_the_range(dtype, columns, either_way):
    far = np.finfo(dtype).maxexp - 8
    exponents = np.repeat([far, -far, -far, far, 2, -2], 300)
    x, want = exact_factors(np.tile(exponents[:, None], columns), dtype)
    normal = (want == 0) | (abs(want) >= np.finfo(dtype).tiny)  # some devices flush the others
    assert_equal(gh.cumulative_prod(x, axis=0).numpy()[normal], want[normal])
    assert_equal(gh.prod(x, axis=0), want[-1])


@EACH_DTYPE
def test_subnormal_factors(dtype, either_way):
    info = np.finfo(dtype)
    if (gh.asarray([info.smallest_subnormal], dtype) * 2.0**60).item() == 0:
        pytest.skip("the device flushes subnormal numbers")
    least = info.minexp - info.nmant
    x, want = exact_factors(np.repeat([least, 64], [1024, -16 * least]), dtype)
    assert_equal(gh.prod(x), want[-1])


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_exponents_that_add_up_to_more_than_a_float32_can_count(dtype):
    up = np.random.default_rng(0).integers(100, 127, 600_000)
    x, want = exact_factors(np.concatenate([up, -up[::-1]]), dtype)
    assert_equal(gh.prod(x), want[-1])
    assert_equal(gh.cumulative_prod(x)[-2:], want[-2:])


def test_the_bits_are_the_same_fused_or_not_and_in_each_tier():
    angles = np.random.default_rng(0).uniform(0, 6, (3, 1000))
    x = (np.exp(1j * angles) * np.tile([500, 0.0005], 500)).astype("complex64")
    on_device = gh.asarray(x)
    fused = gh.prod(on_device + on_device, axis=1).numpy()
    np.testing.assert_allclose(fused, (x + x).prod(1, dtype=complex), 1e-4)
    for mode in "general", "wait":
        with background.using(mode), gh.fusion("off"):
            assert_same_bits(gh.prod(on_device + on_device, axis=1), fused)
