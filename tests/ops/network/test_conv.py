import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from gpuhal.ops.network.conv import native, windows
from tests import vectors
from tests.support import Guarded, assert_equal, assert_same_bits, layouts, sample


def whole(shape, seed=0, dtype="float32"):
    """Small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)


def exact(x, weights, stride=1, padding=0, dilation=1, groups=1):
    """The definition, in float64."""
    rank, window = x.ndim - 2, np.array(weights.shape[2:])
    x = np.pad(np.float64(x), [(0, 0)] * 2 + [(padding, padding)] * rank)
    spans = (window - 1) * dilation + 1
    seen = np.lib.stride_tricks.sliding_window_view(x, spans, tuple(range(2, x.ndim)))
    seen = seen[(..., *[slice(None, None, stride)] * rank, *[slice(None, None, dilation)] * rank)]
    summed = [1, *range(2 + rank, seen.ndim)], range(1, x.ndim)
    pairs = zip(np.split(seen, groups, 1), np.split(np.float64(weights), groups), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(*pair, summed) for pair in pairs], -1), -1, 1)


def check(x, weights, on_device=None, *, last=False, **options):
    """Compare with the definition. The op is linear, so any difference gives its gradient."""
    moved = (lambda a: np.ascontiguousarray(np.moveaxis(a, 1, -1))) if last else np.asarray
    want, bias = exact(x, weights, **options), whole(len(weights), 2)
    operands = on_device or (gh.asarray(moved(x)), gh.asarray(weights))
    keywords = options | {"feature_index": -1 if last else 1}
    y = ops.conv(*operands, bias, **keywords)
    assert_equal(y, np.float32(moved(want + bias.reshape(-1, *[1] * (x.ndim - 2)))))

    dy, x_step, weights_step = (
        whole(want.shape, 3),
        sample(x.shape, "f8"),
        sample(weights.shape, "f8"),
    )
    dx, dweights, dbias = (each.numpy() for each in ops.conv_grad(*operands, moved(dy), **keywords))
    changes = exact(x + x_step, weights, **options), exact(x, weights + weights_step, **options)
    predicted = np.vdot(dx, moved(x_step)), np.vdot(dweights, weights_step)
    np.testing.assert_allclose(predicted, [np.vdot(y - want, dy) for y in changes], 1e-9, 1e-7)
    assert_equal(dbias, dy.sum((0, *range(2, dy.ndim))))


@pytest.mark.parametrize("axis", [1, -1])
@vectors.cases("conv")
def test_records(case, axis, either_way):
    x, weights, bias, dy = case.inputs.values()
    x, dy = (np.moveaxis(each, 1, axis) for each in (x, dy))
    y = ops.conv(x, weights, bias, feature_index=axis, **case.attrs)
    dx, *others = ops.conv_grad(x, weights, dy, feature_index=axis, **case.attrs)
    images = [np.moveaxis(each.numpy(), axis, 1) for each in (y, dx)]
    for got, want in zip([*images, *others], case.outputs.values(), strict=True):
        case.compare(got, want)


@settings(max_examples=30)
@given(st.data())
def test_any_strides_and_options(data):
    pick = lambda *values: data.draw(st.sampled_from(values))  # noqa: E731
    groups, options = pick(1, 2, 5), {"stride": pick(1, 2, 3), "dilation": pick(1, 2)}
    window = [pick(3, 1, 2) for _ in range(pick(2, 1, 3))]
    space = [(taps - 1) * options["dilation"] + pick(2, 1, 5) for taps in window]
    inputs, outputs = pick(1, 3), pick(1, 2, 9)
    shapes = (pick(1, 2), groups * inputs, *space), (groups * outputs, inputs, *window)
    make = lambda shape, dtype, seed: whole(shape, seed)  # noqa: E731
    placed = [data.draw(layouts(shape)).place("float32", make=make) for shape in shapes]
    (x, weights), on_device = ([each[k] for each in placed] for k in (1, 3))
    check(x, weights, on_device, groups=groups, padding=pick(0, 1, 3), **options)


@pytest.mark.large
@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize(
    ("x", "weights", "groups"),
    [
        ((2, 31, 25, 37), (133, 31, 3, 3), 1),  # several tiles each way, and blocks of depth
        ((1, 600, 3, 3), (9, 600, 3, 3), 1),  # parts of the depth
        ((2, 3, 25, 37), (40, 3, 3, 3), 1),  # a gradient with half a block of rows
        ((2, 37, 9, 300), (37, 1, 3, 5), 37),  # several runs
        ((2, 20, 33, 21), (20, 4, 3, 3), 5),
        ((1, 1, 3000), (1, 1, 700), 1),  # too many terms for a stencil
    ],
)
def test_each_algorithm_at_a_size_that_splits(x, weights, groups, last):
    check(whole(x), whole(weights, 1), last=last, groups=groups, padding=1)


@pytest.mark.large
@pytest.mark.parametrize(("stride", "width"), [(1, 7), (2, 40), (3, 100), (7, 200)])
def test_columns_that_lie_any_distance_apart(stride, width):
    check(whole((3, 2, 9, width)), whole((7, 2, 2, 3), 1), stride=stride, padding=1)


@pytest.mark.parametrize(("stride", "padding", "height"), [(1, 1, 5), (2, 4, 8), (1, 2, 2)])
def test_a_depthwise_interior_and_its_edges_join_up(monkeypatch, stride, padding, height):
    monkeypatch.setattr(native, "LEAST_PEELED_BYTES", 0)
    x, weights = whole((2, 35, height, 7)), whole((35, 1, 3, 2), 1)
    check(x, weights, last=True, groups=35, stride=stride, padding=padding, dilation=2)


@pytest.mark.parametrize("most", [64, 700, 3000])
def test_pieces_of_the_batch_and_of_space_join_up(monkeypatch, most):
    monkeypatch.setattr(windows, "WORKSPACE_BYTES", most)
    check(whole((3, 3, 6 + most % 7, 7)), whole((8, 3, 3, 2), 1), stride=2, padding=3)


@pytest.mark.large
def test_the_workspace_does_not_grow_with_the_image(memory):
    x, weights = gh.ones((1, 4, 2000, 2000), "float32"), gh.ones((1, 4, 3, 3), "float32")
    y = gh.zeros((1, 1, 2000, 2000), "float32")
    before = memory.used
    memory.reset_peak()
    ops.conv(x, weights, padding=1, out=y)
    assert memory.peak - before <= 1.25 * windows.WORKSPACE_BYTES
    assert_equal(y[0, 0, :, 0], np.float32([16, *[24] * 1998, 16]))


def test_padding_may_differ_on_each_side():
    y = ops.conv(np.float32([[[1, 2, 3]]]), [[[1, 10]]], padding=[(1, 0)])
    assert_equal(y, np.float32([[[10, 21, 32]]]))


def test_a_reversed_view():
    y = ops.conv(gh.asarray([[[1, 2, 3]]], "float32")[..., ::-1], [[[10, 1]]], padding=1)
    assert_equal(y, np.float32([[[3, 32, 21, 10]]]))


@pytest.mark.parametrize("outputs", [1, 9])
def test_an_infinity_reaches_only_the_windows_that_hold_it(outputs):
    x, weights = np.ones((1, 2, 20), "float32"), np.ones((outputs, 2, 3), "float32")
    x[0, 1, -1], x[0, 0, 5] = np.inf, np.nan
    assert_equal(ops.conv(x, weights, padding=1), np.float32(exact(x, weights, padding=1)))
    dy = np.ones((1, outputs, 10), "float32")
    dy[0, 0, 3] = np.inf
    dx = ops.conv_grad(x, weights, dy, stride=2, padding=1).dx.numpy()
    assert np.flatnonzero(~np.isfinite(dx[0, 0])).tolist() == [5, 6, 7]


@pytest.mark.wide
@pytest.mark.parametrize("outputs", [1, 8])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_other_floats_round_once(dtype, outputs):
    dtype = pytest.importorskip("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype
    x, weights = whole((2, 8, 400), 0, dtype) + 4, whole((outputs, 8, 40), 1, dtype) + 4
    assert_equal(ops.conv(x, weights, padding=2), exact(x, weights, padding=2).astype(dtype))
    dy = np.ones((2, outputs, 361), dtype)
    got, want = (ops.conv_grad(x.astype(each), weights, dy) for each in (dtype, "float32"))
    for narrow, single in zip(got, want, strict=True):
        assert_equal(narrow, single.numpy().astype(dtype))


def test_out_may_be_strided_or_the_input():
    x, weights = whole((2, 8, 9)), whole((8, 8, 3), 1)
    want, guarded = (
        np.float32(exact(x, weights, padding=1)),
        Guarded(np.zeros((9, 8, 2), "float32")),
    )
    out = gh.permute_dims(guarded.array, (2, 1, 0))
    assert ops.conv(x, weights, padding=1, out=out) is out
    assert_equal(out, want)
    guarded.check()
    both = gh.asarray(x)
    assert_equal(ops.conv(both, weights, padding=1, out=both), want)
    dx = ops.conv_grad(x, weights, want, padding=1).dx.numpy()
    assert ops.conv_grad(x, weights, both, padding=1, out=both).dx is both
    assert_equal(both, dx)


def test_empty_operands():
    ones = lambda *shape: np.ones(shape, "float32")  # noqa: E731
    assert ops.conv(ones(0, 2, 5), ones(3, 2, 2)).shape == (0, 3, 4)
    assert_equal(ops.conv(ones(1, 0, 3), ones(2, 0, 2), [1, 2]), np.float32([[[1, 1], [2, 2]]]))
    assert_equal(ops.conv(ones(1, 1, 0), ones(1, 1, 2), [5], padding=1), np.float32([[[5]]]))
    _, dweights, dbias = ops.conv_grad(ones(0, 2, 5), ones(3, 2, 2), ones(0, 3, 4))
    assert_equal(dweights, 0 * ones(3, 2, 2))
    assert_equal(dbias, 0 * ones(3))


def test_calls_and_replays_repeat_their_bits():
    def step(x, weights):
        return ops.conv_grad(x, weights, ops.conv(x, weights, padding=1), padding=1)

    operands = [gh.asarray(sample(shape, "float32")) for shape in ((2, 8, 9, 9), (8, 8, 3, 3))]
    first = [each.numpy() for each in step(*operands)]
    for again in step, gh.plan(step, *operands):
        for got, want in zip(again(*operands), first, strict=True):
            assert_same_bits(got, want)


@pytest.mark.parametrize(
    ("changed", "error", "message"),
    [
        ({"x": np.ones((1, 4, 5), "int32")}, TypeError, "x is int32"),
        ({"x": np.ones((4, 5))}, ValueError, "one to three spatial axes"),
        ({"weights": np.ones((6, 4))}, ValueError, "weights must be"),
        ({"weights": np.ones((6, 4, 0))}, ValueError, "not empty"),
        ({"feature_index": -1}, ValueError, "5 channels on axis 2"),
        ({"feature_index": 0}, ValueError, "1 or the last axis"),
        ({"groups": 4, "weights": np.ones((6, 1, 3))}, ValueError, "does not divide 6"),
        ({"bias": np.ones(4)}, ValueError, "6 output channels"),
        ({"stride": 0}, ValueError, "stride must be from 1"),
        ({"stride": 1.0}, TypeError, "stride must be an integer"),
        ({"dilation": (1, 1)}, ValueError, "a sequence of 1"),
        ({"dilation": 3}, ValueError, "spans 7 on spatial axis 0"),
        ({"padding": -1}, ValueError, "must be from 0"),
        ({"padding": "full"}, ValueError, "'same', 'valid'"),
        ({"padding": "same", "stride": 2}, ValueError, "needs a stride of 1"),
    ],
)
def test_bad_arguments(changed, error, message):
    with pytest.raises(error, match=f"conv: .*{message}"):
        ops.conv(**{"x": np.ones((1, 4, 5)), "weights": np.ones((6, 4, 3))} | changed)


def test_a_gradient_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"dy has shape \(1, 6, 5\), and conv's result has"):
        ops.conv_grad(np.ones((1, 4, 5)), np.ones((6, 4, 3)), np.ones((1, 6, 5)))
