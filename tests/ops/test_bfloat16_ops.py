"""Every op of the registry on bfloat16, against its NumPy form on the same values in float32."""

import io
import re

import ml_dtypes
import numpy as np
import pytest

import gpuhal as gh
import gpuhal.numpy as gnp
from gpuhal import ops
from gpuhal.dispatch import registry
from gpuhal.transforms import trees
from tests.support import ROOT, assert_equal, sample

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
OPS = {name: op for name, op in registry.all_ops().items() if gh.float16 in op.accepted}
AT = [3, -1, 3, 0]
SAME_SIZE = {"stride": 1, "padding": 1}
EDGES = [0, -0.0, 1, -1, 0.5, 2.5, -7, 300, 1e20, -1e-20, 3e38, np.inf, -np.inf, np.nan]


def adam(x, y):
    m, v = gh.zeros(x.shape, "float32"), gh.zeros(x.shape, "float32")
    ops.apply_adam(x, m, v, y, lr=0.25, step=1)
    return x, m, v


def filled(x, y):
    x[x > 0] = y[x > 0]
    return x


def written(x, y):
    items = ops.TensorArray(x.dtype, size=2)
    items.write(0, x), items.write(1, y)
    return items.stack()


def images(x):
    return x.reshape(1, 2, 4, 5)


def along_rows(name):
    return lambda x, y: getattr(gh, name)(x, axis=1)


def transform(name):
    return lambda x, y: getattr(gh.fft, name)(x)


def of_one(name):
    return lambda x, y: getattr(ops, name)(x)


def of_two(name):
    return lambda x, y: getattr(ops, name)(x, y)


# A call of each op that is not elementwise, or has options, on two matrices of 5 by 8.
CALLS = {
    **{name: along_rows(name) for name in ("sum", "prod", "mean", "var", "std", "min", "max")},
    **{name: along_rows(name) for name in ("argmin", "argmax", "all", "any", "count_nonzero")},
    **{name: along_rows(name) for name in ("cumulative_sum", "cumulative_prod", "sort", "argsort")},
    **{name: transform(name) for name in ("fft", "ifft", "fftn", "ifftn", "hfft", "ihfft")},
    **{name: transform(name) for name in ("rfft", "irfft", "rfftn", "irfftn")},
    **{name: of_one(name) for name in ("softmax", "log_softmax", "logsumexp")},
    **{name: of_two(name) for name in ("softmax_grad", "log_softmax_grad")},
    "logsumexp_grad": lambda x, y: ops.logsumexp_grad(x, y[0], axis=0),
    "cross_entropy": lambda x, y: ops.cross_entropy(x, [7, 0, 1, 1, 3]),
    "cross_entropy_grad": lambda x, y: ops.cross_entropy_grad(x, [7, 0, 1, 1, 3], y[:, 0]),
    "layer_norm": lambda x, y: ops.layer_norm(x, y[0], y[1]),
    "layer_norm_grad": lambda x, y: ops.layer_norm_grad(x, y[0], y),
    "rms_norm": lambda x, y: ops.rms_norm(x, y[0]),
    "rms_norm_grad": lambda x, y: ops.rms_norm_grad(x, y[0], y),
    "max_pool": lambda x, y: ops.max_pool(images(x), 2),
    "avg_pool": lambda x, y: ops.avg_pool(images(x), 2),
    "max_pool_grad": lambda x, y: ops.max_pool_grad(images(x), images(y), 3, **SAME_SIZE),
    "avg_pool_grad": lambda x, y: ops.avg_pool_grad((1, 2, 4, 5), images(y), 3, **SAME_SIZE),
    "astype": lambda x, y: (x.astype("int8"), x.astype("complex64"), x.astype("bool")),
    "arange": lambda x, y: gh.arange(-1, 300, 0.75, dtype=x.dtype),
    "linspace": lambda x, y: gh.linspace(-1, 3, 20, dtype=x.dtype),
    "matmul": lambda x, y: (x @ y.T, x @ y[0], gh.tile(x, (2, 3)) @ gh.tile(y.T, (3, 2))),
    "tensordot": gh.tensordot,
    "vecdot": gh.vecdot,
    "snapshot": lambda x, y: ops.snapshot(x.T),
    "nonzero": lambda x, y: gh.nonzero(ops.relu(x)),
    "masked_read": lambda x, y: x[y > 0],
    "masked_write": filled,
    "gather": lambda x, y: ops.gather(x, AT),
    "gather_nd": lambda x, y: ops.gather_nd(x, [[1, 2], [4, 7]]),
    "take": lambda x, y: gh.take(x, gh.asarray(AT), axis=1),
    "take_along_axis": lambda x, y: gh.take_along_axis(x, gh.asarray([AT] * 5)),
    "repeat": lambda x, y: gh.repeat(x, gh.asarray([1, 0, 2, 1, 3]), axis=0),
    "searchsorted": lambda x, y: gh.searchsorted(gh.sort(x[0]), y),
    "isin": lambda x, y: gh.isin(x, x[:3]),
    "unique": lambda x, y: tuple(gh.unique_counts(x)),
    "scatter": lambda x, y: [ops.scatter(x.copy(), AT, y[:4], op=op) for op in ("add", "max")],
    "scatter_nd": lambda x, y: ops.scatter_nd(x, [[1, 2], [1, 2]], y[0, :2], op="mul"),
    "strided_slice": lambda x, y: ops.strided_slice(x, [0, 7], [5, 0], [2, -3]),
    "strided_slice_grad": lambda x, y: ops.strided_slice_grad((10, 8), y, [0], [10], [2]),
    "tensor_array": written,
    "tensor_list": lambda x, y: ops.TensorList.from_array(x).gather(AT),
    "find_bins": lambda x, y: gnp.histogram2d(x[0], y[0], [[-4, 0, 4]] * 2)[0],
    "count_bins": lambda x, y: gnp.histogram(x, [-4, -1, 0, 0.5, 4])[0],
    "sliding_products": lambda x, y: gnp.convolve(x.ravel(), y[0]),
    "order_statistics": lambda x, y: gnp.median(gh.tile(x, (1, 40))[:, 1:], axis=1),
    "partition": lambda x, y: gnp.partition(gh.tile(x, (1, 40)), 99)[:, 99],
    "add_": lambda x, y: ops.add_(x, y, alpha=0.3),
    "apply_adam": adam,
    "batch_norm_inference": lambda x, y: ops.batch_norm_inference(x, *y[:3], abs(y[3])),
    "batch_norm_training": lambda x, y: ops.batch_norm_training(x, y[0], y[1]),
    "batch_norm_grad": lambda x, y: ops.batch_norm_grad(x, y[0], y[1], abs(y[2]), y),
    "attention": lambda x, y: ops.attention(x[None], y[None], x[None], mask=y[:, :5]),
    "attention_grad": lambda x, y: ops.attention_grad(x[None], y[None], x[None], y[None], x[None]),
    "conv": lambda x, y: ops.conv(images(x), y.reshape(5, 2, 2, 2), y[:, 0]),
    "conv_grad": lambda x, y: ops.conv_grad(images(x), y[0, :4].reshape(2, 2, 1, 1), images(y)),
}
DRAWS = "uniform", "normal", "truncated_normal"
STEPS = "nextafter", "spacing"  # which depend on the precision
ROWS = [name for name, op in OPS.items() if op.row and name not in (*STEPS, *CALLS)]
USUAL = "add", "where", "exp", "sum", "argsort", "scatter"


