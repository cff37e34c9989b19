"""NumPy's own functions give NumPy's answers on our arrays, on the device, or raise TypeError."""

from fractions import Fraction

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.arrays import host
from tests.support import assert_equal, sample

MATRIX = np.round(sample((4, 6), "float32") * 4)  # whole numbers, so that every sum is exact
INDICES = np.array([2, 0, 2, 3])
NANS = np.float32([1, np.nan, 0, np.nan, 1])


def at(ufunc, x, i):
    ufunc.at(x, i, 2)
    return x


def holed(x):
    x[0], x[1, ::2], x[2, 0], x[3, 1] = np.nan, np.nan, np.inf, -np.inf
    return x


def in_place(x, i):
    x += x[::-1]
    x[1:] *= 2
    x[i, 1] -= 1
    x /= np.float64(4)
    return x


USES = """
    np.add(x, 1) | np.add(MATRIX, x) | MATRIX * x | np.float32(2) * x | 2 - x | -x | abs(x)
    np.absolute(x) | np.power(x, 2) | np.less(x, 0) | x == x[0] | np.invert(x > 0) | divmod(x, 3)
    np.add(x, 1, out=x) | np.add(x, x, dtype="float64") | np.multiply.outer(x[0], x[1])
    np.add.reduce(x) | np.maximum.reduce(x, axis=1, keepdims=True) | np.add.accumulate(x, 1)
    at(np.add, x, i) | at(np.maximum, x, (i, i)) | in_place(x, i) | 4.0 in x | x.T @ x
    np.sum(x) | np.sum(x, 1, keepdims=True) | np.mean(x, axis=0) | x.var(0, ddof=2) | x.max(1)
    np.amin(x) | np.argmax(x, 1) | np.any(x > 5) | np.count_nonzero(x > 0, 0) | np.cumsum(x)
    np.diff(x, 2, 0) | np.sort(x, None) | x.argsort(0, kind="stable") | np.nonzero(x > 0)
    np.searchsorted(np.sort(x[0]), x[1], "right") | np.take(x, i) | x.take(i, 1) | x.repeat(2, 0)
    np.take_along_axis(x, i[:, None], 1) | np.isin(x, x[0]) | np.unique(x, True, True, True)
    np.unique(np.asarray(NANS, like=x), True, True, True) | np.bincount(i, x[:, 0], 6)
    np.bincount(i) | np.where(x, x, 7) | np.where(x > 0) | np.clip(x, -1, 2) | i.clip(0.5, None)
    np.round(x / 8, 1) | np.dot(x, x.T) | x[0].dot(x[1]) | np.outer(x[0], x[1]) | np.trace(x, 1)
    np.tensordot(x, x, 2) | np.diag(x[0], -1) | np.diag(x) | np.triu(x, 1) | np.tile(x, 2)
    np.concatenate([x, MATRIX], 1) | np.stack([x, x], -1) | np.vstack([x, x[0]]) | np.flip(x, 0)
    np.hstack([x, x]) | np.reshape(x, (3, -1)) | np.transpose(x) | x.transpose(1, 0) | x.flatten()
    np.moveaxis(x, 0, 1) | np.roll(x, 1, 0) | np.expand_dims(x, 1) | np.broadcast_to(x[0], (2, 6))
    np.zeros_like(x, shape=(2,)) | np.full_like(x, 3) | np.ones(3, like=x) | np.copy(x)
    np.isclose(x, x + 1e-6) | np.allclose(x, 1) | np.array_equal(x, MATRIX) | np.atleast_2d(x[0])
    np.shape(x) | np.result_type(x, i) | np.shares_memory(x[::2], x[1::2]) | x.view("int32")
    x.view("complex64").imag | np.imag(x) | x.tolist() | MATRIX[0].tolist()[i[0]]
    np.nansum(holed(x), 1) | np.nanmean(holed(x), 0) | np.nanmin(holed(x), 1) | np.nanmean(i)
    np.nanmax(holed(x), axis=1, keepdims=True) | np.nanmax(i) | np.nan_to_num(holed(x), nan=2)
    np.ptp(x, 0) | np.append(x, x[0]) | np.column_stack([x[:, 0], x]) | np.atleast_2d(x[0], i)
    np.split(x, 2, 1) | np.split(x, [1, -1]) | np.array_split(x, 4, axis=-1) | np.argwhere(x > 0)
    np.flatnonzero(x > 0) | np.argwhere(x[0, 0] > 0) | np.eye(2, 3, 1, "float32", like=x)
    np.array(x, ndmin=3, like=x) | np.ravel(x, "C") | np.sum(a=x, where=True) | i == range(4)
    np.take(x, i, None, None, "raise") | np.isin(x, x[0], False, True) | np.unique(i, axis=None)
    np.var(x, 0, correction=2) | np.broadcast_to(shape=(2, 6), array=x[0]) | (x > 0).conj()
    round(x[0, 1] / 8) | np.shares_memory(x[:, ::2].ravel(), x) | np.shares_memory(x[1:].ravel(), x)
    np.var(x.view("complex64")[:, :2], 1, out=x[:, 5]) | np.size(x, -1)
    MATRIX.clip(x[0], 3) | x == None | x != None | None == i | np.not_equal(None, x) | x == "0"
    None in x | np.nanprod(holed(x), 1) | np.nancumsum(holed(x)[:3], 1) | np.nancumprod(i)
    np.nanargmax(holed(x)[1:], 1) | np.nanargmin(holed(x)) | np.nanargmin(i, keepdims=True)
    np.partition(x, 2)[:, 2] | np.partition(x, [0, -1], None)[[0, -1]] | np.argpartition(i, 0)[0]
    np.unravel_index(i * 7, (2, 3, 4)) | np.unravel_index(i[0], (2, 2), "F")
    np.ravel_multi_index((i, 1), (4, 3))
    np.ravel_multi_index((i, i), (3, 2), ("wrap", "clip"), "F")
    np.histogram(x) | np.histogram(i, 3, (1, 4), weights=x[:, 0])
    np.histogram(x, [-2, 0, 4], density=True)
    np.histogram(holed(x), 4, (-4, 4)) | np.histogram(x[:0], 2) | np.histogram(x, np.sort(x[0]))
    np.histogram2d(x[0], x[1], (2, 3)) | np.histogram2d(x[0], x[1], [-4, 0, 1, 4], weights=x[2])
    np.histogramdd(x.T, 2, density=True) | np.histogram2d(i, x[:, 0], 2, [[0, 3], [-8, 8]])
    np.pad(x, 1) | np.pad(x, ((1, 0), (2, 3)), constant_values=((7, 8), (9, 10)))
    np.pad(x[0, 0], 1)
    np.pad(x, (9, 2), "reflect") | np.pad(x, (3, 13), "symmetric") | np.pad(x, 7, "wrap")
    np.pad(x, 2, "edge") | np.pad(x[:1], 2, "reflect") | np.pad(x, 1, "maximum")
    np.pad(i, 1, "mean")
    np.pad(x[:0], 1) | np.pad(x, 1, "empty")[1:-1, 1:-1]
    np.arange(1, 6, 2, "float32", like=x) | np.arange(1, stop=4, dtype="float32", like=x)
"""


