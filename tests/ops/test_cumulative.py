import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from tests.support import DTYPES, Guarded, assert_equal, assert_same_bits, layouts, sample, shapes

USUAL = [("sum", "bool"), ("sum", "int32"), ("sum", "float16"), ("prod", "float32")]
CASES = [
    pytest.param(name, dtype, marks=() if (name, dtype) in USUAL else pytest.mark.wide)
    for name in ("sum", "prod")
    for dtype in DTYPES
]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_each_dtype_agrees_with_numpy(name, dtype, either_way):
    x = sample((3, 41), dtype)
    inexact = x.dtype.kind in "fc"
    if inexact:
        x = np.exp(x / 8)
    function = getattr(np, f"cumulative_{name}")
    for axis in 0, 1:
        got = getattr(gh, f"cumulative_{name}")(x, axis=axis, include_initial=True).numpy()
        if inexact:
            precise = x.astype(np.promote_types(dtype, "float64"))
            want = function(precise, axis=axis, include_initial=True).astype(dtype)
            steps = 1 if dtype == "float16" else 41
            np.testing.assert_allclose(got, want, steps * float(np.finfo(dtype).eps), strict=True)
        else:
            assert_equal(got, function(x, axis=axis, include_initial=True))


@given(data=st.data())
def test_any_axis_of_any_layout(data):
    shape = data.draw(shapes(min_rank=1))
    _, x, _, on_device = data.draw(layouts(shape)).place("int32")
    keywords = {
        "axis": data.draw(st.integers(-len(shape), len(shape) - 1)),
        "include_initial": data.draw(st.booleans()),
    }
    want = np.cumulative_sum(x, **keywords)
    base, out, base_on_device, out_on_device = data.draw(layouts(want.shape)).place("int64")
    assert gh.cumulative_sum(on_device, **keywords, out=out_on_device) is out_on_device
    out[...] = want
    assert_equal(base_on_device, base)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((300_001,), 0),
        pytest.param((2_200_000,), 0, marks=pytest.mark.wide),  # three windows of a chain
        pytest.param((3, 4096), 1, marks=pytest.mark.wide),
        ((2, 70_001), 1),
        ((37, 1001), 1),
        ((5000, 3), 1),
        ((50_001, 3), 0),
        ((4000, 37), 0),
        ((3, 5001), 0),
        ((5, 300, 41), 1),
        ((700, 5, 3), 1),
    ],
    ids=str,
)
def test_every_way_to_split_the_work(shape, axis):
    x = sample(shape, "int32")
    out = Guarded(np.zeros(shape, "int64"))
    assert_equal(gh.cumulative_sum(x, axis=axis, out=out.array), x.cumsum(axis))
    out.check()


@pytest.mark.wide
@pytest.mark.parametrize("name", ["sum", "prod"])
@pytest.mark.parametrize("dtype", ["bool", "int32", "float16", "float32", "float64", "complex128"])
def test_long_lines_of_each_width(name, dtype):
    signs = np.random.default_rng(0).choice([-1, 1], (2, 40_000))
    x = (np.maximum(signs, 0) if dtype == "bool" else signs).astype(dtype)
    ours, theirs = (getattr(module, f"cumulative_{name}") for module in (gh, np))
    for key in np.s_[:], np.s_[:, 1:], np.s_[:, ::-1]:
        assert_equal(ours(gh.asarray(x)[key], axis=1), theirs(x[key], axis=1))


def test_float_sums_are_accurate_and_repeat():
    x = abs(sample(200_000, "float32"))
    got = gh.cumulative_sum(x).numpy()
    exact = x.cumsum(dtype=float)
    assert abs(got / exact - 1).max() <= abs(x.cumsum() / exact - 1).max()
    assert_same_bits(gh.cumulative_sum(x), got)


def test_special_values():
    x = np.float32([-0.0, -0.0, 1, np.inf, 1, -np.inf, 1])
    got = gh.cumulative_sum(x)
    assert_equal(got, np.float32([0, 0, 1, np.inf, np.inf, np.nan, np.nan]))
    assert_same_bits(got[:2], x[:2])
    assert_equal(gh.cumulative_prod(np.arange(500, dtype="float32")), np.zeros(500, "float32"))
    assert_equal(gh.cumulative_sum(np.ones(4096, "float16"))[-1], np.float16(4096))


def test_a_product_that_leaves_the_range_comes_back():
    x = np.repeat(np.float32([0.5, -2, 2, 0.5]), 400)
    with np.errstate(over="ignore"):
        want = x.cumprod(dtype=float).astype("float32")
    got = gh.cumulative_prod(x).numpy()
    normal = (want == 0) | (abs(want) >= np.finfo("float32").tiny)  # some devices flush the others
    assert_same_bits(got[normal], want[normal])


@pytest.mark.parametrize("key", [np.s_[:], np.s_[::-1]], ids=["same", "reversed"])
def test_out_may_overlap_the_input(key):
    x = sample(20_000, "int64")
    on_device = gh.asarray(x)
    assert_equal(gh.cumulative_sum(on_device[key], out=on_device), x[key].cumsum())


def test_axis_is_needed_above_one_dimension():
    assert_equal(gh.cumulative_sum(np.int32(3)), [3])
    with pytest.raises(ValueError, match=r"cumulative_sum: x has shape .* axis must be given"):
        gh.cumulative_sum(gh.empty((2, 2), "int32"))


@pytest.mark.large
def test_a_running_sum_in_int8_of_two_to_the_31_ones(device):
    count = 2**31
    if device.capabilities.max_allocation_bytes < count:
        pytest.skip("the device's largest buffer is too small")
    sums = gh.cumulative_sum(gh.broadcast_to(gh.asarray(1, "int8"), (count,)), dtype="int8")
    assert sums[-3:].numpy().tolist() == [-2, -1, 0]
    assert_equal(sums[::1_000_003], np.arange(1, count + 1, 1_000_003).astype("int8"))
    del sums
    device.memory.trim()


@pytest.mark.parametrize("dtype", ["bool", "int32"])
@pytest.mark.parametrize("n", [0, 1, 2, 9])
@pytest.mark.parametrize("axis", [0, -1])
def test_diff(dtype, n, axis):
    x = sample((4, 5), dtype)
    assert_equal(gh.diff(x, n=n, axis=axis), np.diff(x, n, axis))
    edges = {"prepend": x[0, 0], "append": x}
    assert_equal(gh.diff(x, n=n, axis=axis, **edges), np.diff(x, n, axis, **edges))


def test_diff_refuses_bad_arguments():
    x = gh.empty((2, 3), "int32")
    with pytest.raises(ValueError, match="diff: n must not be negative"):
        gh.diff(x, n=-1)
    with pytest.raises(ValueError, match=r"diff: append has shape \(3,\)"):
        gh.diff(x, append=[1, 2, 3])
    with pytest.raises(IndexError, match="diff: axis"):
        gh.diff(x[0, 0])
