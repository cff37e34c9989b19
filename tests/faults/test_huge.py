"""More elements than 32 bits count. One array of 4 GiB is alive at a time, beside broadcasts.

Values repeat with a prime period, so an index that wraps at 2^31 or 2^32 reads a wrong one.
"""

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from tests.support import assert_equal

pytestmark = [pytest.mark.stress, pytest.mark.large]

PERIOD = 65521
ROW = (np.arange(PERIOD) * 7 % 251).astype("uint8")


@pytest.fixture(params=[2**31, 2**32], ids=["2^31", "2^32"])
def pattern(request, device):
    """A broadcast of `ROW`, with just over that many elements."""
    yield gh.broadcast_to(gh.asarray(ROW), (request.param // PERIOD + 2, PERIOD))
    device.memory.trim()


def assert_matches(x, expected):
    """Compare a vector with a function of the index: all along it, and around each limit."""
    for start in (0, 2**31 - 5000, 2**32 - 5000, x.size - 10_000):
        places = np.arange(start, min(start + 10_000, x.size))
        assert_equal(x[start : start + 10_000], expected(places).astype(x.dtype))
    assert_equal(x[::100_003], expected(np.arange(0, x.size, 100_003)).astype(x.dtype))


def test_copy_then_reduce(pattern):
    x = ops.snapshot(pattern).reshape(-1)
    assert_matches(x, lambda i: ROW[i % PERIOD])
    assert x.sum().item() == len(pattern) * int(ROW.sum())
    x[-3] = 255
    assert gh.argmax(x).item() == x.size - 3


def test_select(pattern):
    odd = np.arange(len(pattern))[:, None] % 3 == 1
    x = ops.select(odd, pattern, 252).reshape(-1)
    assert_matches(x, lambda i: np.where(i // PERIOD % 3 == 1, ROW[i % PERIOD], 252))
    # Dense operands take another kernel. Here the condition and the result share their bytes.
    gh.equal(x, 252, out=x.view("bool"))
    ops.select(x.view("bool"), np.uint8(5), np.uint8(9), out=x)
    assert_matches(x, lambda i: np.where(i // PERIOD % 3 == 1, 9, 5))


def test_scatter(pattern):
    """Both the target and the updates are huge."""
    x, height = gh.zeros(pattern.shape, "uint8"), len(pattern)
    rows = np.arange(height)[::-1].copy()
    rows[-1] = height - 1  # so the last row is added to twice, and the first never
    ops.scatter(x, rows, pattern, op="add")
    times = np.bincount(rows, minlength=height)
    assert_matches(x.reshape(-1), lambda i: ROW[i % PERIOD] * times[i // PERIOD])


def test_scan(pattern):
    x = ops.snapshot(pattern).reshape(-1)
    gh.cumulative_sum(x, dtype="uint8", out=x)
    sums = np.cumsum(ROW, dtype="int64")
    assert_matches(x, lambda i: (i // PERIOD * sums[-1] + sums[i % PERIOD]) % 256)
