"""What the table cannot show of ufuncs: scalars, fusion, errors, and the kernels of their own."""

import pickle

import numpy
import pytest

import gpuhal as gh
import gpuhal.numpy as np
from tests.ops.test_elementwise_values import operands, subnormal
from tests.support import assert_equal, assert_same_bits, launches, sample

pytestmark = pytest.mark.filterwarnings("ignore::gpuhal.EmulationWarning")


def wide(*case):
    return pytest.param(*case, marks=pytest.mark.wide)


def test_host_scalars_give_numpys_scalars_with_no_launch():
    with launches() as noted:
        assert list(range(np.maximum(2, 3))) == [0, 1, 2]
        assert f"{np.cos(np.pi / 4):.3f}" == "0.707"
        assert {2.0: "found"}[np.sqrt(4.0)] == "found"
        assert type(np.sqrt(np.float32(2))) is numpy.float32
        assert type(np.add(1, 2, dtype="int8")) is numpy.int8
        assert (np.round(2.567, 1), np.clip(5, 0, 3), np.divmod(7, 2)) == (2.6, 3, (3, 1))
        assert np.isclose(0.1 + 0.2, 0.3) is numpy.True_
    assert not noted


def test_a_scalar_result_promotes_as_in_numpy():
    assert (gh.empty(0, "float32") * np.sqrt(2.0)).dtype == "float64"
    assert isinstance(np.negative(numpy.zeros(0)), gh.Array)


def test_ufuncs_fuse_as_the_ops_do():
    x = gh.asarray(sample(100, "float32"))

    def kernels(library):
        with launches() as noted:
            library.multiply(library.exp(x), 2).numpy()
        return [step.op for step in noted if step.kernel]

    assert kernels(np) == kernels(numpy) == kernels(gh)


@pytest.mark.parametrize("library", [np, numpy], ids=["ours", "numpy"])
def test_keywords_and_two_results_work_inside_fuse(library):
    def compute(np, x):
        y = np.subtract(x, 1, dtype="float32")
        np.divide(x, y, out=y, where=x > 1)
        np.add(y, y, y)
        return np.clip(y, 0, 3.5), *np.divmod(x, 2), *np.modf(x / 2), np.round(x / 4)

    values = numpy.float32([0, 1, 2, 3, 5])
    with gh.emulation("force"):
        found = gh.fuse(lambda x: compute(library, x))(gh.asarray(values))
    for got, want in zip(found, compute(numpy, values), strict=True):
        assert_equal(got, want)


def test_another_librarys_array_gets_its_turn():
    class Other:
        def __array_ufunc__(self, ufunc, *_, **__):
            return ufunc

    assert np.exp(Other()) is numpy.exp
    assert np.add(gh.empty(1), Other()) is numpy.add


def test_a_ufunc_pickles_as_itself():
    assert pickle.loads(pickle.dumps(np.true_divide)) is np.divide


@pytest.mark.parametrize("action", ["raise", "print"])
def test_asking_to_hear_of_errors_warns(action):
    with pytest.warns(RuntimeWarning, match="no effect on arrays") as caught:
        np.errstate(divide=action)
    assert caught[0].filename == __file__
    with numpy.errstate(), pytest.warns(RuntimeWarning, match=f"all='{action}'"):
        np.seterr(all=action)


def test_errstate_governs_host_scalars():
    with np.errstate(invalid="ignore"):
        assert numpy.isnan(np.sqrt(-1.0))


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        ("np.add(x)", TypeError, "from 2 to 3 positional"),
        ("np.add(x, x, x, out=x)", TypeError, "both by position and by name"),
        ("np.add(x, x, axis=0)", TypeError, "axis="),
        ("np.add(x, x, order='Z')", ValueError, "order must be"),
        ("np.add(x, x, casting='nearly')", ValueError, "casting"),
        ("np.add(i, 0.5, dtype=int)", TypeError, "same_kind"),
        ("np.add(x, 1.0, out=i, casting='safe')", TypeError, "safe"),
        ("np.add(x, x, dtype=object)", TypeError, "object"),
        ("np.add(1, 2, out=numpy.zeros(1))", TypeError, "out must be a gh.Array"),
        ("np.modf(x, out=x)", TypeError, "tuple of 2"),
        ("np.matmul(x, x, axes=[0])", TypeError, "axes="),
        ("np.exp.reduce(x)", ValueError, "two operands"),
        ("np.subtract.reduce(x, None)", ValueError, "at most one axis"),
        ("np.subtract.reduce(x[:0])", ValueError, "needs initial="),
        ("np.subtract.reduce(x, where=x > 0)", ValueError, "needs initial="),
        ("np.max(x, where=x > 0)", ValueError, "needs initial="),
        ("np.sum(x, where=x)", TypeError, "where must be of bools"),
        ("np.sum(x[0], where=x > 0)", ValueError, "sum: where"),
        ("np.sum(x, initial=[1, 2])", ValueError, "must be a scalar"),
        ("x.var(ddof=1, correction=1)", ValueError, "not both"),
        ("np.maximum.accumulate(x, (0, 1))", ValueError, "one axis"),
        ("np.add.reduceat(x, [0, 2])", IndexError, "index 2"),
        ("np.add.reduceat(x, i[0] - 2)", IndexError, "index -1"),
        ("np.add.reduceat(x, [0.5])", TypeError, "must be integers"),
        ("np.power.reduce(-i).numpy()", ValueError, "negative power"),
        ("np.hypot.at(x, [0])", ValueError, "a second operand"),
        ("np.hypot.at(x, [2], 1)", IndexError, "2"),
        ("np.average(x, weights=x * 0)", ZeroDivisionError, "sum to zero"),
        ("np.gradient(x, [1, 2, 3], axis=0)", ValueError, "do not fit"),
    ],
)
def test_bad_arguments_are_named(use, error, words):
    with gh.emulation("force"), pytest.raises(error, match=words):
        eval(use, globals(), {"x": np.ones((2, 2)), "i": np.ones((2, 2), int)})


