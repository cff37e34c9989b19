import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal.engines.reduce import planning
from tests.support import (
    DTYPES,
    Guarded,
    assert_equal,
    assert_same_bits,
    broadcastable,
    layouts,
    sample,
    shapes,
)

pytestmark = pytest.mark.usefixtures("own_kernels")

USUAL = ["bool", "int32", "float16", "float32", "complex64"]
CASES = [pytest.param(dtype, marks=() if dtype in USUAL else pytest.mark.wide) for dtype in DTYPES]
EXTENTS = st.sampled_from([7, 1, 2, 9, 33, 0])


def check(name, got, a, b):
    """Integers wrap exactly. Floats are within a few roundings of the sum of magnitudes."""
    function, dtype = getattr(np, name), np.result_type(a, b)
    if dtype.kind not in "fc":
        assert_equal(got, function(a, b))
        return
    a, b = (x.astype(np.promote_types(dtype, "float64")) for x in (a, b))
    got, want = got.numpy(), function(a, b)
    assert (got.shape, got.dtype) == (np.shape(want), dtype)
    assert np.all(abs(got - want) <= 4 * float(np.finfo(dtype).eps) * function(abs(a), abs(b)))


@pytest.mark.parametrize("dtype", CASES)
def test_each_dtype_agrees_with_numpy(dtype, either_way):
    a, b = sample((9, 20), dtype), sample((20, 21), dtype, seed=1)
    if dtype == "bool":
        a &= sample(a.shape, "uint8", seed=2) < 32
    check("matmul", gh.matmul(a, b), a, b)
    check("matmul", gh.matmul(a, b[:, 0]), a, b[:, 0])
    check("vecdot", gh.vecdot(a, a[::-1]), a, a[::-1])
    check("vecdot", gh.vecdot(a[0], a), a[0], a)


def test_float16_rows_longer_than_a_stretch_meet_a_vector():
    a, b = sample((37, 777), "float16"), sample(777, "float16", seed=1)
    check("matmul", gh.matmul(a, b), a, b)


@given(data=st.data())
def test_matmul_of_any_shapes_and_layouts(data):
    batch = data.draw(shapes(max_rank=2))
    rows, depth, columns = (data.draw(EXTENTS) for _ in range(3))
    operands = []
    for seed, own in enumerate([(rows, depth), (depth, columns)]):
        shape = (
            (*data.draw(broadcastable(batch)), *own) if data.draw(st.integers(0, 4)) else (depth,)
        )
        operands.append(data.draw(layouts(shape)).place("int32", seed)[1::2])
    (a, a_on_device), (b, b_on_device) = operands
    want = a @ b
    base, out, base_on_device, out_on_device = data.draw(layouts(want.shape)).place("int32")
    assert gh.matmul(a_on_device, b_on_device, out=out_on_device) is out_on_device
    out[...] = want
    assert_equal(base_on_device, base)


@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [(270, 19, 261), (40, 1100, 9), (3, 40_001, 2), (1, 3000, 132), (132, 3000, 1), (1, 2**18, 1)],
)
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_way_to_split_the_work(rows, depth, columns, order):
    a, b = sample((rows, depth), "float32"), sample((depth, columns), "float32", seed=1)
    placed = [gh.asarray(x) if order == "C" else gh.asarray(x.T).T for x in (a, b)]
    out = Guarded(np.zeros((rows, columns), "float32"))
    check("matmul", gh.matmul(*placed, out=out.array), a, b)
    out.check()
    assert_same_bits(placed[0] @ placed[1], out.array.numpy())


@pytest.mark.large
@pytest.mark.parametrize("size", [800, 1601])
def test_the_largest_tiles(size):
    a, b = sample((size, 45), "float32"), sample((45, size), "float32", seed=1)
    check("matmul", gh.matmul(a, b), a, b)


@pytest.mark.large
def test_many_small_matrices():
    a, b = sample((2200, 31, 19), "float32"), sample((2200, 19, 30), "float32", seed=1)
    check("matmul", gh.matmul(a, b), a, b)


def test_many_short_dot_products(monkeypatch):
    monkeypatch.setattr(planning, "_LEAST_SHORT_ROWS", 1000)
    a, b = (sample((1101, 3), "float32", seed) for seed in range(2))
    check("vecdot", gh.vecdot(a, b), a, b)
    check("matmul", gh.matmul(a, b[0]), a, b[0])


def test_a_long_dot_product_is_within_an_ulp():
    x = np.full(2**18, 0.1, "float32")
    got = gh.vecdot(x, np.ones_like(x)).numpy()
    assert abs(got - x[0] * 2**18) <= np.spacing(got)


def test_padding_does_not_meet_infinities():
    a = np.ones((9, 5), "float32")
    a[-1, -1] = np.inf
    want = np.full((9, 9), 5, "float32")
    want[-1] = want[:, -1] = np.inf
    assert_equal(gh.matmul(a, a.T), want)


def test_operands_are_promoted_and_may_be_the_output():
    a, b = sample((9, 9), "int32"), sample((9, 9), "int8")
    on_device = gh.asarray(a)
    assert_equal(gh.matmul(on_device, b, out=on_device), a @ b)


@pytest.mark.parametrize("axes", [0, 1, 2, ([2, 0], [1, -1]), (1, 0), ([], [])], ids=str)
def test_tensordot(axes, either_way):
    a, b = sample((5, 4, 4), "int32"), sample((4, 4, 5), "int32", seed=1)
    assert_equal(gh.tensordot(a, b, axes=axes), np.tensordot(a, b, axes))


@given(data=st.data())
def test_vecdot_along_any_axis(data):
    shape = data.draw(shapes(min_rank=1, max_rank=3))
    axis = data.draw(st.integers(-len(shape), -1))
    other = [
        n if a == axis else data.draw(st.sampled_from([n, 1]))
        for a, n in enumerate(shape, -len(shape))
    ]
    pair = data.draw(st.permutations([shape, tuple(other)]))
    (a, a_on_device), (b, b_on_device) = (
        data.draw(layouts(own)).place("int32", seed)[1::2] for seed, own in enumerate(pair)
    )
    assert_equal(gh.vecdot(a_on_device, b_on_device, axis=axis), np.vecdot(a, b, axis=axis))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gh.matmul(x, x), ValueError, r"matmul: x1 of shape \(2, 3\)"),
        (lambda x: gh.matmul(x, 2), ValueError, r"x2 of shape \(\)"),
        (lambda x: gh.matmul(x[:, None], np.ones((3, 3, 1), "f4")), ValueError, "broadcast"),
        (lambda x: gh.vecdot(x, x[:, :1]), ValueError, "vecdot: .* differ along axis -1"),
        (lambda x: gh.vecdot(x, x[0], axis=-2), IndexError, "vecdot: axis"),
        (lambda x: gh.tensordot(x, x, axes=3), ValueError, "tensordot: axes is 3"),
        (lambda x: gh.tensordot(x, x, axes=1), ValueError, "do not match"),
        (lambda x: gh.tensordot(x, x, axes=([0, 0], [0, 0])), ValueError, "repeats"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(gh.empty((2, 3), "float32"))