def cases(names):
    """The NumPy forms compile nothing, so all of them run by default."""
    for name in names:
        yield pytest.param(name, "force", id=f"{name}-host")
        marks = () if name in USUAL else pytest.mark.wide
        yield pytest.param(name, "allow", id=f"{name}-native", marks=marks)


def results(call, inputs, dtype, mode):
    found = []
    with gh.emulation(mode):
        trees.split(call(*(gh.asarray(x, dtype) for x in inputs)), "", found)
        return [x.numpy() for _, x in found if x is not None]


def compare(call, inputs, mode, cancels):
    """A result has the dtype that it has for float16, and is within a rounding of float32's."""
    inputs = [np.asarray(x).astype(BFLOAT16) for x in inputs]
    got = results(call, inputs, "bfloat16", mode)
    halves, singles = (results(call, inputs, own, "force") for own in ("float16", "float32"))
    for ours, half, single in zip(got, halves, singles, strict=True):
        assert ours.dtype == (BFLOAT16 if half.dtype == "float16" else half.dtype)
        if single.dtype.kind not in "fc":
            assert_equal(ours, single)
            continue
        slack = 2**-20 * abs(single).max() if cancels else 2**-126
        with np.errstate(all="ignore"):
            wide, rounded = ours.astype(single.dtype), single.astype(ours.dtype)
            near = np.isclose(wide, single, 2**-8 + 2**-18, slack, equal_nan=True)
        assert (near | (ours == rounded)).all(), (ours[~near], single[~near])


@pytest.mark.host_only
def test_every_op_for_float16_takes_it_and_is_tested_here():
    assert {name for name, op in registry.all_ops().items() if BFLOAT16 in op.accepted} == {*OPS}
    assert {*OPS} == {*ROWS, *STEPS, *CALLS, *DRAWS}


@pytest.mark.parametrize(("name", "mode"), list(cases(ROWS)))
def test_elementwise_ops(name, mode):
    row, ufunc = OPS[name].row, OPS[name].native.__self__
    values = np.concatenate([EDGES, sample(18, "float32")])
    shapes = (-1, 1), (1, -1)
    inputs = [np.roll(values, k).reshape(shapes[k % 2]) for k in range(len(row.parameters))]
    call = (lambda x, _: ufunc(x, np.int32(-3))) if name == "ldexp" else ufunc
    compare(call, inputs, mode, cancels=False)