def same(ours, theirs):
    if isinstance(theirs, tuple | list):
        for pair in zip(ours, theirs, strict=True):
            same(*pair)
    elif isinstance(theirs, np.ndarray | np.generic):
        assert isinstance(ours, gh.Array)
        assert_equal(ours, theirs)
    else:
        assert ours == theirs


def listed(table):
    return [use.strip() for row in table.strip().splitlines() for use in row.split("|")]


@pytest.mark.parametrize("use", listed(USES))
@pytest.mark.filterwarnings("ignore:All-NaN slice")
def test_the_answer_is_numpys(use):
    ours = eval(use, globals(), {"x": gh.asarray(MATRIX), "i": gh.asarray(INDICES)})
    same(ours, eval(use, globals(), {"x": MATRIX.copy(), "i": INDICES}))


INTO = """
    np.sum(x, 0, out=o) | np.prod(x, 0, None, o) | np.mean(x, 0, out=o) | np.max(x, 0, o)
    np.cumsum(x[0], out=o) | np.add.reduce(x, out=o) | np.add.accumulate(x[0], out=o)
    np.clip(x[0], -1, 2, out=o) | np.clip(MATRIX[0], -1, 2, o) | np.round(x[0], 0, o)
    np.ptp(x, 0, o) | np.nansum(x, 0, out=o) | np.nanmean(x, 0, out=o) | np.nanmax(x, 0, o)
    np.matmul(x[:, 0], x, out=o) | np.concatenate([x[0, :2], x[1, 2:]], out=o)
"""


@pytest.mark.parametrize(
    "dtype", ["float32", "float64", pytest.param("float16", marks=pytest.mark.wide)]
)
@pytest.mark.parametrize("use", listed(INTO))
def test_out_takes_any_dtype_of_the_kind_and_only_its_own_shape(use, dtype):
    def run(x, o):
        assert eval(use, globals(), {"x": x, "o": o}) is o
        return o

    x = gh.asarray(MATRIX)
    same(run(x, gh.empty(6, dtype)), run(MATRIX, np.empty(6, dtype)))
    with pytest.raises(ValueError, match="out must have shape"):
        run(x, gh.empty(5, dtype))
    with pytest.raises(TypeError):
        run(x, gh.empty(6, "int32"))


