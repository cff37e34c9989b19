"""A broadcast that could never be stored is refused, or used, without being read through."""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from tests.support import assert_equal

# Reading so many elements would take days, so a test that passes has not read them.
HUGE = 2**50


def huge(value, dtype="int64"):
    return np.broadcast_to(np.asarray(value, dtype), HUGE)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x[huge(0)],
        lambda x: x[huge(0, ">i4")],
        lambda x: x[range(HUGE)],
        lambda x: x.reshape(2, 2)[huge(0), huge(1, "int8")],
        lambda x: x.__setitem__(huge(0), 1),
        lambda x: np.add.at(x, huge(0), 1),
        lambda x: gh.take(x, huge(0)),
        lambda x: ops.gather(x, huge(0)),
        lambda x: ops.scatter(x, huge(0), 1),
        lambda x: gh.searchsorted(x, huge(0)),
        lambda x: gh.repeat(gh.broadcast_to(x[0], HUGE), huge(1)),
        lambda x: gh.asarray(huge(0), "float32"),
        lambda x: x[0] + huge(0, "int8"),
        lambda x: x.reshape(huge(1)),
        lambda x: x.sum(axis=huge(0)),
        lambda x: gh.permute_dims(x, huge(0)),
        lambda x: gh.stack(huge(0)),
    ],
)
def test_it_is_refused_at_once(call):
    x = gh.zeros(4, "int32")
    with pytest.raises((MemoryError, ValueError, TypeError), match=r"[PT]iB|limit|integer"):
        call(x)
    assert_equal(x, np.zeros(4, "int32"))


def test_a_small_broadcast_still_has_every_element():
    host = np.arange(12, dtype="int32").reshape(3, 4)
    x, rows = gh.asarray(host), np.broadcast_to(np.array([2, -3], ">i2"), (5, 2))
    mask = np.broadcast_to([True, False, True, True], (3, 4))
    assert_equal(gh.asarray(rows, "float32"), rows.astype("float32"))
    assert_equal(x[rows, rows[::-1, ::-1]], host[rows, rows[::-1, ::-1]])
    assert_equal(x[None][0 * rows[0, :1], mask], host[None][0 * rows[0, :1], mask])
    with pytest.raises(IndexError, match="index 3 is out of range"):
        x[np.broadcast_to([0, 3], (5, 2))]