@pytest.mark.parametrize(("name", "mode"), list(cases(CALLS)))
def test_other_ops(name, mode):
    compare(CALLS[name], sample((2, 5, 8), "float32"), mode, cancels=True)


@pytest.mark.usefixtures("either_way")
def test_nan_sorts_last_and_passes_through_extremes():
    x = gh.asarray([1, -np.nan, -3e38, np.inf, np.nan, -0.0, 0, 1e20], "bfloat16")
    assert gh.argsort(x).tolist() == [2, 5, 6, 0, 7, 3, 1, 4]
    assert np.isnan(x.max().item())
    assert np.nanmin(x).item() == x[2].item()


@pytest.mark.usefixtures("either_way")
def test_a_long_sum_does_not_stall():
    assert gh.ones(4096, "bfloat16").sum().item() == 4096
    assert ops.scatter(gh.zeros(1, "bfloat16"), [0] * 512, 1.0, op="add").item() == 512


@pytest.mark.wide
@pytest.mark.usefixtures("either_way")
def test_steps_are_its_own():
    x = gh.asarray([1, -256, 0], "bfloat16")
    assert gh.nextafter(x, np.inf).tolist() == [1 + 2**-7, -255, 2**-133]
    assert np.spacing(x).tolist() == [2**-7, -2, 2**-133]


@pytest.mark.usefixtures("either_way")
def test_a_uniform_draw_has_the_low_seven_bits_of_each_word():
    published = np.array([0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8])  # Philox, from zeros
    drawn = gh.random.Generator.from_state(key=0, counter=0).uniform(4, dtype="bfloat16")
    assert_equal(drawn, (published % 128 / 128).astype(BFLOAT16))


@pytest.mark.parametrize(("name", "mode"), list(cases(DRAWS[1:])))
def test_normal_draws_are_rounded_from_float32(name, mode):
    compare(
        lambda x: getattr(gh.random.Generator(1), name)(99, dtype=x.dtype), [0], mode, cancels=True
    )


def test_fusion_rounds_each_step():
    def chain(x, y):
        return (x * y + 0.3) * x - y / 3

    x, y = sample((2, 1000), "float32").astype(BFLOAT16)
    a, b = gh.asarray(x), gh.asarray(y)
    with gh.fusion("off"):
        assert_equal(chain(a, b), chain(x, y))
    assert_equal(chain(a, b), chain(x, y))
    assert_equal(gh.fuse(chain)(a, b), chain(x, y))


@pytest.mark.wide
def test_a_fused_reduction_has_the_bits_of_its_steps():
    x, y = (gh.asarray(each, "bfloat16") for each in sample((2, 9, 1000), "float32"))
    with gh.fusion("off"):
        want = gh.sum(x * y + x, axis=1).numpy()
    assert_equal(gh.sum(x * y + x, axis=1), want)


def test_numpys_names_see_a_float():
    with gh.emulation("force"):
        x = gh.asarray([np.nan, np.inf, 1.5, -2], "bfloat16")
        assert gnp.nan_to_num(x).tolist() == [0, 255 * 2.0**120, 1.5, -2]
        assert_equal(gnp.nanmean(x[[0, 2, 3]]), np.array(-0.25, BFLOAT16))
        assert_equal(gnp.quantile(x[2:], 0.5), np.array(-0.25, BFLOAT16))
        assert gnp.unique(x[[0, 0, 2]]).size == 2
        assert gnp.vectorize(lambda a: 2 * a)(x[2:]).tolist() == [3, -4]
        assert gnp.result_type(x, 0.5) == gnp.common_type(x) == BFLOAT16
        assert gnp.common_type(x, x.astype("float16")) is np.float32
        gnp.save(file := io.BytesIO(), x[1:])
        assert_equal(gnp.load(io.BytesIO(file.getvalue())), np.float32([np.inf, 1.5, -2]))


@pytest.mark.host_only
def test_no_module_finds_floats_by_numpys_kind():
    """That of bfloat16 is "V", so `dtypes.is_float` and `dtypes.like` answer instead."""
    by_kind = re.compile(r'dtype\.kind (==|!=|in|not in) "[biuc]*f[biuc]*"')
    modules = (path for folder in ("gpuhal", "ops") for path in (ROOT / folder).rglob("*.py"))
    assert [str(path) for path in modules if by_kind.search(path.read_text("utf-8"))] == []


def test_factorisations_refuse_it_and_narrow_moments_warn():
    x = gh.ones((2, 2), "bfloat16")
    with pytest.raises(TypeError, match="is bfloat16, and the op is defined for float32"):
        gh.linalg.inv(x)
    with gh.emulation("force"), pytest.warns(UserWarning, match="bfloat16 moments stop decaying"):
        ops.apply_adam(x, x.copy(), x.copy(), x.copy(), lr=0.1, step=1)