@pytest.mark.parametrize("add_up", [np.sum, np.nansum, np.add.reduce])
def test_a_wider_out_widens_the_arithmetic(add_up):
    assert add_up(gh.asarray([2**24, 1], "float32"), out=gh.empty((), "float64")) == 2**24 + 1


SCALAR_USES = """
    np.searchsorted(x, s) | np.searchsorted(x, s, "right") | x.searchsorted([s]) | np.isin(x, s)
    np.isin(s, x) | np.tensordot(x, s, 0) | np.dot(x, s) | np.outer(x, s) | np.append(x, s)
    np.concatenate([x, s], axis=None) | np.hstack([x, s]) | np.diff(x, prepend=s) | s in x
    np.array_equal(x[0], s) | np.isclose(x, s, 0, 0) | np.where(x > 1, x, s) | np.clip(x, s, None)
    np.equal.outer(x, s) | np.full_like(x, s) | np.broadcast_arrays(x, s)
"""


@pytest.mark.filterwarnings("ignore:np.append converted:FutureWarning")  # of NumPy 2.6 itself
@pytest.mark.parametrize("use", listed(SCALAR_USES))
def test_a_python_number_is_weak_only_where_it_is_in_numpy(use):
    values = np.float32([0.1, 0.2, 0.7, 3.5, 2**24])
    for s in 0.1, 0.7, 3.5, 2**24 + 1:
        ours = eval(use, globals(), {"x": gh.asarray(values), "s": s})
        same(ours, eval(use, globals(), {"x": values, "s": s}))


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_number_beyond_the_dtype_keeps_its_place(side):
    values = np.float32([-np.inf, -3e38, 0, 3e38, np.inf, np.nan])
    for s in -1e300, -1e-300, 1e-30, 1e300, np.inf, np.nan:
        same(np.searchsorted(gh.asarray(values), s, side), np.searchsorted(values, s, side))


@pytest.mark.parametrize("side", ["left", "right"])
def test_an_integer_beyond_64_bits_keeps_its_place(side):
    x = gh.asarray([-(2**63), 0, 2**63 - 1], "int64")
    with gh.emulation("force"):  # it is the conversion that is tested
        for search in np.searchsorted, gh.searchsorted:
            found = [search(x, s, side=side).item() for s in (-(2**70), -(2**63) - 1, 2**64, 2**70)]
            assert found == [0, 0, 3, 3]
        assert not gh.isin(x, -(2**63) - 1).any()


def test_the_array_apis_searches_keep_numbers_weak():
    x = gh.asarray([0.1, 0.2, 0.7, 3.5], "float32")
    assert (gh.searchsorted(x, 0.7).item(), gh.isin(x, 0.1)[0].item()) == (2, True)


def test_complex_infinities_are_close_to_themselves():
    values = np.complex64([np.inf, 1, complex(1, -np.inf), np.nan])
    x = gh.asarray(values)
    assert np.allclose(x[:3], x[:3])
    with np.errstate(invalid="ignore"):
        for other in values, values[::-1], complex(np.inf, 0):
            same(np.isclose(x, other), np.isclose(values, other))
            same(np.isclose(other, x, equal_nan=True), np.isclose(other, values, equal_nan=True))


WHERE = """
    np.divide(x, x[0], out=o, where=x[0] != 0) | np.add(x[0], 1, out=o, where=MATRIX > 0)
    np.sqrt(x, o, where=x > 0) | np.negative(x, out=o, where=False)
    np.add(1, 2, out=o, where=x > 0)
    np.power(i[:, None], i[:, None] - 1, out=o, where=i[:, None] > 0)
    np.less(x, 1, o, where=x > 0)
    np.add(o[::-1], o, out=o, where=[True, False] * 3) | np.add(x, 0.1, o, where=x > 0, dtype="f8")
    np.multiply.outer(x[:, 0], x[0], out=o, where=x > 0) | np.power(i[0], -1, out=o, where=x > 99)
"""


