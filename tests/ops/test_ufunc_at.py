"""`ufunc.at` computes in the promoted dtype and casts each result, with NumPy's bits."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.kernels import background
from tests.support import assert_equal, assert_same_bits, sample


def compare(ufunc, x, key, updates, place=gh.asarray):
    ours, want = gh.asarray(x), x.copy()
    ufunc.at(ours, key, place(updates))
    ufunc.at(want, key, updates)
    assert_same_bits(ours, want)


@pytest.mark.parametrize("place", [np.asarray, gh.asarray], ids=["host", "device"])
def test_an_update_is_not_rounded_before_it_is_added(place, either_way):
    x, y = gh.asarray([1e8], "float32"), gh.asarray([1e8], "float32")
    np.add.at(x, [0], place([-99999999]))
    y[[0]] += place([-99999999])
    assert x.tolist() == y.tolist() == [1]


def wide(*case):
    return pytest.param(*case, marks=pytest.mark.wide)


@pytest.mark.parametrize(
    ("ufunc", "stored", "given"),
    [
        (np.add, "float32", "float64"),
        (np.multiply, "float16", "float16"),
        (np.subtract, "int16", "float32"),
        wide(np.divide, "float32", "int32"),
        wide(np.add, "float16", "float32"),
        wide(np.add, "complex64", "float64"),
        wide(np.add, "bool", "int8"),
        wide(np.maximum, "int32", "float32"),
    ],
)
@pytest.mark.parametrize("row", [(), (4,)], ids=["elements", "rows"])
def test_each_step_is_cast_back(ufunc, stored, given, row, either_way):
    indices = np.random.default_rng(0).integers(-40, 40, 300)
    x = (sample((40, *row), "float32") * 50).astype(stored)
    updates = (np.exp(sample((300, *row), "float64", 1) / 4) * 1.5 + 0.5).astype(given)
    if ufunc is np.multiply:
        updates /= 2
    for mode in "general", "wait":
        with background.using(mode):
            compare(ufunc, x, indices, updates)


@pytest.mark.large
@pytest.mark.parametrize("stored", ["float32", "float16"])
def test_many_updates_of_a_small_array(stored):
    indices = np.random.default_rng(0).integers(0, 50, 140_000)
    given = "float64" if stored == "float32" else "float32"
    compare(np.add, np.zeros(50, stored), indices, sample(indices.size, given))


def test_python_numbers_are_not_weak():
    x = sample(40, "float32")
    for updates in 0.1, [0.1] * 80, 2**24 + 1:
        compare(np.add, x, np.arange(80) % 40, updates, place=lambda given: given)


def test_numbers_that_the_array_can_hold_need_no_float64():
    with gh.emulation("error"):
        compare(np.add, sample(4, "float32"), [0, 0, 3], [1.0, 0.5, 3], place=list)


def test_integers_wrap_whatever_their_signs():
    compare(np.add, np.uint8([1, 200]), [0, 1, 1], np.int64([-2, 300, 1]))
    compare(np.minimum, np.uint8([1, 200]), [0, 1], np.int8([5, 7]))


def test_large_unsigned_integers_stay_exact_where_numpy_would_use_floats():
    x = gh.asarray([2**63 + 1], "uint64")
    np.add.at(x, [0], 1)
    assert_equal(x, np.uint64([2**63 + 2]))
    np.maximum.at(x, [0], 1)
    assert_equal(x, np.uint64([2**63 + 2]))


def test_complex_updates_of_a_real_array_are_refused():
    with pytest.raises(TypeError, match=r"add\.at: updates: cannot cast complex128 to float32"):
        np.add.at(gh.zeros(1, "float32"), [0], 1j)
