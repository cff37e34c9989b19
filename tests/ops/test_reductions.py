import math
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal.engines.reduce import planning
from tests.support import DTYPES, Guarded, assert_equal, assert_same_bits, layouts, sample, shapes

NAMES = [
    *("sum", "prod", "mean", "var", "std", "min", "max"),
    *("argmin", "argmax", "all", "any", "count_nonzero"),
]
USUAL = [
    *((name, "float32") for name in NAMES[:9]),
    *(("sum", "int8"), ("sum", "float16"), ("prod", "int64"), ("var", "complex64")),
    *(("argmax", "uint8"), ("all", "bool"), ("any", "bool"), ("count_nonzero", "bool")),
]
CASES = [
    pytest.param(name, dtype, marks=() if (name, dtype) in USUAL else pytest.mark.wide)
    for name in NAMES
    for dtype in DTYPES
]
# Whole, inner, outer and middle axes; short rows, few columns, and rows that packs do not divide.
SPLITS = [
    ((150_001,), None),
    ((3, 50_004), 1),
    ((37, 1001), 1),
    ((300, 100), 1),
    ((5000, 3), 1),
    ((50_001, 3), 0),
    ((1030, 132), 0),
    ((2, 5001), 0),
    ((5, 700, 41), 1),
    ((40, 6, 600), (0, 2)),
    ((9000, 5, 3), (0, 2)),
]


