"""Every form of assignment casts as NumPy's does."""

import numpy as np
import pytest

import gpuhal as gh
from tests.support import assert_equal

KEYS = {
    "slice": np.s_[:3],
    "strided": np.s_[::2],
    "indices": [4, 0, 2],
    "mask": np.array([True, False, True, True, False]),
}
EACH_KEY = pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)


@EACH_KEY
@pytest.mark.parametrize("place", [np.asarray, gh.asarray], ids=["host", "device"])
@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("uint8", np.int64([1, 2, -1])),
        ("int32", np.float32([1.9, -2.9, 0.5])),
        ("bool", np.float32([0.5, 0, np.nan])),
    ],
)
def test_arrays_of_any_real_kind(key, place, dtype, values):
    for given in values, values[:1]:
        x, want = gh.zeros(5, dtype), np.zeros(5, dtype)
        x[key], want[key] = place(given), given
        assert_equal(x, want)


@EACH_KEY
@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("int32", [2.9, -2.9, np.float32(7.5), np.uint64(3), np.array(1.5), [1.5, -2.5, 3]]),
        ("bool", [7, 0, -0.5, np.int64(256), np.nan, [2, 0, 0.5]]),
        ("float32", [None, 0.1, np.int64(2**24 + 1)]),
    ],
)
def test_numbers_and_lists(key, dtype, values):
    x, want = gh.zeros(5, dtype), np.zeros(5, dtype)
    for value in values:
        x[key] = want[key] = value
        assert_equal(x, want)


def test_pending_values_fill_and_parts():
    x, floats = gh.zeros(3, "int32"), gh.asarray([0.4, 0.9, -1.3], "float32")
    x[:] = floats * 2
    assert x.tolist() == [0, 1, -2]
    x.fill(4.5)
    assert x.tolist() == [4, 4, 4]
    x.real = floats
    assert x.tolist() == [0, 0, -1]


@EACH_KEY
@pytest.mark.parametrize("place", [np.asarray, gh.asarray], ids=["host", "device"])
def test_floats_out_of_range_saturate_as_in_astype(key, place):
    x = gh.zeros(5, "int32")
    x[key] = place(np.float32([1e20, -np.inf, np.nan]))
    assert x[key].tolist() == [2**31 - 1, -(2**31), 0]


@EACH_KEY
def test_complex_numbers_and_numbers_that_do_not_fit_are_refused(key):
    x = gh.ones(5, "int32")
    x[key] = 1.5  # so that the later floats meet a schedule
    for value in 1j, np.complex64(1), [1, 2, 3j], np.ones(3, complex), gh.ones(3, "complex64"):
        with pytest.raises(TypeError, match="assignment"):
            x[key] = value
    for value in np.nan, np.inf, 3e9, 2**31, [1, 2, 3e9]:
        with pytest.raises(ValueError, match="assignment"):
            x[key] = value
    assert x.tolist() == [1] * 5


def test_in_place_operators_and_copyto_still_keep_to_a_kind():
    x, floats = gh.ones((2, 2), "int32"), gh.full((2, 2), 2.5, "float32")
    for use in x.__iadd__, x.__imatmul__, lambda y: np.copyto(x, y), lambda _: np.copyto(x, 2.0):
        with pytest.raises(TypeError, match="same_kind"):
            use(floats)
    np.copyto(x, floats, "unsafe", where=[True, False])
    assert x.tolist() == [[2, 1], [2, 1]]


def test_assigning_into_a_copy_that_numpy_would_make_a_view_warns():
    m, i = gh.zeros((3, 2), "int32"), gh.asarray(1)
    for key in i, (slice(None), i):
        with pytest.warns(UserWarning, match="x does not change") as caught:
            m[key][0] = 5
        assert caught[0].filename == __file__
    m[i] += 1
    m[i, 0] = 2
    m[int(i)][1] = 3
    m[i].copy()[0] = 4
    m[i[None]][0] = 5  # a copy in NumPy too
    assert m.tolist() == [[0, 0], [2, 3], [0, 0]]
