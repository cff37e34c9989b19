import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from tests import vectors
from tests.support import Guarded, assert_equal, assert_same_bits, sample


def softmax(x, axis=-1):
    e = np.exp(np.float64(x) - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def normalised(x, centred=True, epsilon=0):
    x = np.float64(x) - centred * np.float64(x).mean(-1, keepdims=True)
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)


def assert_close(got, want, rtol=1e-5, atol=0):
    np.testing.assert_allclose(got.numpy(), want, rtol, atol)


def with_gradients(name, x, dy, labels=None, scale=None, offset=None, **options):
    forward, backward = getattr(ops, name), getattr(ops, f"{name}_grad")
    given = [each for each in (x, labels, scale, offset) if each is not None]
    y = forward(*given, **options)
    gradients = backward(*([y] if "softmax" in name else given[:2]), dy, **options)
    return y, *(gradients if "norm" in name else [gradients])


def operands_of(name, shape, dtype="float32"):
    """Return x, dy and the other operands by name."""
    rows, width = shape[:-1], shape[-1]
    others = {
        "cross_entropy": {"labels": np.random.default_rng(0).integers(0, width, rows)},
        "layer_norm": {"scale": sample(width, dtype, 2), "offset": sample(width, dtype, 3)},
        "rms_norm": {"scale": sample(width, dtype, 2)},
        "logsumexp": {"axis": -1},
    }
    dy = sample(rows if name in ("cross_entropy", "logsumexp") else shape, dtype, 1)
    return sample(shape, dtype), dy, others.get(name, {})


EVERY_OP = pytest.mark.parametrize(
    "name", ["softmax", "log_softmax", "logsumexp", "cross_entropy", "layer_norm", "rms_norm"]
)


@vectors.cases("softmax", "norms")
def test_records(case, either_way):
    got = with_gradients(case.id.split("-")[1], **case.inputs, **case.attrs)
    for each, want in zip(got, case.outputs.values(), strict=True):
        case.compare(each, want)


@EVERY_OP
def test_gradients_agree_with_finite_differences(name):
    x, dy, others = operands_of(name, (11, 37))
    step = sample(x.shape, "float32", 4) / 128
    above, below = (with_gradients(name, x + s, dy, **others)[0].numpy() for s in (step, -step))
    dx = with_gradients(name, x, dy, **others)[1].numpy()
    np.testing.assert_allclose(np.vdot(dx, step), np.vdot(above - below, dy) / 2, 2e-3, 1e-5)


@pytest.mark.parametrize("length", [1, 2, 31, 32, 33, 130, 513, 2100])
def test_rows_of_any_length_stay_in_bounds(length):
    x, ones = sample((3, length), "float32") * 5, np.ones(length, "float32")
    out = Guarded(x)
    assert_close(ops.softmax(x, out=out.array), softmax(x))
    assert_close(
        ops.layer_norm(x, ones, ones, out=out.array), normalised(x, 1, 1e-5) + 1, atol=1e-5
    )
    out.check()
    out = Guarded(x := np.ascontiguousarray(x.T))
    assert_close(ops.softmax(x, axis=0, out=out.array), softmax(x, 0))
    assert_close(ops.softmax(x, out=out.array), softmax(x))
    out.check()


@pytest.mark.parametrize("columns", [33, 64, 131])
def test_an_outer_axis_with_more_columns_than_lanes(columns):
    x = sample((2, 5, columns), "float32") * 5
    out = Guarded(x)
    assert_close(ops.softmax(x, axis=1, out=out.array), softmax(x, 1))
    out.check()


@pytest.mark.parametrize("classes", [3, 16, 17])
def test_many_short_rows_each_have_their_own_label(classes):
    x, dy, others = operands_of("cross_entropy", (70, classes))
    chosen, out = others["labels"][:, None] == np.arange(classes), Guarded(x)
    assert_close(ops.cross_entropy(x, **others), -np.log(softmax(x)[chosen]), atol=1e-6)
    dx = ops.cross_entropy_grad(x, others["labels"], dy, out=out.array)
    assert_close(dx, (softmax(x) - chosen) * dy[:, None], atol=1e-6)
    out.check()