def expected(name, x, **keywords):
    """NumPy's dtype, and its values worked out in double precision."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        dtype = getattr(np, name)(x, **keywords).dtype if x.size else None
        precise = x.astype(np.promote_types(x.dtype, "float64")) if x.dtype.kind in "fc" else x
        values = np.asarray(getattr(np, name)(precise, **keywords))
        return values.astype(dtype or np.asarray(getattr(np, name)(x, **keywords)).dtype)


def check(name, got, x, **keywords):
    got, want = got.numpy(), expected(name, x, **keywords)
    if want.dtype.kind not in "fc" or name in ("min", "max") or not x.size:
        assert_equal(got, want)
        return
    info, terms = np.finfo(want.dtype), x.size // want.size
    relative, absolute = 8 * info.eps, info.tiny
    if name == "prod":
        relative *= terms
    elif name in ("sum", "mean"):
        absolute += (
            2 * float(info.eps) * expected(name, abs(x + 0.0).astype(float), **keywords).max()
        )
    np.testing.assert_allclose(got, want, float(relative), float(absolute), strict=True)


def values_for(name):
    def make(shape, dtype, seed=0):
        x = sample(shape, dtype, seed)
        if name == "prod" and x.dtype.kind in "fc":
            return np.asarray(np.exp(x / 16), dtype)
        if name == "prod" and x.dtype.kind in "iu":
            return np.asarray(x | 1)
        if name in ("all", "any", "count_nonzero"):
            rare = np.random.default_rng(seed).random(shape) < 0.1
            return np.where(rare == (name == "all"), np.zeros_like(x), np.where(x, x, True))
        return x

    return make


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_each_dtype_agrees_with_numpy(name, dtype, either_way):
    x = values_for(name)((3, 76), dtype)
    for axis in None, 0, 1:
        check(name, getattr(gh, name)(gh.asarray(x), axis=axis), x, axis=axis)


@pytest.mark.parametrize("name", ["sum", "var", "max", "argmin"])
@given(data=st.data())
def test_any_axes_of_any_layout(name, data):
    shape = data.draw(shapes())
    _, x, _, on_device = data.draw(layouts(shape)).place("float32", make=sample)
    one = st.integers(-len(shape), len(shape) - 1) if shape else st.nothing()
    several = st.sets(st.sampled_from(range(len(shape)))).map(tuple) if shape else st.just(())
    axis = data.draw(st.none() | one if name == "argmin" else st.none() | one | several)
    keywords = {"axis": axis, "keepdims": data.draw(st.booleans())}
    try:
        want = expected(name, x, **keywords)
    except ValueError:
        with pytest.raises(ValueError, match=f"{name}: x has shape"):
            getattr(gh, name)(on_device, **keywords)
        return
    out = Guarded(np.zeros_like(want))
    assert getattr(gh, name)(on_device, **keywords, out=out.array) is out.array
    check(name, out.array, x, **keywords)
    out.check()


@pytest.mark.parametrize(("shape", "axis"), SPLITS, ids=str)
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("sum", "int8"), ("sum", "float32"), ("var", "float32"), ("argmax", "uint8")],
)
def test_every_way_to_split_the_work(name, dtype, shape, axis):
    if name == "argmax" and isinstance(axis, tuple):
        axis = None
    x = sample(shape, dtype)
    on_device = gh.asarray(x)
    for key in np.s_[...], np.s_[..., :0:-1]:
        check(name, getattr(gh, name)(on_device[key], axis=axis), x[key], axis=axis)


@pytest.mark.parametrize(
    ("name", "dtype", "length"),
    [
        *(("sum", "float32", 4), ("var", "float32", 3), ("argmax", "uint8", 16)),
        *(pytest.param(*case, 6, marks=pytest.mark.wide) for case in USUAL),
    ],
)
def test_many_short_rows(name, dtype, length, monkeypatch):
    monkeypatch.setattr(planning, "_LEAST_SHORT_ROWS", 1000)
    flat = values_for(name)(1101 * length + 1, dtype)
    for key in np.s_[:-1], np.s_[1:]:
        x, on_device = (each[key].reshape(-1, length) for each in (flat, gh.asarray(flat)))
        out = Guarded(np.zeros_like(expected(name, x, axis=1)))
        check(name, getattr(gh, name)(on_device, axis=1, out=out.array), x, axis=1)
        out.check()
    check(name, getattr(gh, name)(on_device[:, ::-1], axis=1), x[:, ::-1], axis=1)


def test_axes_that_do_not_merge_and_broadcast_ones():
    x = sample((3,) * 10, "int8")
    key = (slice(None, None, 2),) * 10
    for axis in None, 4:
        assert_equal(gh.sum(gh.asarray(x)[key], axis=axis), x[key].sum(axis))
    row = sample(70, "int8")
    for axis in None, 0, 1:
        got = gh.sum(gh.broadcast_to(gh.asarray(row), (90, 70)), axis=axis)
        assert_equal(got, np.broadcast_to(row, (90, 70)).sum(axis))


@pytest.mark.parametrize(("shape", "axis"), [((2**18,), 0), ((2**16, 4), 0), ((4, 2**16), 1)])
def test_sums_are_within_an_ulp_on_every_axis_and_repeat(shape, axis):
    for x in np.full(shape, 0.1, "float32"), abs(sample(shape, "float32")):
        exact = np.apply_along_axis(math.fsum, axis, x)
        got = gh.sum(x, axis=axis).numpy()
        assert np.all(abs(got - exact) <= np.spacing(got))
        assert_same_bits(gh.sum(x, axis=axis), got)


def test_narrow_types_accumulate_in_wide_ones():
    assert_equal(gh.sum(np.ones(300, bool)), np.int64(300))
    assert_equal(gh.sum(np.ones(4096, "float16")), np.float16(4096))
    assert_equal(gh.mean(np.full(100, 60000, "float16")), np.float16(60000))


def test_dtype_casts_each_element_first(either_way):
    assert_equal(gh.sum(np.float32([1.9, 1.9, 127]), dtype="int8"), np.int8(-127))


def test_a_large_mean_or_a_first_outlier_does_not_cancel_the_variance():
    x = np.tile(np.float32([0, 0.25, 0.5, 0.75]), 2**15) + 10000
    np.testing.assert_allclose(gh.var(x).item(), 0.078125, rtol=2e-7)
    x[0] = -1e8
    np.testing.assert_allclose(gh.var(x).item(), x.var(dtype=float), rtol=1e-6)


@pytest.mark.parametrize("correction", [1, 0.5, 3, 4])
def test_correction(correction, either_way):
    x = np.float32([1, 2, 6])
    check("std", gh.std(x, correction=correction), x, ddof=correction)


@pytest.mark.parametrize("name", ["sum", "mean", "var", "min", "max", "argmin", "argmax"])
def test_nan_and_infinities(name):
    x = np.ones((6, 200), "float32")
    x[0, [150, 77]] = np.nan
    x[1, [0, 199]] = np.inf
    x[2, [3, 100]] = -np.inf, np.inf
    x[3], x[4], x[5, 0] = -np.inf, np.inf, np.nan
    assert_equal(getattr(gh, name)(x, axis=1), expected(name, x, axis=1))
    assert_equal(getattr(gh, name)(x.T.copy(), axis=0), expected(name, x, axis=1))


@pytest.mark.parametrize("name", ["sum", "max"])
@pytest.mark.parametrize("shape", [(131, 131), (3, 50_003)], ids=str)
def test_no_place_in_a_long_line_is_missed(name, shape):
    x = np.full(shape, -1, "float32")
    for value in 5, np.inf, np.nan:
        for start in 0, -shape[0]:
            marked = x.copy()
            np.fill_diagonal(marked[:, start:], value)
            assert_equal(getattr(gh, name)(marked, axis=1), expected(name, marked, axis=1))


def test_a_product_overflows_only_if_its_value_does():
    assert gh.prod(np.arange(500, dtype="float32")).item() == 0
    assert gh.prod(np.float32([2.0**100] * 40 + [2.0**-125] * 32)).item() == 1
    rows = np.float32([[1e30, -1e30], [1e-30, 1e-30], [2**-75, 2**-70], [0, np.inf], [2**127, 1]])
    assert_equal(gh.prod(rows, axis=1), np.float32([-np.inf, 0, 2**-145, np.nan, 2**127]))


def test_out_may_be_strided_or_overlap_the_input():
    x = sample((40, 40), "float32")
    for key in np.s_[0], np.s_[::-1, 3]:
        on_device = gh.asarray(x)
        gh.max(on_device, axis=1, out=on_device[key])
        want = x.copy()
        want[key] = x.max(1)
        assert_equal(on_device, want)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gh.sum(x, axis=2), IndexError, "sum: axis is 2"),
        (lambda x: gh.sum(x, axis=(0, -2)), ValueError, "repeats an axis"),
        (lambda x: gh.mean(x, axis=1.0), TypeError, "mean: axis"),
        (lambda x: gh.argmax(x, axis=(0,)), TypeError, "argmax: axis"),
        (lambda x: gh.sum(x, dtype="U1"), TypeError, "sum: dtype"),
        (lambda x: gh.var(x, correction="1"), TypeError, "var: correction"),
        (lambda x: gh.any(x, out=x), TypeError, "any: out must be bool"),
        (lambda x: gh.min(x, out=x), ValueError, "min: out must have shape"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(gh.empty((2, 3), "float32"))


@pytest.mark.large
def test_counts_and_positions_pass_32_bits():
    count = 2**32 + 5
    assert gh.count_nonzero(gh.broadcast_to(gh.asarray(True), (count,))).item() == count
    column = gh.asarray(np.arange(1025)[:, None] == 1024, "uint8")
    assert gh.argmax(gh.broadcast_to(column, (1025, 2**22))).item() == 2**32


def test_ddof_is_another_name_for_correction():
    x = gh.asarray([1, 2, 3], "float32")
    assert gh.var(x, ddof=1).item() == gh.std(x, ddof=1).item() == 1
    with pytest.raises(ValueError, match="var: give correction or ddof"):
        gh.var(x, correction=1, ddof=1)
