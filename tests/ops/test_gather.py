import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from tests import vectors
from tests.support import WIDTHS, Guarded, assert_same_bits, layouts, random_bits, shapes
from tests.vectors.differences import differs


def indices_below(bound):
    return lambda shape, dtype, seed: np.asarray(
        np.random.default_rng(seed).integers(-bound, bound, shape), dtype
    )


@vectors.cases("gather")
def test_records(case, either_way):
    given = case.inputs
    x, indices = gh.asarray(given["params"]), gh.asarray(given["indices"])
    bounds = "drop" if case.attrs.get("bad_indices_policy") == "IGNORE" else "raise"

    def run():
        if case.op == "GatherNd":
            return ops.gather_nd(x, indices, bounds=bounds).numpy()
        return ops.gather(x, indices, axis=int(given["axis"]), **case.attrs).numpy()

    if differs(case):
        host, chosen = given["params"], given["indices"]
        nd = case.op == "GatherNd"
        want = host[tuple(chosen.T)] if nd else np.take(host, chosen, given["axis"])
        assert_same_bits(run(), want)
    elif case.raises:
        with pytest.raises(case.raises, match="gather"):
            run()
    else:
        assert_same_bits(run(), case.outputs["output"])


@pytest.mark.parametrize("dtype", WIDTHS)
@given(st.data(), shapes(1, 3), shapes(0, 2))
def test_any_layouts_match_take(dtype, data, shape, index_shape):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    _, host, _, x = data.draw(layouts(shape)).place(dtype)
    index_shape = index_shape if shape[axis] else (0, *index_shape)
    make = indices_below(max(shape[axis], 1))
    _, chosen, _, indices = data.draw(layouts(index_shape)).place("int64", 1, make)
    want = host[(slice(None),) * (axis % len(shape)) + (chosen,)]
    base, target, device_base, out = data.draw(layouts(np.shape(want))).place(dtype, 2)
    ops.gather(x, indices, axis=axis, out=out)
    target[...] = want
    assert_same_bits(device_base, base)


@given(st.data(), shapes(1, 4).filter(all), shapes(0, 2))
def test_tuples_into_any_layout_match_numpy(data, shape, index_shape):
    depth = data.draw(st.integers(1, len(shape)))
    _, host, _, x = data.draw(layouts(shape)).place("float32")
    columns = [indices_below(n)(index_shape, "int32", n) for n in shape[:depth]]
    assert_same_bits(ops.gather_nd(x, np.stack(columns, -1)), host[tuple(columns)])


def test_tuples_of_many_axes(either_way):
    host = random_bits((2, 3, 2, 2, 3, 2), "float32")
    columns = [indices_below(n)(20, "int32", seed) for seed, n in enumerate(host.shape)]
    assert_same_bits(ops.gather_nd(host, np.stack(columns, -1)), host[tuple(columns)])


@pytest.mark.parametrize("dtype", WIDTHS)
def test_wide_rows_stay_in_bounds(dtype):
    for width in 32, 33, 1040:
        host, chosen = random_bits((5, width), dtype), [4, -5, 2, 2]
        out = Guarded(np.zeros((4, width), dtype))
        assert_same_bits(ops.gather(host, chosen, out=out.array), host[chosen])
        out.check()


@pytest.mark.parametrize(
    ("rows", "count"), [(50, 1100), pytest.param(700_000, 3_000_003, marks=pytest.mark.large)]
)
@pytest.mark.parametrize("row", [(), (3,), (4,), (20,)])
def test_many_rows_with_a_few_negative_or_bad_indices(rows, count, row):
    host = random_bits((rows, *row), "float32")
    chosen = np.random.default_rng(0).integers(0, rows, count)
    chosen[[70, 700, -1]] = -rows, rows, -1
    want = host[chosen % rows]
    want[700] = 0
    out = Guarded(np.ones_like(want))
    ops.gather(host, chosen, out=out.array)
    with pytest.raises(IndexError, match=f"index {rows} is out"):
        out.array.numpy()
    assert_same_bits(out.array, want)
    out.check()