@pytest.mark.large
@pytest.mark.parametrize("shape", [(1, 3_000_001), (5003, 77)])
def test_long_sums_keep_their_digits(shape):
    x, dy = sample(shape, "float32") / 100 + 1, sample(shape, "float32", 1) + 1
    ones, normal = np.ones(shape[1], "float32"), normalised(x)
    assert_close(ops.softmax(x), softmax(x), 3e-6)
    assert_close(ops.rms_norm(x, ones, epsilon=0), normalised(x, False), 3e-6)
    assert_close(ops.layer_norm(x, ones, ones, epsilon=0), normal + 1, 3e-6, 3e-6)
    _, dscale, doffset = ops.layer_norm_grad(x, ones, dy, epsilon=0)
    assert_close(dscale, (dy * normal).sum(0), 1e-5, 2e-4)
    assert_close(doffset, np.float64(dy).sum(0), 3e-6)


def test_large_and_infinite_scores(either_way):
    inf, nan = np.inf, np.nan
    x = np.float32([[3e38, 3e38], [3e38, -3e38], [-inf, 2], [-inf, -inf], [inf, 2], [1, nan]])
    assert_equal(ops.softmax(x), np.float32([[0.5, 0.5], [1, 0], [0, 1], *[[nan, nan]] * 3]))
    assert_equal(ops.log_softmax(x[2]), np.float32([-inf, 0]))
    assert_equal(ops.logsumexp(x, axis=1), np.float32([3e38, 3e38, 2, -inf, inf, nan]))
    assert_equal(ops.logsumexp_grad(x[:3], [2, 2, 2], axis=1), np.float32([[1, 1], [2, 0], [0, 2]]))
    assert_close(ops.logsumexp(np.float32([1, 2])), 2.31326169, 2e-7)
    assert_equal(ops.cross_entropy(x[[2, 2, 5]], [0, 1, 0]), np.float32([inf, 0, nan]))
    assert_equal(ops.cross_entropy_grad(x[2], 0, 1), np.float32([-1, 1]))


@pytest.mark.parametrize(("size", "mean"), [(1, 1e6), (3e37, 1e38), (1e-33, 0), (1e20, 0)])
def test_norms_at_a_large_mean_and_at_any_size(size, mean, either_way):
    x, ones = np.float32(sample((2, 70), "float64") * size + mean), np.ones(70, "float32")
    assert_close(ops.layer_norm(x, ones, 0 * ones, epsilon=0), normalised(x), atol=1e-6)
    assert_close(ops.rms_norm(x, ones, epsilon=0), normalised(x, False))
    dy, normal = sample(x.shape, "float32", 1), normalised(x)
    want = dy - dy.mean(1, keepdims=True) - normal * (dy * normal).mean(1, keepdims=True)
    dx = ops.layer_norm_grad(x, ones, dy, epsilon=0).dx.numpy()
    np.testing.assert_allclose(dx * np.float64(x).std(1, keepdims=True), want, 1e-5, 1e-5)


def test_a_constant_row_gives_the_offset_and_a_bad_row_spoils_no_other(either_way):
    x = np.float32([[0], [0.1], [-7e11], [3.4028235e38], [np.inf], [np.nan]]).repeat(37, 1)
    ones, dy = np.ones(37, "float32"), np.tile(np.arange(37, dtype="float32"), (4, 1))
    assert_equal(ops.layer_norm(x, ones, 2 * ones), np.float32([[2]] * 4 + [[np.nan]] * 2) * ones)
    assert_close(ops.layer_norm_grad(x[:4], ones, dy, epsilon=0.25).dx, (dy - 18) * 2)


@pytest.mark.parametrize("label", [-1, 3, 2**40])
@pytest.mark.parametrize("name", ["cross_entropy", "cross_entropy_grad"])
def test_a_label_out_of_range_is_an_index_error(name, label, either_way):
    arguments = [np.zeros((2, 3), "float32"), [0, label]] + [1] * name.endswith("grad")
    y = getattr(ops, name)(*arguments)
    with pytest.raises(IndexError, match=f"{name}: label {label} is out of range for 3 classes"):
        y.numpy()
    assert np.isfinite(y.numpy()[0]).all()
    assert np.isnan(y.numpy()[1]).all()


