import re
from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from gpuhal.ops.indexing import scatter
from tests import vectors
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
from tests.vectors.differences import differs

UFUNCS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}


def sequential(ref, places, updates, op):
    """The contract itself: one update at a time. `places` has a tuple of indices for each."""
    result = ref.astype("float32") if ref.dtype == "float16" and op != "update" else ref.copy()
    with np.errstate(all="ignore"):
        for place, update in zip(places, updates, strict=True):
            result[place] = update if op == "update" else UFUNCS[op](result[place], update)
        return result.astype(ref.dtype)


def random_indices(bound, shape, seed=0, dtype="int64"):
    return np.asarray(np.random.default_rng(seed).integers(-bound, bound, shape), dtype)


@vectors.cases("scatter", "scatter_nd")
def test_records(case, either_way):
    given = case.inputs
    indices, updates = given.pop("indices"), given.pop("updates")
    (start,) = given.values()
    op = re.sub(".*Scatter(Nd)?", "", case.op).lower() or "add"
    start = np.zeros(start, updates.dtype) if case.op == "ScatterNd" else start
    nd = case.family == "scatter_nd"
    bounds = "drop" if case.attrs.get("bad_indices_policy") == "IGNORE" else "raise"
    ref = gh.asarray(start)

    def run():
        function = ops.scatter_nd if nd else ops.scatter
        return function(ref, gh.asarray(indices), gh.asarray(updates), op=op, bounds=bounds).numpy()

    if differs(case):
        places = list(map(tuple, indices if nd else indices[:, None]))
        rows = np.broadcast_to(updates, (len(places), *start.shape[len(places[0]) :]))
        assert_equal(run(), sequential(start, places, rows, op))
    elif case.raises:
        with pytest.raises(case.raises, match="scatter"):
            run()
        assert_same_bits(ref, start)
    else:
        case.compare(run(), *case.outputs.values())


@pytest.mark.parametrize(
    ("dtype", "op"),
    [
        *((dtype, "update") for dtype in WIDTHS),
        ("float32", "add"),
        ("float16", "add"),
        ("int32", "max"),
    ],
)
@given(st.data(), shapes(1, 3), shapes(0, 2))
def test_any_layouts_match_a_sequential_loop(dtype, op, data, shape, index_shape):
    make = random_bits if op == "update" else sample
    axis = data.draw(st.integers(0, len(shape) - 1))
    index_shape = index_shape if shape[axis] else (0,)
    indices = random_indices(max(shape[axis], 1), index_shape)
    full = shape[:axis] + index_shape + shape[axis + 1 :]
    base, host, device_base, ref = data.draw(layouts(shape)).place(dtype, 1, make)
    own = full if data.draw(st.booleans()) else data.draw(broadcastable(full))
    _, values, _, updates = data.draw(layouts(own)).place(dtype, 2, make)

    assert ops.scatter(ref, indices, updates, op=op, axis=axis) is ref
    before = (slice(None),) * axis
    points = list(np.ndindex(index_shape))
    rows = [np.broadcast_to(values, full)[(*before, *point, ...)] for point in points]
    host[...] = sequential(host, [(*before, indices[point]) for point in points], rows, op)
    assert_same_bits(device_base, base)


@given(st.data(), shapes(0, 4).filter(all), st.integers(0, 40))
def test_tuples_into_any_layout_match_a_sequential_loop(data, shape, count):
    depth = data.draw(st.integers(0, len(shape)))
    base, host, device_base, ref = data.draw(layouts(shape)).place("float32", 1, sample)
    indices = np.empty((count, depth), "int32")
    for axis in range(depth):
        indices[:, axis] = random_indices(shape[axis], count, axis)
    updates = sample((count, *shape[depth:]), "float32")
    ops.scatter_nd(ref, indices, updates, op="add")
    host[...] = sequential(host, list(map(tuple, indices)), updates, "add")
    assert_same_bits(device_base, base)


PATTERNS = {
    "uniform": lambda bound, count: random_indices(bound, count),
    "zipf": lambda bound, count: np.random.default_rng(0).zipf(1.3, count) % bound,
    "equal": lambda bound, count: np.full(count, bound - 1),
}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ((300,), 2500),
        ((70, 8), 300),
        pytest.param((1000,), 200_000, marks=pytest.mark.large),
        pytest.param((700_001,), 100_000, marks=pytest.mark.large),
        pytest.param((5000, 64), 20_000, marks=pytest.mark.large),
        pytest.param((5000, 3), 20_000, marks=pytest.mark.large),
    ],
)
def test_sums_have_the_bits_of_add_at(shape, count, pattern):
    want, indices = sample(shape, "float32"), PATTERNS[pattern](shape[0], count)
    updates = sample((count, *shape[1:]), "float32", 1)
    ref = Guarded(want)
    ops.scatter(ref.array, indices, updates, op="add")
    np.add.at(want, indices, updates)
    assert_same_bits(ref.array, want)
    ref.check()