@pytest.mark.parametrize("shape", [(9,), (3, 300, 2), (2, 5, 600), (1, 17000)], ids=str)
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("subtract", "float32"), ("bitwise_xor", "int32"), wide("fmax", "float16"), wide("gcd", "u1")],
)
def test_folds_have_numpys_bits(name, dtype, shape, either_way):
    """Subtraction shows the order, and the others are cut into blocks, up to twice."""
    ours, theirs, axis = getattr(np, name), getattr(numpy, name), min(1, len(shape) - 1)
    values, rows = sample(shape, dtype), shape[axis]
    x, chosen = gh.asarray(values), sample(shape, "bool", 1)
    indices = [0, 1, rows - 2, 3, 3, rows // 2, 2]
    assert_same_bits(ours.reduce(x, axis), theirs.reduce(values, axis))
    assert_same_bits(ours.accumulate(x, axis), theirs.accumulate(values, axis))
    assert_same_bits(ours.reduceat(x, indices, axis), theirs.reduceat(values, indices, axis))
    options = {"initial": 6, "where": chosen}
    assert_same_bits(ours.reduce(x, axis, **options), theirs.reduce(values, axis, **options))


@pytest.mark.wide
def test_a_long_segment_is_summed_accurately(device):
    found = np.add.reduceat(np.full(10**6, 0.1, "float32"), [0, 7]).numpy()
    roundings = 1 if device.capabilities.float64 else 300
    numpy.testing.assert_allclose(found, [0.7, 99999.3], rtol=roundings * 2.0**-23)


@pytest.mark.parametrize(
    ("name", "stored", "given"),
    [
        ("bitwise_xor", "int32", "int32"),
        wide("fmod", "float32", "float64"),
        wide("invert", "i4", ""),
    ],
)
def test_at_applies_each_update_in_order(name, stored, given, either_way):
    want, key = sample((20, 3), stored), numpy.random.default_rng(0).integers(-20, 20, 90)
    x, updates = gh.asarray(want), [sample((90, 3), given, 1)] if given else []
    getattr(np, name).at(x, key, *updates)
    getattr(numpy, name).at(want, key, *updates)
    assert_same_bits(x, want)


@pytest.mark.parametrize("dtype", ["float32", wide("float16"), wide("float64")])
def test_floats_split_and_scale_exactly(dtype, device):
    (values,) = operands(dtype, 1)
    reach = 2 * numpy.finfo(dtype).maxexp + 60
    exponents = numpy.random.default_rng(0).integers(-reach, reach, values.size)
    exponents[::97], exponents[1::97] = 2**40, -(2**40)

    def compute(np, x, exponents):
        return *np.frexp(x), *np.modf(x), np.ldexp(x, exponents)

    found = gh.fuse(lambda *given: compute(np, *given))(*map(gh.asarray, (values, exponents)))
    with numpy.errstate(all="ignore"):
        for got, want in zip(found, compute(numpy, values, exponents), strict=True):
            kept = ~numpy.isnan(want)
            assert_equal(numpy.isnan(got.numpy()), ~kept)
            if not device.capabilities.subnormals:
                kept &= ~numpy.logical_or(subnormal(values), subnormal(want))
            assert_same_bits(got.numpy()[kept], want[kept])


@pytest.mark.parametrize(("dtype", "most"), [("float32", 88), wide("float64", 709)])
def test_i0_is_accurate_on_both_sides_of_its_split(dtype, most):
    values = numpy.concatenate([numpy.linspace(-30, 30, 1201), [most]]).astype(dtype)
    term = want = numpy.ones(values.size, "longdouble")
    for k in range(1, 1000):  # the power series, which is the definition
        term = term * (values.astype("longdouble") / (2 * k)) ** 2
        want = want + term
    error = abs(np.i0(values).numpy() / want - 1).max()
    assert error < 8 * numpy.finfo(dtype).eps


@pytest.mark.parametrize("copy", [False, None])
def test_nan_to_num_refuses_to_write_host_data(copy):
    with pytest.raises(TypeError, match=r"must be a gh\.Array"):
        np.nan_to_num(numpy.array([numpy.nan]), copy=copy)


@pytest.mark.parametrize("name", ["mean", "var", "std"])
def test_a_moment_refuses_none_for_a_mask(name):
    with pytest.raises(TypeError, match=f"{name}: where must be a mask"):
        getattr(np, name)(np.ones(2), where=None)