@pytest.mark.wide
@EVERY_OP
def test_other_floats_round_once(name):
    x, dy, others = operands_of(name, (9, 700), "float16")
    half, single, double = (
        with_gradients(name, x.astype(dtype), dy, **others)
        for dtype in ("float16", "float32", "float64")
    )
    assert_equal(half[0], single[0].numpy().astype("float16"))
    assert [each.dtype for each in half[1:]] == ["float16", "float32", "float32"][: len(half) - 1]
    for narrow, middle, wide in zip(half, single, double, strict=True):
        assert_close(narrow, wide.numpy(), 2e-3, 2e-3)
        assert_close(middle, wide.numpy(), 1e-5, 1e-5)


def test_operands_may_be_strided_and_out_may_be_the_input():
    x, scale = sample((5, 9), "float32"), sample(18, "float32", 1)
    turned, guarded = gh.asarray(x.T).T, Guarded(x.T)
    assert_close(ops.softmax(turned, out=guarded.array.T), softmax(x))
    guarded.check()
    both = gh.asarray(x)
    assert ops.rms_norm(both, gh.asarray(scale)[::2], epsilon=0, out=both) is both
    assert_close(both, normalised(x, False) * scale[::2])


def test_empty_and_0d_operands():
    empty, ones = np.ones((0, 3), "float32"), np.ones(3, "float32")
    assert ops.softmax(empty).shape == ops.log_softmax(empty, axis=0).shape == (0, 3)
    assert ops.cross_entropy(empty, []).shape == (0,)
    assert_equal(ops.logsumexp(empty, axis=0), -np.inf * ones)
    assert_equal(ops.layer_norm_grad(empty, ones, empty).doffset, 0 * ones)
    assert_equal(ops.softmax(np.float32(5)), np.float32(1))
    assert_equal(ops.logsumexp(np.float32(5)), np.float32(5))


def test_calls_and_replays_repeat_their_bits():
    def step(x, scale, labels):
        dy = ops.cross_entropy_grad(ops.layer_norm(x, scale, scale), labels, 0.125)
        return ops.layer_norm_grad(x, scale, dy)

    x, _, others = operands_of("cross_entropy", (40, 50))
    operands = [gh.asarray(each) for each in (x, x[0], others["labels"])]
    first = [each.numpy() for each in step(*operands)]
    for again in step, gh.plan(step, *operands):
        for got, want in zip(again(*operands), first, strict=True):
            assert_same_bits(got, want)


X = np.ones((2, 3), "float32")


@pytest.mark.parametrize(
    ("name", "arguments", "options", "error", "message"),
    [
        ("softmax", [[1, 2]], {}, TypeError, "x is int64"),
        ("softmax", [X], {"axis": 2}, ValueError, "axis"),
        ("softmax_grad", [X, X[0]], {}, ValueError, r"dy must have shape \(2, 3\), got \(3,\)"),
        ("logsumexp", [X], {"axis": (0, 0)}, ValueError, "repeats an axis"),
        ("cross_entropy", [X, [0.0, 1.0]], {}, TypeError, "labels is float64"),
        ("cross_entropy", [X, [0]], {}, ValueError, r"labels must have shape \(2,\)"),
        ("cross_entropy", [X[:, :0], [0, 0]], {}, ValueError, "a last axis of classes"),
        ("cross_entropy_grad", [X, [0, 0], X], {}, ValueError, "dy"),
        ("layer_norm", [X, [1, 1], [0, 0]], {}, ValueError, "the last axes of x"),
        ("layer_norm", [X, X[0], 0], {}, ValueError, r"offset has shape \(\)"),
        ("rms_norm", [X, X[0]], {"epsilon": -1}, ValueError, "epsilon must not be negative"),
    ],
)
def test_bad_arguments(name, arguments, options, error, message):
    with pytest.raises(error, match=f"{name}: .*{message}"):
        getattr(ops, name)(*arguments, **options)