@pytest.mark.parametrize("updates", ["dense", "strided", "one"])
def test_runs_of_any_length_keep_their_order(updates):
    count = 66_000 if updates == "dense" else 9000
    want, values = sample(200, "float32"), sample(2 * count, "float32", 1)
    chosen = {"dense": slice(count), "strided": slice(None, None, -2), "one": 0}[updates]
    indices = np.random.default_rng(0).zipf(1.3, count)
    ref = Guarded(want)
    ops.scatter(ref.array, indices, gh.asarray(values)[chosen], op="add", bounds="drop")
    inside = indices < 200
    np.add.at(want, indices[inside], np.broadcast_to(values[chosen], count)[inside])
    assert_same_bits(ref.array, want)
    ref.check()


def test_many_unordered_updates_with_a_bad_index_change_nothing():
    ref, indices = gh.zeros(5, "float32"), np.arange(20_000) % 5
    ops.scatter(ref, indices, 1, op="add", deterministic=False)
    indices[-1] = 5
    ops.scatter(ref, indices, 1, op="add", deterministic=False)
    with pytest.raises(IndexError, match="index 5"):
        ref.numpy()
    assert_equal(ref, np.full(5, 4000, "float32"))


@pytest.mark.parametrize("op", ["add", "update"])
def test_sorted_indices_keep_their_order(op):
    want, updates = sample(40, "float32"), sample(1000, "float32", 1)
    indices = np.sort(random_indices(40, 1000))
    indices[::37] = 5
    ref = ops.scatter(gh.asarray(want), indices, updates, op=op)
    for index, update in zip(indices, updates, strict=True):
        want[index] = update if op == "update" else want[index] + update
    assert_same_bits(ref, want)


@pytest.mark.large
@pytest.mark.parametrize("row", [(), (3,), (21,)])
def test_many_updates_of_an_array_beyond_the_cache_keep_their_order(row):
    want, updates = sample((600_000, *row), "float32"), sample((200_003, *row), "float32", 1)
    indices = random_indices(600_100, len(updates))
    indices[::3] = indices[7]
    ref = ops.scatter(gh.asarray(want), indices, updates, op="add", bounds="drop")
    inside = (indices >= -len(want)) & (indices < len(want))
    np.add.at(want, indices[inside], updates[inside])
    assert_same_bits(ref, want)


@pytest.mark.parametrize("algorithm", ["owners", "sorting", "atomics"])
def test_each_algorithm_is_right_on_any_device(algorithm, monkeypatch):
    monkeypatch.setattr(scatter, "_choose", lambda *_: algorithm)
    want, updates = sample((40, 8), "int32"), sample((300, 8), "int32", 1)
    indices = random_indices(50, 300)
    ref = ops.scatter(gh.asarray(want), indices, updates, op="sub", bounds="drop")
    inside = (indices >= -40) & (indices < 40)
    np.subtract.at(want, indices[inside], updates[inside])
    assert_same_bits(ref, want)


@pytest.mark.parametrize(
    ("dtype", "op"),
    [
        ("float32", "add"),
        ("float32", "sub"),
        ("float64", "add"),
        ("float32", "max"),
        ("int64", "min"),
    ],
)
def test_any_order_loses_no_update(dtype, op):
    indices, updates = random_indices(7, 2000), random_indices(100, 2000, 1, dtype)
    want = np.zeros(7, dtype)
    ref = ops.scatter(gh.asarray(want), indices, updates, op=op, deterministic=False)
    UFUNCS[op].at(want, indices, updates)
    assert_equal(ref, want)


@pytest.mark.parametrize("op", ["add", "sub"])
def test_any_order_gives_zeros_their_signs(op):
    want, updates = np.float32([0, 0, -0.0, -0.0, 3, 3]), np.float32([0, -0.0] * 3)
    ref = ops.scatter(gh.asarray(want), np.arange(6), updates, op=op, deterministic=False)
    assert_same_bits(ref, UFUNCS[op](want, updates))


def test_any_order_keeps_subnormals_where_the_device_does(device):
    tiny = np.float32(1e-44)
    ref = ops.scatter(gh.zeros(1, "float32"), [0] * 8, tiny, op="add", deterministic=False)
    assert ref.item() in ([8 * tiny] if device.capabilities.subnormals else [0, 8 * tiny])


@pytest.mark.parametrize("op", ["mul", "div"])
def test_complex_products_and_quotients(op, either_way):
    start, updates = sample(5, "complex64"), sample(12, "complex64", 1)
    indices = random_indices(5, 12)
    ref = ops.scatter(gh.asarray(start), indices, updates, op=op)
    want = sequential(start.astype("complex128"), indices, updates, op)
    np.testing.assert_allclose(ref.numpy(), want, rtol=1e-6)


