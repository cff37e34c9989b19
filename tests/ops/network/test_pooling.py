import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from tests import vectors
from tests.support import Guarded, assert_equal, sample


def with_gradient(name, x, dy, **options):
    first = x if name == "max_pool" else x.shape
    return getattr(ops, name)(x, **options), getattr(ops, f"{name}_grad")(first, dy, **options)


def exact(name, x, window, stride, padding):
    """The definition, in float64."""
    rank, edge = x.ndim - 2, -np.inf if name == "max_pool" else 0
    x = np.pad(np.float64(x), [(0, 0)] * 2 + [(padding, padding)] * rank, constant_values=edge)
    seen = np.lib.stride_tricks.sliding_window_view(x, [window] * rank, tuple(range(2, x.ndim)))
    seen = seen[(..., *[slice(None, None, stride)] * rank, *[slice(None)] * rank)]
    return (np.max if name == "max_pool" else np.mean)(seen, tuple(range(-rank, 0)))


def check(name, shape, axis, **options):
    """Compare with the definition, and with its difference over a step that changes no winner."""
    x = np.float32(np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape))
    want, step = exact(name, x, **options), sample(shape, "float64") / 64
    dy = np.float32(np.random.default_rng(1).integers(-3, 4, want.shape))
    moved, gradient = (np.moveaxis(each, 1, axis) for each in (x, dy))
    y, dx, keywords = Guarded(gradient), Guarded(moved), options | {"feature_index": axis}
    getattr(ops, name)(moved, out=y.array, **keywords)
    first = moved if name == "max_pool" else moved.shape
    getattr(ops, f"{name}_grad")(first, gradient, out=dx.array, **keywords)
    np.testing.assert_allclose(y.array.numpy(), np.moveaxis(want, 1, axis), 1e-6)
    change = np.vdot(exact(name, x + step, **options) - want, dy)
    np.testing.assert_allclose(
        np.vdot(dx.array.numpy(), np.moveaxis(step, 1, axis)), change, 1e-5, 1e-6
    )
    y.check()
    dx.check()


@pytest.mark.parametrize("axis", [1, -1])
@vectors.cases("pooling")
def test_records(case, axis, either_way):
    x, dy = (np.moveaxis(each, 1, axis) for each in case.inputs.values())
    got = with_gradient(case.id.split("-")[1], x, dy, feature_index=axis, **case.attrs)
    for each, want in zip(got, case.outputs.values(), strict=True):
        case.compare(np.moveaxis(each.numpy(), axis, 1), want)


@settings(max_examples=40)
@given(st.data())
def test_any_options(data):
    pick = lambda *values: data.draw(st.sampled_from(values))  # noqa: E731
    window = pick(3, 2, 1, 5)
    space = [window + pick(1, 0, 4) for _ in range(pick(1, 0, 2))]
    shape = pick(1, 2), pick(2, 1, 3 if space else 67), *space, window + pick(2, 0, 31, 64)
    options = {"window": window, "stride": pick(2, 1, 3, 33), "padding": pick(0, window // 2)}
    check(pick("max_pool", "avg_pool"), shape, pick(1, -1), **options)


@pytest.mark.large
@pytest.mark.parametrize("axis", [1, -1])
@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
def test_a_size_that_is_shared_among_threads(name, axis):
    check(name, (1, 130, 41, 70), axis, window=3, stride=2, padding=1)
    check(name, (2, 3, 100), axis, window=90, stride=1, padding=45)


def test_ties_infinities_and_nan(either_way):
    inf, nan = np.inf, np.nan
    x = np.float32([[[-inf, -inf, 2, 2, 2, nan, 9, nan, 1, inf, 0]]])
    y, dx = with_gradient("max_pool", x, [[[1, 2, 3, inf]]], window=3, padding=1)
    assert_equal(y, np.float32([[[-inf, 2, nan, inf]]]))
    assert_equal(dx, np.float32([[[1, 0, 2, 0, 0, 0, 0, 3, 0, inf, 0]]]))
    y, dx = with_gradient("avg_pool", x, np.float32([[[3, inf, 6, 0]]]), window=3, padding=1)
    assert_equal(y, np.float32([[[-inf, 2, nan, inf]]]))
    assert_equal(dx, np.float32([[[1, 1, inf, inf, inf, 2, 2, 2, 0, 0, 0]]]))


@pytest.mark.wide
@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
def test_other_floats_round_once(name, dtype):
    x, dy = (np.random.default_rng(0).integers(0, 2000, (1, 2, n)) for n in (90, 27))
    got, want = (
        with_gradient(name, x.astype(each), dy.astype(each), window=64, stride=1)
        for each in (dtype, "float32")
    )
    for each, single in zip(got, want, strict=True):
        assert_equal(each, single.numpy().astype(dtype))


def test_strided_and_empty_operands():
    x = sample((2, 3, 8), "float32")
    got = ops.max_pool(gh.asarray(x)[..., ::-1], 2)
    assert_equal(got, np.float32(exact("max_pool", x[..., ::-1], 2, 2, 0)))
    assert ops.avg_pool(x[:0], 2).shape == (0, 3, 4)
    assert ops.max_pool_grad(x[:, :0], x[:, :0, :4], 2).shape == (2, 0, 8)


@pytest.mark.parametrize(
    ("changed", "error", "message"),
    [
        ({"x": np.ones((1, 4, 5), "int32")}, TypeError, "x is int32"),
        ({"x": np.ones((4, 5))}, ValueError, "one to three spatial axes"),
        ({"x": np.ones((1, 4, 0)), "padding": 1}, ValueError, "does not fit spatial axis 0"),
        ({"feature_index": 0}, ValueError, "1 or the last axis"),
        ({"window": 6}, ValueError, "a window of 6 does not fit"),
        ({"window": (2, 2)}, ValueError, "a sequence of 1"),
        ({"stride": 0}, ValueError, "stride must be from 1"),
        ({"padding": 2}, ValueError, "over half of a window of 2"),
    ],
)
def test_bad_arguments(changed, error, message):
    with pytest.raises(error, match=f"max_pool: .*{message}"):
        ops.max_pool(**{"x": np.ones((1, 4, 5)), "window": 2} | changed)


def test_a_gradient_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"avg_pool_grad: dy must have shape \(1, 4, 2\)"):
        ops.avg_pool_grad((1, 4, 5), np.ones((1, 4, 3)), 2)