@pytest.mark.parametrize(
    ("dtype", "bad"),
    [
        *(("int8", -128), ("uint8", 255), ("int32", 3), ("uint32", 2**32 - 1), ("int64", -4)),
        *(("int64", 2**32), ("int64", -(2**63)), ("uint64", 2**64 - 1)),
    ],
)
def test_a_bad_index_gives_zero_and_one_error(dtype, bad, either_way):
    x, indices = gh.asarray([10, 20, 30], "float32"), np.array([2, bad, 0], dtype)
    assert ops.gather(x, indices, bounds="drop").numpy().tolist() == [30, 0, 10]
    got = ops.gather(x, indices)
    with pytest.raises(IndexError, match=f"gather: index {bad} is out of range .* of size 3"):
        got.numpy()
    assert got.numpy().tolist() == [30, 0, 10]


def test_each_coordinate_is_checked(either_way):
    got = ops.gather_nd(np.ones((4, 3), "float32"), [[0, 3], [1, 1]])
    with pytest.raises(IndexError, match="gather_nd: index 3 is out of range for axis 1 of size 3"):
        got.numpy()
    assert got.numpy().tolist() == [0, 1]


def test_indices_are_checked_even_if_the_result_is_empty(either_way):
    with pytest.raises(IndexError, match="index 7"):
        ops.gather(gh.empty((3, 0)), [7]).numpy()


def test_the_output_may_be_the_input_and_the_indices():
    host = np.random.default_rng(0).permutation(700)
    x = gh.asarray(host)
    assert_same_bits(ops.gather(x, x, out=x), host[host])


@pytest.mark.parametrize(
    ("indices", "keywords", "error", "words"),
    [
        ([True, False], {}, TypeError, "indices must be integers, got bool"),
        ([0.0], {}, TypeError, "gather: indices"),
        (np.float32([0]), {}, TypeError, "indices must be integers, got float32"),
        ([2**70], {}, IndexError, str(2**70)),
        ([0], {"axis": 1}, ValueError, "axis is 1"),
        ([0], {"axis": 0.0}, TypeError, "axis must be an integer"),
        ([0], {"bounds": "clip"}, ValueError, "bounds must be one of .* got 'clip'"),
        ([0], {"batch_dims": 1}, ValueError, "batch_dims is 1"),
    ],
)
def test_bad_arguments_are_named(indices, keywords, error, words):
    with pytest.raises(error, match=words):
        ops.gather([1, 2], indices, **keywords)


@pytest.mark.parametrize(
    ("listed", "batch", "depth"),
    [
        ((2,), 1, 1),
        ((2, 6), 1, 2),
        ((2, 3), 2, 1),
        ((2, 3, 2), 2, 2),
        ((2, 2), 1, 0),
        ((2, 0), 1, 2),
    ],
)
def test_each_batch_has_tuples_of_its_own(listed, batch, depth, either_way):
    x = np.arange(120, dtype="float32").reshape(2, 3, 4, 5)
    indices = np.random.default_rng(0).integers(-3, 3, (*listed, depth))
    want = np.empty(listed + x.shape[batch + depth :], "float32")
    for place in np.ndindex(listed):
        want[place] = x[place[:batch]][tuple(indices[place])]
    on_device = gh.asarray(x), gh.asarray(indices)
    for _ in range(2):  # the second call runs from a schedule
        assert_same_bits(ops.gather_nd(*on_device, batch_dims=batch), want)


def test_batches_of_tuples_are_checked():
    x = gh.zeros((2, 3, 4), "float32")
    for indices, words in ([[0], [3]], "3 .* axis 1"), ([[0, 0], [1, -5]], "-5 .* axis 2"):
        with pytest.raises(IndexError, match=f"gather_nd: index {words}"):
            ops.gather_nd(x, indices, batch_dims=1).numpy()
    for indices, batch, words in [
        ([[0]] * 3, 1, "differ in their first"),
        ([[0]] * 2, 2, "batch_dims is 2"),
        ([[0]] * 2, -1, "batch_dims is -1"),
        ([[0, 0, 0]] * 2, 1, "at most 2"),
    ]:
        with pytest.raises(ValueError, match=words):
            ops.gather_nd(x, indices, batch_dims=batch)
