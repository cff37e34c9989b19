"""NumPy's advanced indexing, and the functions that select by masks, indices and counts."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal.dispatch.registry import FUNCTIONS
from tests.support import (
    WIDTHS,
    Guarded,
    assert_equal,
    assert_same_bits,
    broadcastable,
    layouts,
    random_bits,
    sample,
    shapes,
)


@st.composite
def subscripts(draw, shape):
    """A subscript with at least one array in it, for NumPy and for gpuhal."""
    random = np.random.default_rng(draw(st.integers(0, 99)))
    listed = draw(st.sampled_from([(2,), (), (3, 2), (1,), (0,), (2, 1, 3)]))
    entries, axis = [], 0
    kinds = ["array", "slice", "mask", "array", "integer", "new", "ellipsis", "bool", "end"]
    while (kind := draw(st.sampled_from(kinds))) != "end" and len(entries) < 6:
        if kind in ("new", "bool"):
            entries.append(None if kind == "new" else np.array(draw(st.integers(0, 3)) < 3))
        elif axis == len(shape):
            break
        elif kind == "ellipsis":
            entries.append(...)
            kinds.remove("ellipsis")
            kinds.remove("end")
            axis = draw(st.integers(axis, len(shape)))
        elif kind == "mask":
            width = draw(st.integers(1, len(shape) - axis))
            entries.append(random.random(shape[axis : axis + width]) < 0.6)
            axis += width
        else:
            n = shape[axis]
            if kind == "slice" or not n:
                entries.append(draw(st.slices(n)))
            else:
                own = draw(broadcastable(listed)) if kind == "array" else None
                entries.append(random.integers(-n, n, own))
            axis += 1
    if not any(isinstance(entry, np.ndarray) for entry in entries):
        entries.append(np.array(True))
    forms = st.sampled_from(
        [gh.asarray, np.asarray, lambda a: a.tolist() if a.size and a.ndim else a]
    )
    ours = [draw(forms)(entry) if isinstance(entry, np.ndarray) else entry for entry in entries]
    return tuple(entries), tuple(ours)


@pytest.mark.usefixtures("either_way")
@settings(max_examples=150)
@given(st.data())
def test_reading_is_numpys(data):
    shape = data.draw(shapes())
    _, host, _, x = data.draw(layouts(shape)).place("float32")
    key, ours = data.draw(subscripts(shape))
    try:
        want = host[key]
    except IndexError:
        with pytest.raises(IndexError):
            x[ours].numpy()
    else:
        assert_same_bits(x[ours], want)


@pytest.mark.usefixtures("either_way")
@settings(max_examples=150)
@given(st.data(), st.booleans())
def test_assignment_and_add_at_are_numpys(data, adds):
    shape = data.draw(shapes())
    base, host, whole, x = data.draw(layouts(shape)).place("int32")
    key, ours = data.draw(subscripts(shape))
    try:
        selected = np.shape(host[key])
    except IndexError:
        return
    values = sample(data.draw(broadcastable(selected)), "int32", 1)
    given_values = data.draw(st.sampled_from([gh.asarray, np.asarray]))(values)
    if adds:
        np.add.at(host, key, np.broadcast_to(values, selected).copy())
        FUNCTIONS["at"](x, ours, given_values, "add")
    else:
        host[key] = values
        x[ours] = given_values
    assert_same_bits(whole, base)


@pytest.mark.parametrize(
    "dtype", [d if d == "float32" else pytest.param(d, marks=pytest.mark.wide) for d in WIDTHS]
)
@pytest.mark.parametrize(
    ("size", "density"), [(150_001, 0.5), (70_000, 0.02), (9000, 0.99), (50, 0)]
)
def test_masks_of_many_tiles(dtype, size, density):
    host, mask = random_bits(size, dtype), np.random.default_rng(0).random(size + 1) < density
    x, where, mask = Guarded(host), gh.asarray(mask)[1:], mask[1:]
    assert_same_bits(x.array[where], host[mask])
    assert_equal(gh.nonzero(where)[0], np.flatnonzero(mask))
    x.array[where] = host[mask] = random_bits(mask.sum(), dtype, 1)
    assert_same_bits(x.array, host)
    x.array[where] = host[mask] = 3
    assert_same_bits(x.array, host)
    x.check()


@pytest.mark.parametrize("shape", [(130, 200), (200, 3), (2,) * 10])
def test_masks_follow_strides(shape):
    host, mask = sample(shape, "float32"), sample(shape[::-1], bool, 1)
    x = gh.asarray(host)
    assert_same_bits(x.T[gh.asarray(mask)], host.T[mask])
    x.T[gh.asarray(mask)] = host.T[mask] = sample(mask.sum(), "float32", 2)
    assert_same_bits(x, host)


def test_a_value_or_an_index_may_overlap_the_target():
    x = gh.asarray([3, 2, 1, 0, 9], "int32")
    x[[1, 2, 3, 4]] = x[:4]
    assert_equal(x, np.int32([3, 3, 2, 1, 0]))
    x[[False, True, True, True, True]] = x[:4]
    assert_equal(x, np.int32([3, 3, 3, 2, 1]))
    x[x] = [5, 6, 7, 8, 9]
    assert_equal(x, np.int32([3, 9, 8, 7, 1]))


def test_filling_by_a_mask_does_not_wait():
    x, mask = gh.zeros((2, 3), "float32"), gh.asarray([True, False])
    gh.take(x, gh.asarray([6]))  # any wait would raise this one's error
    x[mask] = 1
    x[mask] = [4, 5, 6]
    with pytest.raises(IndexError, match="take: index 6"):
        x.numpy()
    assert_equal(x, np.float32([[4, 5, 6], [0, 0, 0]]))


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("place", [gh.asarray, np.asarray])
def test_each_index_is_checked_against_its_own_axis(place):
    x = gh.zeros((4, 2, 3), "int32")
    key = place([0, 1]), slice(None), place([0, 3])

    def assign():
        x[key] = 1
        x.numpy()

    for action in assign, lambda: x[key].numpy():
        with pytest.raises(IndexError, match="index 3 is out of range for axis 2 of size 3"):
            action()
    assert not x.numpy().any()
    with pytest.raises(IndexError, match="axis 1 of size 2"):
        x[[0], place(np.uint64([2**64 - 1]))].numpy()


@pytest.mark.parametrize(
    "key",
    [
        [0.5],
        np.zeros(0),
        ["a"],
        [2**70],
        [True, False],
        ([0], [0], [0]),
        ([0, 1], [0, 1, 2]),
        (..., [0], ...),
        (3, [0]),
        ([0], 1.0),
    ],
    ids=repr,
)
def test_bad_subscripts_are_refused(key):
    with pytest.raises(IndexError):
        gh.zeros((3, 3), "int32")[key]


def test_bad_assignments_are_refused():
    x = gh.zeros(3, "int32")
    for key in [0, 1], [True, False, True]:
        with pytest.raises(ValueError, match="does not broadcast"):
            x[key] = [1, 2, 3]
        with pytest.raises(TypeError, match=r"1\.5j"):
            x[key] = 1.5j
        with pytest.raises(ValueError, match="read-only"):
            gh.broadcast_to(x, (3, 3))[key] = 1


def test_at_takes_basic_subscripts():
    x = gh.zeros((2, 3), "int32")
    FUNCTIONS["at"](x, (1, slice(1, None)), [4, 5], "add")
    assert_equal(x, np.int32([[0, 0, 0], [0, 4, 5]]))


@pytest.mark.usefixtures("either_way")
@given(st.data())
def test_take_nonzero_and_repeat_are_numpys(data):
    shape = data.draw(shapes(min_rank=1))
    _, host, _, x = data.draw(layouts(shape)).place("float32")
    axis = data.draw(st.none() | st.integers(-len(shape), len(shape) - 1))
    extent = host.size if axis is None else shape[axis]
    random = np.random.default_rng(0)

    mask = sample(shape, bool)
    for got, want in zip(gh.nonzero(gh.asarray(mask).T), mask.T.nonzero(), strict=True):
        assert_equal(got, want)
    counts = random.integers(0, 4, data.draw(st.sampled_from([(), (1,), (extent,)])))
    assert_same_bits(gh.repeat(x, counts, axis=axis), np.repeat(host, counts, axis))
    if extent:
        lines = [1] if axis is None else [data.draw(st.sampled_from([n, 1])) for n in shape]
        lines[axis or 0] = data.draw(st.integers(0, 5))
        indices = random.integers(-extent, extent, lines)
        assert_same_bits(gh.take(x, indices, axis=axis), np.take(host, indices, axis))
        want = np.take_along_axis(host, indices, axis)
        out = Guarded(np.empty_like(want))
        assert_same_bits(gh.take_along_axis(x, indices, axis=axis, out=out.array), want)
        out.check()


def test_nonzero_counts_nan_and_not_minus_zero():
    assert_equal(gh.nonzero(gh.asarray([-0.0, np.nan, 1e-45, 0], "float32"))[0], np.int64([1, 2]))


@pytest.mark.parametrize("place", [gh.asarray, np.asarray])
def test_counts_are_checked_wherever_they_are(place):
    x, counts = sample(3000, "float32"), np.random.default_rng(0).zipf(2, 3000) - 1
    assert_same_bits(gh.repeat(x, place(counts)), np.repeat(x, counts))
    for bad, message in ([3, -1, 1], "holds -1"), ([2**63 - 1] * 3, "its sum"), ([1, 2], "shape"):
        with pytest.raises(ValueError, match=message):
            gh.repeat(x[:3], place(bad))


@pytest.mark.usefixtures("either_way")
def test_take_along_axis_checks_its_indices():
    with pytest.raises(IndexError, match="take_along_axis: index 2 is out of range for axis 1"):
        gh.take_along_axis(gh.zeros((3, 2), "float32"), [[2]]).numpy()
