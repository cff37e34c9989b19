import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from tests import vectors
from tests.support import (
    WIDTHS,
    Guarded,
    Layout,
    assert_equal,
    assert_same_bits,
    broadcastable,
    layouts,
    random_bits,
    sample,
    shapes,
)
from tests.vectors.differences import differs


@vectors.cases("snapshot")
def test_snapshot_records(case, either_way):
    assert_same_bits(ops.snapshot(gh.asarray(case.inputs["input"])), case.outputs["output"])


@vectors.cases("select")
def test_select_records(case, either_way):
    cond, x, y = case.inputs.values()
    operands = [gh.asarray(each) for each in (cond, x, y)]
    leading = case.op == "Select"
    if differs(case):
        assert_same_bits(ops.select(*operands, leading=leading), np.where(cond, x, y))
    elif case.raises:
        with pytest.raises(case.raises, match="select"):
            ops.select(*operands, leading=leading)
    else:
        assert_same_bits(ops.select(*operands, leading=leading), case.outputs["output"])


@pytest.mark.parametrize("dtype", WIDTHS)
@given(st.data(), shapes())
def test_snapshot_between_any_layouts(dtype, data, shape):
    _, source, _, x = data.draw(layouts(shape)).place(dtype, 1)
    base, target, device_base, out = data.draw(layouts(shape)).place(dtype, 2)
    assert ops.snapshot(x, out=out) is out
    target[...] = source
    assert_same_bits(device_base, base)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@given(st.data(), shapes(max_rank=3))
def test_select_broadcasts_any_layouts(dtype, data, shape):
    placed = [
        data.draw(layouts(own)).place(kind, seed)
        for seed, (own, kind) in enumerate(
            [(data.draw(broadcastable(shape)), "bool"), (shape, dtype), (shape, dtype)]
        )
    ]
    got = ops.select(*(each[3] for each in placed))
    assert_same_bits(got, np.where(*(each[1] for each in placed)))


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize("margin", [64, 65])
def test_contiguous_sizes_around_the_vector_width_stay_in_bounds(dtype, margin):
    for size in 0, 1, 3, 4, 7, 8, 9, 31, 32, 33, 1027:
        cond, x, y = sample(size, bool), random_bits(size, dtype, 1), random_bits(size, dtype, 2)
        out = Guarded(np.zeros(size, dtype), margin)
        assert_same_bits(ops.snapshot(x, out=out.array), x)
        assert_same_bits(ops.select(cond, x, y, out=out.array), np.where(cond, x, y))
        out.check()


@pytest.mark.large
@pytest.mark.parametrize("margin", [64, 65])
def test_arrays_larger_than_the_cache(device, margin):
    size = max(device.capabilities.cache_bytes // 4, 2**21) + 37
    cond, x = sample(size, bool), random_bits(size, "float32")
    out = Guarded(np.zeros_like(x), margin)
    assert_same_bits(ops.snapshot(x, out=out.array), x)
    assert_same_bits(ops.select(cond, x, x[::-1], out=out.array), np.where(cond, x, x[::-1]))
    out.check()


def test_more_axes_than_a_kernel_walks():
    layout = Layout((2, 3) + (2,) * 8, [3, 9, 0, 7, 1, 5, 2, 8, 4, 6], [1, -1] * 5, [0] * 10)
    _, view, _, x = layout.place("float32")
    assert_same_bits(ops.snapshot(x), view)


def test_rank_32():
    host = sample((2, 3, *[1] * 29, 2), "float32")
    assert_same_bits(ops.snapshot(gh.asarray(host).T), host.T)


@pytest.mark.parametrize("key", [np.s_[1:], np.s_[:0:-1]], ids=["shifted", "reversed"])
def test_an_overlapping_output_acts_as_if_the_input_was_copied(key):
    host = sample(3000, "float32")
    x = gh.asarray(host)
    ops.snapshot(x[:-1], out=x[key])
    host[key] = host[:-1].copy()
    assert_same_bits(x, host)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (np.float16([1, 2]), 0.1),
        (np.int8([1, 2]), np.uint8([200, 3])),
        (np.int32([1, 2]), np.float32([0.5, 3])),
        (np.float32([1, 2]), np.float64(0.1)),
        (1, 2.5),
        (np.float32([1, 2]), 1j),
    ],
)
def test_select_promotes_as_numpy_does(x, y):
    given = [gh.asarray(each) if np.ndim(each) else each for each in (x, y)]
    assert_equal(ops.select([True, False], *given), np.where([True, False], x, y))


def test_select_takes_any_nonzero_byte_for_true():
    cond = np.uint8([0, 2, 255]).view(bool)
    assert_equal(ops.select(cond, np.float32([1, 2, 3]), 0), np.float32([0, 2, 3]))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ops.select([1, 0], 1, 2), TypeError, "cond must be bool, got int64"),
        (lambda: ops.select(True, np.uint8([1]), 300), ValueError, "y: 300 is out of range"),
        (lambda: ops.select(True, [1, 2], [1, 2, 3]), ValueError, r"x \(2,\), y \(3,\)"),
        (lambda: ops.snapshot([1.0], out=np.zeros(1)), TypeError, "out is written"),
        (lambda: ops.snapshot([1.0], out=gh.empty(2)), ValueError, r"shape \(1,\), got \(2,\)"),
        (lambda: ops.snapshot([1.0], out=gh.empty(1, "f4")), TypeError, "must be float64"),
        (lambda: ops.snapshot("text"), TypeError, "snapshot: x: string"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
