import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from tests import vectors
from tests.support import Guarded, Layout, assert_same_bits, layouts, sample, shapes


def exact(x, scale, offset, dy, axis):
    """Training and its gradient in float64, from their definitions."""
    x, dy = np.float64(x), np.float64(dy)
    over = {"axis": tuple(a for a in range(x.ndim) if a != axis), "keepdims": True}
    mean, variance = x.mean(**over), x.var(**over)
    scale, offset = scale.reshape(mean.shape), offset.reshape(mean.shape)
    h = (x - mean) / np.sqrt(variance + 1e-5)
    dx = scale / np.sqrt(variance + 1e-5) * (dy - dy.mean(**over) - h * (dy * h).mean(**over))
    vectors = mean, variance, (dy * h).sum(**over), dy.sum(**over)
    return h * scale + offset, dx, *(each.ravel() for each in vectors)


def check(x, dy, device_x, device_dy, axis):
    scale, offset = sample((2, x.shape[axis]), "float32")
    y, mean, variance, inv_stddev = ops.batch_norm_training(
        device_x, scale, offset, feature_index=axis
    )
    dx, dscale, doffset = ops.batch_norm_grad(
        device_x, scale, mean, inv_stddev, device_dy, feature_index=axis
    )
    count = x.size // x.shape[axis]
    # dx is a difference of terms of the size of inv_stddev, and the sums grow as a random walk.
    sizes = [1, inv_stddev.numpy().max(), 1, 1, count**0.5, count**0.5]
    results = y, dx, mean, variance, dscale, doffset
    for got, want, size in zip(results, exact(x, scale, offset, dy, axis), sizes, strict=True):
        np.testing.assert_allclose(got.numpy(), want, rtol=1e-5, atol=1e-5 * size)


@vectors.cases("batch_norm")
def test_records(case, either_way):
    keywords = dict(case.attrs)
    if case.op == "batch_norm_backward":
        keywords.pop("epsilon", None)
    function = getattr(ops, case.op.replace("backward", "grad"))
    if case.raises:
        with pytest.raises(case.raises, match="batch_norm"):
            function(*case.inputs.values(), **keywords)
        return
    got = function(*case.inputs.values(), **keywords)
    if case.op == "batch_norm_training":
        got = got.y, got.mean, got.inv_stddev
    for each, want in zip(
        got if isinstance(got, tuple) else [got], case.outputs.values(), strict=True
    ):
        case.compare(each, want)


@given(st.data(), shapes(1, 4).filter(all))
def test_any_rank_axis_and_layout(data, shape):
    _, x, _, device_x = data.draw(layouts(shape)).place("float32", 1, sample)
    _, dy, _, device_dy = data.draw(layouts(shape)).place("float32", 2, sample)
    check(x, dy, device_x, device_dy, data.draw(st.integers(0, len(shape) - 1)))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((3, 2, 300), 1),
        ((150, 8), 1),
        *(
            pytest.param(*each, marks=pytest.mark.large)
            for each in [
                ((8, 3, 211, 199), 1),
                ((8, 211, 199, 3), 3),
                ((32, 64, 7, 7), 1),
                ((300, 1031), 1),
                ((1_000_003, 1), 1),
            ]
        ),
    ],
)
def test_channels_first_and_last_with_few_and_many(shape, axis):
    x, dy = sample(shape, "float32", 1), sample(shape, "float32", 2)
    check(x, dy, x, dy, axis)


def test_more_axes_than_a_kernel_walks():
    layout = Layout((2,) * 10, [3, 9, 0, 7, 1, 5, 2, 8, 4, 6], [1] * 10, [0] * 10)
    _, x, _, device_x = layout.place("float32", 1, sample)
    dy = sample(x.shape, "float32")
    check(x, dy, device_x, dy, 4)


@pytest.mark.large
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("outlier", [0, 3000])
def test_variance_is_stable_at_a_large_mean(axis, outlier):
    x = np.float32(10_000 + 0.05 * sample((4, 300_000), "float32"))
    x[:, 0] += outlier
    want = np.float64(x).var(axis=1)
    x = np.ascontiguousarray(x.T) if axis else x
    got = ops.batch_norm_training(x, [1] * 4, [0] * 4, feature_index=axis)
    np.testing.assert_allclose(got.variance.numpy(), want, rtol=1e-4 if outlier else 2e-6)
    assert abs(np.float64(got.y.numpy()).mean()) < 1e-5


@pytest.mark.parametrize("axis", [1, 2])
def test_results_repeat_in_bounds_with_no_large_temporary(device, axis):
    x = gh.asarray(sample((24, 16, 32), "float32"))[:, :, ::-1]
    out, ones = Guarded(np.zeros(x.shape, "float32")), gh.ones(x.shape[axis], "float32")
    device.memory.reset_peak()
    first = ops.batch_norm_training(x, ones, ones, feature_index=axis, out=out.array)
    assert device.memory.peak - device.memory.used < x.nbytes / 8
    assert_same_bits(ops.batch_norm_training(x, ones, ones, feature_index=axis).y, first.y.numpy())
    out.check()


def test_non_finite_values_stay_in_their_channel():
    x = np.float32([[1, np.nan, np.inf], [3, 0, 0]])
    got = ops.batch_norm_training(x, [1] * 3, [0] * 3)
    np.testing.assert_array_equal(got.mean.numpy(), [2, np.nan, np.inf])
    np.testing.assert_array_equal(got.variance.numpy(), [1, np.nan, np.nan])


def test_empty_arrays(either_way):
    ones = np.ones(3, "float32")
    assert ops.batch_norm_inference(gh.empty((0, 3), "float32"), *[ones] * 4).shape == (0, 3)
    assert ops.batch_norm_training(gh.empty((2, 0), "float32"), [], []).mean.shape == (0,)
    none = gh.empty((0, 3), "float32")
    assert ops.batch_norm_grad(none, ones, ones, ones, none).dscale.numpy().tolist() == [0] * 3