@pytest.mark.parametrize("use", listed(WHERE))
def test_where_leaves_the_other_elements_of_out(use):
    def run(place):
        o = place(MATRIX + 100)
        assert eval(use, globals(), {"x": place(MATRIX), "i": place(INDICES), "o": o}) is o
        return o

    same(run(gh.asarray), run(np.asarray))


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        ("np.add(x, 1, out=x, where=x)", TypeError, "where must be of bools"),
        ("np.add(x[0], 1, out=x[0], where=x > 0)", ValueError, "add: where"),
        ("np.add(i, 0.5, out=i, where=i > 0)", TypeError, "same_kind"),
        ("np.power(i, -1, out=i, where=i > 0).numpy()", ValueError, "negative"),
        ("np.pad(x, -1)", ValueError, "must not be negative"),
        ("np.pad(x, 0.5)", TypeError, "must be integers"),
        ("np.pad(x[:0], 1, 'edge')", ValueError, "axis 0, which is empty"),
        ("np.partition(x, 6)", ValueError, "kth is 6"),
        ("np.unravel_index(i, (3,))", ValueError, "holds 3"),
        ("np.ravel_multi_index((i - 1, i), (4, 4))", ValueError, "holds -1"),
        ("np.nanargmax(holed(x), 1)", ValueError, "only NaNs"),
        ("np.histogram(holed(x))", ValueError, "not finite"),
        ("np.histogram2d(x[0], i)", ValueError, "vectors of one length"),
    ],
)
def test_bad_arguments_are_named(use, error, words):
    with pytest.raises(error, match=words):
        eval(use, globals(), {"x": gh.asarray(MATRIX), "i": gh.asarray(INDICES)})


@pytest.mark.parametrize("function", [np.nanvar, np.nanstd])
@pytest.mark.parametrize("keywords", [{}, {"axis": 0, "keepdims": True}, {"axis": 1, "ddof": 3}])
@pytest.mark.filterwarnings("ignore:Degrees of freedom")
def test_the_spread_skips_nans(function, keywords):
    values = MATRIX + 1000
    values[0], values[1, ::2] = np.nan, np.nan
    want = function(values.astype(float), **keywords).astype("float32")
    got = function(gh.asarray(values), **keywords).numpy()
    np.testing.assert_allclose(got, want, 1e-6, strict=True)


def test_no_hint_leads_to_a_function_that_we_lack():
    hinted, present = set(), {"random", "testing", "__version__", *gh._ASKED_BY_XARRAY}
    for name in set(dir(np)) - set(dir(gh)) - present:
        with pytest.raises(AttributeError) as caught:
            getattr(gh, name)
        if f"gpuhal.numpy.{name}" in str(caught.value):
            hinted.add(name)
            assert callable(getattr(gh.numpy, name))
    assert {"histogram", "ptp"} <= hinted
    assert gh.pad is gh.numpy.pad
    with pytest.raises(AttributeError, match=r"isnat does not run on the device.*x\.numpy\(\)"):
        _ = gh.isnat


def test_what_we_lack_is_named_with_the_way_round():
    x = gh.zeros(2, "float32")
    with pytest.raises(TypeError, match=r"no np\.sort with order=.* x\.numpy\(\)"):
        np.sort(x, order="field")
    with pytest.raises(ValueError, match="round: decimals is 39"):
        x.round(39)


@pytest.mark.parametrize(
    "use",
    [
        np.isnat,
        lambda x: np.histogram(x, "auto"),
        lambda x: np.add(x, 1, out=np.empty((2, 2), "float32")),
        lambda x: np.add.at(np.zeros(3), [0], x[0, 0]),
        lambda x: np.copyto(np.empty((2, 2)), x),
        lambda x: np.zeros((2, 2)).__iadd__(x),
        lambda x: x.astype("int32").__iadd__(0.5),
        lambda x: x + "1",
        lambda x: x.var(dtype=int),
        lambda x: x == Fraction(0),
        lambda x: x * np.ones((2, 2)).view(np.matrix),
        lambda x: np.ones((2, 2)).view(np.matrix) * x,
        round,
        hash,
    ],
)
def test_what_we_lack_is_a_type_error_and_downloads_nothing(use, monkeypatch):
    monkeypatch.setattr(host, "fetch", pytest.fail)
    with pytest.raises(TypeError):
        use(gh.zeros((2, 2), "float32"))


class Other:
    def __array__(self, *_, **__):
        return np.zeros(1)

    def __array_ufunc__(self, *_, **__):
        return "theirs"

    __radd__ = __array_function__ = __array_ufunc__


class WithUnits(np.ndarray):
    __array_function__ = __array_ufunc__ = Other.__array_ufunc__


@pytest.mark.parametrize("other", [Other(), np.zeros(1).view(WithUnits)], ids=["duck", "subclass"])
def test_other_array_types_get_their_turn_but_not_in_place(other):
    x = gh.empty(1)
    assert np.add(x, other) == x + other == np.concatenate([x, other]) == "theirs"
    with pytest.raises(TypeError, match="in place"):
        x += other


def test_another_librarys_array_of_one_index_keeps_its_axis():
    class Tensor:
        def __array__(self, *_, **__):
            return np.array([2])

        def __index__(self):
            return 2

    assert_equal(gh.asarray(MATRIX)[Tensor()], MATRIX[[2]])
