"""Sorting, searching and the set functions, against NumPy's stable sort."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal.engines.sort import engine
from tests.support import (
    DTYPES,
    Guarded,
    assert_equal,
    assert_same_bits,
    launches,
    layouts,
    random_bits,
    sample,
    shapes,
)


def dtypes(*usual):
    return [d if d in usual else pytest.param(d, marks=pytest.mark.wide) for d in DTYPES]


def awkward(shape, dtype, seed=0):
    """Any bits, with many ties, and with both zeros, infinities and NaNs of several kinds."""
    dtype, random = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.kind == "c":
        return awkward((*shape, 2), np.finfo(dtype).dtype, seed).view(dtype)[..., 0].copy()
    common = random_bits(3, dtype, 7)
    if dtype.kind == "f":
        special = np.array([0, -0.0, np.inf, -np.inf, np.nan, -np.nan], dtype)
        common = np.concatenate([common, special])
    elif dtype.kind != "b":
        common = np.append(common, np.array([0, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype))
    ties = random.choice(common, shape)
    return np.where(random.random(shape) < 0.6, ties, random_bits(shape, dtype, seed))


def stable_order(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def check_sorts(host, descending=False):
    want = stable_order(host, -1, descending)
    x, values, indices = gh.asarray(host), Guarded(host, 3), Guarded(np.zeros_like(want), 3)
    assert_equal(gh.argsort(x, descending=descending, out=indices.array), want)
    gh.sort(x, descending=descending, out=values.array)
    assert_same_bits(values.array, np.take_along_axis(host, want, -1))
    assert_same_bits(x, host)
    values.check()
    indices.check()


@pytest.mark.usefixtures("either_way")
@given(st.data(), st.booleans())
def test_any_axis_of_any_layout(data, descending):
    shape = data.draw(shapes(min_rank=1, max_rank=3))
    _, host, _, x = data.draw(layouts(shape)).place("float32", make=awkward)
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    want = stable_order(host, axis, descending)
    assert_equal(gh.argsort(x, axis=axis, descending=descending), want)
    want = np.take_along_axis(host, want, axis)
    assert_same_bits(gh.sort(x, axis=axis, descending=descending, out=x), want)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("descending", [False, True])
def test_each_dtype_has_numpys_order(dtype, descending):
    check_sorts(awkward((40, 31), dtype), descending)


@pytest.mark.parametrize("dtype", dtypes("float32", "int32"))
@pytest.mark.parametrize("shape", [(35, 129), (2, 2100), (9001,)])
def test_longer_rows(dtype, shape):
    check_sorts(awkward(shape, dtype), descending=len(shape) == 1)


@pytest.mark.parametrize("shape", [(1, 1), (9, 128), (4096,), (4097,), (17, 4100), (2, 40_000)])
def test_lengths_around_each_algorithms_limits(shape):
    check_sorts(awkward(shape, "float32"))


@pytest.mark.parametrize("length", [300, 33_000])
def test_rows_need_only_the_passes_for_their_range(length):
    random = np.random.default_rng(0)
    ranges = (7, 8), (-3, 3), (2**20 - 5, 2**20 + 70_000)
    check_sorts(np.stack([random.integers(*each, length, "int32") for each in ranges]))


@pytest.mark.parametrize("descending", [False, True])
def test_keys_that_tie_in_their_high_bytes(descending):
    """The first rows have a few such keys, and the last has little else."""
    random = np.random.default_rng(0)
    high = np.stack([random.integers(-count, count, 400) for count in (2**22, 400, 100, 2)])
    high *= 2**62 // abs(high).max(axis=1, keepdims=True)
    check_sorts(high + random.integers(3, size=400), descending)


@pytest.mark.parametrize(
    ("low", "high"), [(7, 8), (-3, 3), (200, 456), (200, 457), (2**20 - 5, 2**20 + 65_000)]
)
def test_one_long_row_of_any_range(low, high):
    keys = np.random.default_rng(0).integers(low, high, 9001, "int32")
    keys[[5000, 17]] = low, high - 1
    check_sorts(keys)


@pytest.mark.wide
def test_places_of_64_bits(monkeypatch):
    monkeypatch.setattr(engine, "_LONGEST_NARROW", 0)
    check_sorts(awkward((2, 33_000), "int16"))


@pytest.mark.large
@pytest.mark.parametrize("shape", [(3_000_001,), (5, 300_000), (3000, 1000)])
def test_large_arrays(shape):
    check_sorts(awkward(shape, "float32"))


def test_no_axis_means_the_flattened_array():
    assert_equal(gh.sort(np.int32([[3, 1], [2, 0]]), axis=None), np.int32([0, 1, 2, 3]))
    with pytest.raises(ValueError, match="sort: axis is -1"):
        gh.sort(gh.asarray(1))


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("dtype", dtypes("float32", "int32", "complex128"))
@pytest.mark.parametrize("length", [0, 1, 2, 100])
def test_searches_are_numpys(dtype, length):
    members, wanted = awkward((length,), dtype), awkward((7, 43), dtype, 1)
    wanted[0, : length // 3] = members[: length // 3]
    sorter, keys = stable_order(members), gh.asarray(wanted).T
    for side in "left", "right":
        want, out = (
            np.searchsorted(members[sorter], wanted.T, side),
            Guarded(np.zeros((43, 7), int)),
        )
        assert_equal(gh.searchsorted(members[sorter], keys, side=side, out=out.array), want)
        out.check()
    assert_equal(gh.searchsorted(members, keys, side="right", sorter=sorter), want)
    with np.errstate(invalid="ignore"):
        want = (wanted.T[..., None] == members).any(-1)
    assert_equal(gh.isin(keys, members), want)
    assert_equal(gh.isin(keys, members, invert=True), ~want)


@pytest.mark.usefixtures("either_way")
def test_searches_promote_without_wrapping():
    assert gh.searchsorted(np.int32([1, 2]), 2**40).item() == 2
    signed, unsigned = np.int64([-1, 2**62, 2**62 + 1]), np.uint64([2**64 - 1, 2**62 + 1])
    assert_equal(gh.isin(signed, unsigned), [False, False, True])
    assert_equal(gh.isin(unsigned, signed), [False, True])


@pytest.mark.parametrize(
    ("stored", "sought", "index"),
    [
        ("float32", "float32", None),
        ("float32", "float32", "int64"),
        ("int32", "int64", None),
        ("complex64", "complex64", "uint16"),
        *(
            pytest.param(*each, marks=pytest.mark.wide)
            for each in [("int8", "float16", "int32"), ("float16", "float32", None)]
        ),
    ],
)
@pytest.mark.usefixtures("tuned_kernels")
def test_a_search_for_a_few_values_reads_the_array_where_it_is(stored, sought, index):
    members, sorter = awkward((2000,), stored), None
    order = stable_order(members)
    wanted = np.concat([members[:9], awkward((9,), sought, 1)])
    x = gh.asarray((members if index else members[order])[::-1].repeat(3))[::-3]
    if index:
        sorter = gh.asarray((order - 2000 * (index == "int64")).astype(index).repeat(2))[::2]
    for side in "left", "right":
        with launches() as noted:
            found = gh.searchsorted(x, wanted, side=side, sorter=sorter)
        assert sum(step.nbytes for step in noted) < 1000
        assert_equal(found, np.searchsorted(members[order], wanted, side))


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("length", [3, 300])
def test_a_sorter_out_of_range_is_an_error(length):
    with pytest.raises(IndexError, match="index 300 is out of range"):
        gh.searchsorted(np.zeros(length, "float32"), 1, sorter=np.full(length, 300)).item()


def test_bad_searches_are_refused():
    x = sample(3, "int32")
    for arguments, keywords, message in [
        ((x[None], x), {}, "x1 must have one axis"),
        ((x, x), {"side": "up"}, "side must be"),
        ((x, x), {"sorter": [0]}, "sorter must have shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            gh.searchsorted(*arguments, **keywords)


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("dtype", dtypes("float32", "int32", "complex64"))
@pytest.mark.parametrize("shape", [(), (0, 2), (9, 14)])
def test_unique_elements_are_numpys(dtype, shape):
    host = awkward(shape, dtype)
    x = gh.asarray(host.T).T
    with np.errstate(invalid="ignore"):
        _, first, inverse, counts = np.unique(host, True, True, True, equal_nan=False)
    want = host.ravel()[first], first, inverse.reshape(shape), counts
    found = gh.unique_all(x)
    assert found._fields == ("values", "indices", "inverse_indices", "counts")
    for got, places in [
        (found, [0, 1, 2, 3]),
        (gh.unique_counts(x), [0, 3]),
        (gh.unique_inverse(x), [0, 2]),
        ([gh.unique_values(x)], [0]),
    ]:
        for part, place in zip(got, places, strict=True):
            assert_same_bits(part, want[place])