@pytest.mark.parametrize("size", [3, 40_000], ids=["dense", "sparse"])
def test_float16_rounds_once_and_leaves_other_bits_alone(size, either_way):
    start = np.full(size, 0x7D01, "uint16").view("float16")  # signalling NaNs
    start[1] = 2048
    ref = ops.scatter(gh.asarray(start), [1] * 8, 0.5, op="add")
    start[1] = 2052
    assert_same_bits(ref, start)


def test_bfloat16_updates_large_values_and_leaves_nans_alone(either_way):
    start = np.uint16([0x7F80, 0x7F7F, 0x7C01, 0x7F81])  # infinity, two finite values and a NaN
    ref = ops.scatter(gh.asarray(start).view("bfloat16"), [0, 1, 2], 1.0, op="min")
    assert ref.numpy().view("uint16").tolist() == [0x3F80, 0x3F80, 0x3F80, 0x7F81]


def test_integer_division_truncates_and_never_traps(either_way):
    ref = gh.asarray([-7, 7, -(2**31), 100], "int32")
    ops.scatter(ref, [0, 1, 2, 9], [2, -2, -1, 0], op="div", bounds="drop")
    assert ref.numpy().tolist() == [-3, -3, -(2**31), 100]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize("count", [5, pytest.param(100_000, marks=pytest.mark.large)])
@pytest.mark.parametrize("bad", [np.int64(-11), np.int64(2**32), np.uint64(2**64 - 1)])
def test_a_bad_index_changes_nothing(dtype, count, bad, either_way):
    start, indices = sample(10, dtype), np.ones(count, bad.dtype)
    indices[-1] = bad
    ref = ops.scatter(gh.asarray(start), indices, 1, op="add")
    with pytest.raises(IndexError, match=f"scatter: index {bad} is out of range .* of size 10"):
        ref.numpy()
    assert_same_bits(ref, start)


@pytest.mark.parametrize("shape", [(0,), (3, 0)])
def test_indices_are_checked_against_an_empty_ref(shape, either_way):
    ref = ops.scatter(gh.empty(shape, "float32"), [3], 1.0, bounds="drop")
    assert ref.numpy().shape == shape
    with pytest.raises(IndexError, match="index 3"):
        ops.scatter(ref, [3], 1.0).numpy()


def test_operands_that_overlap_ref_are_read_first():
    want = np.random.default_rng(0).permutation(500)
    ref = gh.asarray(want)
    ops.scatter(ref, ref, ref[::-1], op="add")
    np.add.at(want, want.copy(), want[::-1].copy())
    assert_same_bits(ref, want)


def test_extra_memory_follows_the_updates(device):
    shape = (300, 400)
    ref = gh.empty(shape, "float32")[::2, ::-1]
    ref[3:5] = 0
    device.memory.reset_peak()
    ops.scatter_nd(ref, [[3, 4], [3, 4], [4, 0]], 1.0, op="add")
    assert device.memory.peak - device.memory.used < prod(shape) // 8
    assert ref[3, 4].item() == 2


@pytest.mark.parametrize(
    ("dtype", "updates", "keywords", "error", "words"),
    [
        ("int32", 1.5, {}, TypeError, "updates: cannot use 1.5 as int32"),
        ("int32", np.float32([1]), {}, TypeError, "updates: cannot cast float32 to int32"),
        ("uint8", [256], {}, ValueError, "updates: 256 is out of range for uint8"),
        ("int32", [1, 2], {}, ValueError, r"updates has shape \(2,\)"),
        ("int32", 1, {"op": "pow"}, ValueError, "op must be one of .* got 'pow'"),
        ("bool", True, {"op": "sub"}, TypeError, "op='sub' is not defined .* bool"),
        ("complex64", 1, {"op": "max"}, TypeError, "op='max' is not defined .* complex64"),
    ],
)
def test_bad_arguments_are_named(dtype, updates, keywords, error, words):
    with pytest.raises(error, match=words):
        ops.scatter(gh.empty(3, dtype), [0], updates, **keywords)


def test_ref_must_be_on_the_device():
    with pytest.raises(TypeError, match=r"ref is written, so it must be a gh\.Array, got ndarray"):
        ops.scatter(np.zeros(3), [0], 1)


@pytest.mark.parametrize("op", ["min", "div"])
@pytest.mark.parametrize("wide", [np.int64(2**32), np.int64(-(2**31) - 1), np.uint64(2**64 - 1)])
def test_an_integer_that_would_wrap_is_refused_where_that_matters(op, wide, either_way):
    ref = gh.asarray([100], "int32")
    with pytest.raises(ValueError, match=f"updates holds {wide}"):
        ops.scatter(ref, [0], gh.asarray([wide]), op=op).numpy()
    assert ops.scatter(ref, [0], np.array([10], wide.dtype), op=op).item() == 10
