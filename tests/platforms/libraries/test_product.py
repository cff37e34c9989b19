import numpy as np
import pytest

from tests.support import sample

DTYPES = ["float32", "float64", "complex64", "complex128"]
ARRANGEMENTS = {
    "rows": lambda x: x,
    "columns": lambda x: x.mT.copy().mT,
    "padded rows": lambda x: np.pad(x, ((0, 0), (0, 1), (0, 3)))[:, :-1, :-3],
    "padded columns": lambda x: np.pad(x.mT, ((0, 0), (0, 0), (1, 0))).copy()[:, :, 1:].mT,
    "one for all": lambda x: np.broadcast_to(x[:1], x.shape),
}


def check(solve, a, b):
    (got,) = solve("product", [np.full((*a.shape[:2], b.shape[2]), np.nan, a.dtype)], [a, b])
    a, b = (x.astype(np.promote_types(x.dtype, np.longdouble)) for x in (a, b))
    assert np.all(abs(got - a @ b) <= 8 * np.finfo(got.dtype).eps * (abs(a) @ abs(b)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("batch", [1, 3])
def test_each_dtype_keeps_its_precision(solve, dtype, batch):
    check(solve, sample((batch, 33, 40), dtype), sample((batch, 40, 17), dtype, seed=1))


@pytest.mark.parametrize("first", ARRANGEMENTS)
@pytest.mark.parametrize("second", ARRANGEMENTS)
def test_each_arrangement(solve, first, second):
    a, b = sample((2, 5, 7), "complex64"), sample((2, 7, 6), "complex64", seed=1)
    check(solve, ARRANGEMENTS[first](a), ARRANGEMENTS[second](b))


def test_nan_is_not_lost_beside_a_zero(solve):
    a, b = np.zeros((1, 8, 8), "float32"), np.ones((1, 8, 8), "float32")
    b[0, 3, 5] = np.inf
    (got,) = solve("product", [np.empty_like(a)], [a, b])
    assert np.isnan(got).nonzero()[2].tolist() == [5] * 8
