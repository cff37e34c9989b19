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
    MATRIX.clip(x[0], 3)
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


def test_what_we_lack_is_named_with_the_way_round():
    x = gh.zeros(2, "float32")
    with pytest.raises(TypeError, match=r"no np\.linalg\.qr with mode=.* x\.numpy\(\)"):
        np.linalg.qr(x, "raw")
    with pytest.raises(TypeError, match=r"no np\.take with mode=; .* x\.numpy\(\)"):
        np.take(x, [0], mode="clip")
    with pytest.raises(ValueError, match="round: decimals is 39"):
        x.round(39)


@pytest.mark.parametrize(
    "use",
    [
        np.median,
        np.frexp,
        np.subtract.reduce,
        lambda x: np.add.reduceat(x, [0]),
        lambda x: np.add(x, 1, where=x > 0),
        lambda x: np.sum(x, initial=3),
        lambda x: np.reshape(x, 4, order="F"),
        lambda x: np.add(x, 1, out=np.empty((2, 2), "float32")),
        lambda x: np.add.at(np.zeros(3), [0], x[0, 0]),
        lambda x: np.copyto(np.empty((2, 2)), x),
        lambda x: np.zeros((2, 2)).__iadd__(x),
        lambda x: x.astype("int32").__iadd__(0.5),
        lambda x: x + "1",
        lambda x: np.can_cast(x, "int8", "unsafe"),
        lambda x: np.zeros_like(x, None, "F"),
        lambda x: np.nan_to_num(x, False),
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
