"""Creation, manipulation and dtype functions, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from tests.support import DTYPES, Guarded, assert_equal, assert_same_bits, layouts, sample, shapes

wide = pytest.mark.wide


@pytest.mark.parametrize(
    ("arguments", "dtype"),
    [
        ((5,), None),
        ((3, 3), None),
        ((7, -(2**62), -(2**60)), None),
        ((0.1, 700, 0.1), None),
        ((0.1, 7000, 0.1), "float32"),
        ((0.5, 9, 1.5), "int64"),
        ((0, 1e-300, 1e300), None),
        pytest.param((0.3, 500, 0.3), "float16", marks=wide),
        pytest.param((100, -100, -7), "int8", marks=wide),
        pytest.param((200, 3, -7), "uint8", marks=wide),
        pytest.param((2,), "bool", marks=wide),
        pytest.param((1, 9, 0.3), "complex64", marks=wide),
        pytest.param((2**63, 2**63 + 4), "uint64", marks=wide),
    ],
)
def test_arange_has_numpys_bits(arguments, dtype):
    assert_same_bits(gh.arange(*arguments, dtype=dtype), np.arange(*arguments, dtype=dtype))


@pytest.mark.parametrize("endpoint", [True, False])
@pytest.mark.parametrize("num", [0, 1, 2, 1001])
@pytest.mark.parametrize(("ends", "dtype"), [((0.1, 7), None), ((-5, 3), "int64"), ((1, -2), "f4")])
def test_linspace_has_numpys_bits(ends, dtype, num, endpoint):
    options = {"dtype": dtype, "endpoint": endpoint}
    assert_same_bits(gh.linspace(*ends, num, **options), np.linspace(*ends, num, **options))


@pytest.mark.parametrize("endpoint", [True, False])
@pytest.mark.parametrize("ends", [(0, 5e-324), (1e-323, -0.0), (0, 5e-324 - 1e-323j)])
def test_linspace_with_a_step_that_underflows(ends, endpoint):
    want = np.linspace(*ends, 9, endpoint=endpoint)
    assert_same_bits(gh.linspace(*ends, 9, endpoint=endpoint), want)


def test_a_complex_linspace():
    np.testing.assert_allclose(gh.linspace(1j, 2, 7).numpy(), np.linspace(1j, 2, 7), strict=True)


@given(st.integers(0, 9), st.integers(0, 9), st.integers(-11, 11))
def test_diagonals_and_triangles(rows, columns, k):
    assert_equal(gh.eye(rows, columns, k=k, dtype="f4"), np.eye(rows, columns, k, "f4"))
    host = sample((2, rows, columns), "float32")
    x = gh.asarray(host)
    assert_same_bits(gh.tril(x, k=k), np.tril(host, k))
    assert_same_bits(gh.triu(x, k=k), np.triu(host, k))
    assert_same_bits(x.diagonal(k, 2, 1), host.diagonal(k, 2, 1))


@pytest.mark.parametrize("indexing", ["xy", "ij"])
@pytest.mark.parametrize("sizes", [(), (3,), (2, 3, 4), (2, 0)])
def test_meshgrid(sizes, indexing):
    vectors = [sample(size, "float32") for size in sizes]
    got = gh.meshgrid(*map(gh.asarray, vectors), indexing=indexing)
    for ours, theirs in zip(got, np.meshgrid(*vectors, indexing=indexing), strict=True):
        assert_same_bits(ours, theirs)


def test_likes_take_shape_dtype_and_device(device):
    x = gh.empty((2, 3), "float32").T
    assert_equal(gh.zeros_like(x), np.zeros((3, 2), "float32"))
    assert_equal(gh.ones_like(x, dtype=gh.int64), np.ones((3, 2), "int64"))
    assert_equal(gh.full_like(x, 2.5), np.full((3, 2), 2.5, "float32"))
    assert gh.empty_like(x).device is device


@given(st.data(), shapes(min_rank=1))
def test_rearrangements_are_numpys(data, shape):
    _, host, _, x = data.draw(layouts(shape)).place("float32")
    an_axis = st.integers(-len(shape), len(shape) - 1)
    axis, other = data.draw(st.tuples(an_axis, an_axis))
    axes = tuple(data.draw(st.lists(an_axis, min_size=1, max_size=5)))
    shifts = tuple(data.draw(st.integers(-20, 20)) for _ in axes)
    counts = tuple(data.draw(st.lists(st.integers(0, 2), max_size=5)))
    for use in [
        lambda xp, a: xp.flip(a, axis=axis),
        lambda xp, a: xp.flip(a),
        lambda xp, a: xp.moveaxis(a, axis, other),
        lambda xp, a: a.swapaxes(axis, other),
        lambda xp, a: xp.squeeze(xp.expand_dims(a, (0, -1)), -1),
        lambda xp, a: a.squeeze(),
        lambda xp, a: xp.roll(a, shifts, axis=axes),
        lambda xp, a: xp.roll(a, shifts[0]),
        lambda xp, a: xp.tile(a, counts),
        lambda xp, a: xp.concat([a, xp.flip(a), a], axis=axis),
        lambda xp, a: xp.concat([a, a.T], axis=None),
        lambda xp, a: xp.stack([a, xp.flip(a)], axis=axis),
        lambda xp, a: xp.matrix_transpose(a[None]),
        lambda xp, a: xp.broadcast_arrays(a[..., None], xp.zeros(2))[0],
    ]:
        assert_same_bits(use(gh, x), use(np, host))
    assert [row.numpy().tobytes() for row in gh.unstack(x, axis=axis)] == [
        row.tobytes() for row in np.moveaxis(host, axis, 0)
    ]


def test_rolling_many_axes_into_a_strided_out():
    host = sample((2, 3, 2, 3, 2), "float32")
    for axis in (0, 1, 2, 3, 4), None:
        out = gh.empty(host.shape[::-1], "float32").T
        assert_same_bits(gh.roll(host, 1, axis=axis, out=out), np.roll(host, 1, axis))


def test_an_out_may_overlap_the_input():
    host = sample(300, "float32")
    for use in (
        lambda xp, a, **out: xp.roll(a, 7, **out),
        lambda xp, a, **out: xp.concat([a[100:], a[:100]], **out),
        lambda xp, a, **out: xp.tile(a[150:250], (3,), **out),
    ):
        guarded = Guarded(host)
        assert_same_bits(use(gh, guarded.array, out=guarded.array), use(np, host))
        guarded.check()


def test_joining_promotes_and_takes_host_data():
    assert_equal(gh.concat([gh.asarray([1], "float32"), [2.5]]), [1, 2.5])
    assert_equal(gh.asarray([gh.asarray(1.0), gh.asarray(2.0)]), [1.0, 2.0])


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda x: gh.concat([x, x.T]), ValueError, r"arrays\[1\] has shape \(3, 2\)"),
        (lambda x: gh.concat([x, x[0]]), ValueError, r"arrays\[1\] has shape \(3,\)"),
        (lambda x: gh.concat([]), ValueError, "arrays is empty"),
        (lambda x: gh.stack([x, x[:1]]), ValueError, r"arrays\[1\]"),
        (lambda x: gh.squeeze(x, 0), ValueError, "does not have size 1"),
        (lambda x: gh.flip(x, axis=(0, -2)), ValueError, "repeats an axis"),
        (lambda x: gh.expand_dims(x, 3), IndexError, "expand_dims: axis is 3"),
        (lambda x: gh.reshape(x.T, (6,), copy=False), ValueError, "copy=False"),
        (lambda x: gh.roll(x, (1, 2, 3), axis=(0, 1)), ValueError, "differ in length"),
        (lambda x: gh.tril(x[0]), ValueError, "two axes"),
        (lambda x: gh.arange(0, np.inf), ValueError, "has no length"),
        (lambda x: gh.arange(300, 400, dtype="uint8"), OverflowError, "arange"),
        (lambda x: gh.arange("5"), TypeError, "must be a number"),
        (lambda x: gh.linspace(0, 1j, 3, dtype=float), TypeError, "complex"),
        (lambda x: x.T.view("int32"), ValueError, "contiguous"),
        (lambda x: x[0, 1:].view("complex128"), ValueError, "aligned"),
    ],
)
def test_bad_arguments_are_named(use, error, words):
    with pytest.raises(error, match=words):
        use(gh.empty((2, 3)))


@pytest.mark.host_only
def test_the_dtype_functions():
    assert [getattr(gh, name) for name in DTYPES] == DTYPES
    assert gh.result_type(gh.empty(1, "int8"), gh.uint8, 1.5) == "float64"
    assert gh.result_type(gh.float32, 1j) == "complex64"
    assert gh.result_type(gh.float32, np.float64(1)) == "float64"
    info = gh.finfo(gh.complex64)
    assert (info.bits, info.eps, info.smallest_normal) == (32, 2.0**-23, 2.0**-126)
    assert gh.iinfo(gh.empty(1, "uint64")).max == 2**64 - 1
    inspection = gh.__array_namespace_info__()
    assert list(inspection.dtypes(kind="real floating")) == ["float32", "float64"]
    assert inspection.default_device() is gh.device()
    assert gh.empty(1).__array_namespace__(api_version="2025.12") is gh


@pytest.mark.parametrize("join", ["concat", "stack"])
def test_a_repeated_join_reads_the_arrays_of_its_own_call(join):
    hosts = [sample((3, 4), "int32", seed) for seed in range(3)]
    arrays = list(map(gh.asarray, hosts))
    for chosen in (0, 1, 2), (2, 0, 1), (1, 1, 0), (0, 0, 2), (2, 0, 0), (1, 2), (0, 1) * 40:
        for axis in 0, 1:
            got = getattr(gh, join)([arrays[k] for k in chosen], axis=axis)
            assert_equal(got, getattr(np, join)([hosts[k] for k in chosen], axis=axis))
