"""Updates of elements that iterations share, and of those that they do not."""

import math

import numpy as np
import pytest

import gpuhal as gh
from tests.python_kernels.oracle import agreed, results
from tests.support import assert_equal, assert_same_bits, sample


@gh.kernel
def deposit(grid, x, weight):
    for i in gh.parallel(x.shape[0]):
        cell = int(math.floor(x[i]))  # noqa: RUF046
        grid[cell] += weight[i]


@pytest.mark.parametrize(("cells", "count"), [(3, 5000), (4000, 5000)])
def test_no_update_is_lost(cells, count):
    """A CPU's threads keep private totals of the small grid."""
    random = np.random.default_rng(0)
    x = random.uniform(-1, 2, count).astype("float32")
    weight = random.integers(1, 9, count).astype("float32")
    want = np.full(cells + 1, -0.0, "float32")
    grid = results(deposit, want, x, weight)[0]
    np.add.at(want, np.floor(x).astype(int), weight)
    assert_same_bits(grid, want)


def test_every_kind_of_update_is_atomic():
    @gh.kernel
    def f(narrow, flags, peak, low, product, z, keys, x):
        for i in gh.parallel(len(x)):
            j = keys[i]
            narrow[j] = narrow[j] + 1
            flags[j] |= 1 << i % 15
            peak[j] = max(peak[j], x[i])
            low[j] = min(i, low[j])
            product[j] = product[j] * 3 + 2
            z[j] -= 1 + 2j

    dtypes = "uint8", "int16", "float32", "int32", "uint32", "complex64"
    arrays = [np.full(8, 7, each) for each in dtypes]
    keys = np.random.default_rng(0).integers(0, 7, 600, "int32")
    agreed(f, *arrays, keys, 9 * sample(600, "float32"))


def _is_atomic(function, *shapes):
    return "atomic" in gh.kernel(function).source(*(gh.zeros(each, "float32") for each in shapes))


def test_an_iterations_own_element_needs_no_atomic():
    def own(a):
        for i, j in gh.parallel(a.shape):
            a[i, j] += 1

    def own_row(a):
        for i in gh.parallel(len(a)):
            for k in range(3):
                a[len(a) - 1 - i, k * k] += 1

    def pairs(a):
        for i in gh.parallel(len(a) // 2):
            a[2 * i] += 1
            a[2 * i + 1] *= 2

    assert not any([_is_atomic(own, (4, 5)), _is_atomic(own_row, (4, 5)), _is_atomic(pairs, 8)])


def test_an_element_that_only_looks_private_gets_an_atomic():
    def row(a):
        for i, _ in gh.parallel(a.shape):
            a[i, 0] += 1

    def neighbours(a):
        for i in gh.parallel(len(a) - 1):
            a[i] += 1
            a[i + 1] += 1

    def wrapping(a):
        for i in gh.parallel(len(a) + 1):
            a[i - 1] += 1

    def diagonal(a):
        for i, j in gh.parallel(2, 2):
            a[i + j] += 1

    def spelt_out(a):
        for i in gh.parallel(len(a)):
            a[i // 2] = a[i // 2] + i - 1

    assert _is_atomic(row, (4, 5))
    assert all(_is_atomic(each, 8) for each in (neighbours, wrapping, diagonal, spelt_out))


@gh.kernel
def reverse(out, x):
    for i in gh.parallel(len(x)):
        out[i] = x[-1 - i]


def test_an_input_that_overlaps_an_output_is_copied_first(either_way):
    x = gh.arange(1000, dtype="int32")
    for _ in range(3):
        reverse(x, x)
    assert_equal(x, np.arange(1000, dtype="int32")[::-1])


def test_outputs_must_be_writable_and_apart(either_way):
    @gh.kernel
    def both(a, b):
        for i in gh.parallel(len(a)):
            a[i] = b[i] = 1

    x = gh.zeros(4, "int32")
    with pytest.raises(ValueError, match="a and b overlap"):
        both(x[:3], x[1:])
    with pytest.raises(TypeError, match=r"reverse: out is written, so it must be a gh.Array"):
        reverse(np.zeros(4, "int32"), x)
    with pytest.raises(ValueError, match="reverse: out is read-only"):
        reverse(gh.broadcast_to(x[0], (4,)), x)
