import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import gpuhal as gh
from gpuhal.engines import walk
from tests.support import assert_equal, assert_same_bits, layouts, sample, shapes


def effective(array):
    return [stride for extent, stride in zip(array.shape, array.strides, strict=True) if extent > 1]


@given(st.data(), shapes())
def test_indexing_and_assignment_are_numpys(data, shape):
    base, host, device_base, x = data.draw(layouts(shape)).place("float32")
    key = data.draw(basic_indices(shape, allow_newaxis=True))
    want = np.asarray(host[key])
    assert_same_bits(x[key], want)
    assert not want.size or effective(x[key]) == effective(want)
    host[key] = x[key] = sample(want.shape[data.draw(st.integers(0, want.ndim)) :], "float32")
    assert_same_bits(device_base, base)


@given(st.data(), shapes().filter(all))
def test_reshape_is_a_view_exactly_when_numpys_is(data, shape):
    base, host, device_base, x = data.draw(layouts(shape)).place("float32")
    factors = data.draw(st.permutations([*shape, 1]))
    cut = data.draw(st.integers(0, len(factors)))
    new = (*factors[:cut], -1)
    assert_same_bits(x.reshape(new), host.reshape(new))
    host.reshape(new)[...] = x.reshape(new)[...] = 1
    assert_same_bits(device_base, base)


@given(st.integers(1, 2**30), st.integers(0, 2**31 - 1))
@pytest.mark.host_only
def test_prepared_division_is_exact(extent, n):
    for bits, scale in (32, 1), (64, 2**32 - 5):
        magic, shift = walk.divisor(extent * scale, bits)
        high = n * scale * (magic % 2**bits) >> bits
        assert (high + n * scale) >> shift == n // extent


@pytest.mark.host_only
def test_axes_merge_only_where_every_operand_allows():
    assert walk.merge((4, 1, 5, 6), [(30, 7, 6, 1), (-30, 0, -6, -1)]) == [(120, (1, -1))]
    assert walk.merge((4, 5, 6), [(30, 6, 1), (60, 6, 1)]) == [(30, (1, 1)), (4, (30, 60))]


@pytest.mark.parametrize(
    ("key", "words"),
    [
        (2, "index 2 is out of range for axis 0 of size 2"),
        ((0, -4), "index -4 is out of range for axis 1 of size 3"),
        ((0, 0, 0), "too many"),
        ((..., ...), "one ellipsis"),
        *((bad, "an index is an integer") for bad in (1.0, "a")),
    ],
)
def test_bad_indices_are_named(key, words):
    with pytest.raises(IndexError, match=words):
        gh.empty((2, 3))[key]


def test_huge_slice_bounds_clamp():
    x = gh.asarray([1, 2, 3], "float32")
    assert_equal(x[-(2**70) : 2**70 : 2**70], np.float32([1]))


def test_assignment_refuses_to_lose_information():
    x = gh.zeros(3, "uint8")
    x[0], x[1:] = 2.0, [[3, 4]]
    for value, error in (
        (2.5j, TypeError),
        (256, ValueError),
        (-1, OverflowError),
        ([1, 2], ValueError),
    ):
        with pytest.raises(error, match="assignment"):
            x[:] = value
    assert x.numpy().tolist() == [2, 3, 4]


def test_views_of_a_broadcast_are_read_only():
    x = gh.broadcast_to(gh.asarray([1, 2], "float32"), (3, 2))
    assert x.numpy().tolist() == [[1, 2]] * 3
    for view in x, x[0], x.T:
        with pytest.raises(ValueError, match="read-only"):
            view[...] = 0


def test_python_protocols():
    x = gh.asarray([[1, 2]], "float32")
    assert (len(x), x.ndim, x.size, x.itemsize, x.nbytes) == (1, 2, 2, 4, 8)
    assert [float(item) for item in x[0]] == [1, 2]
    assert (int(x[0, 1]), bool(x[0, 0]), complex(x[0, 0])) == (2, True, 1)
    twin = copy.deepcopy(x)
    x[...] = 0
    assert np.asarray(twin).tolist() == [[1, 2]]
