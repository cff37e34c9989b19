"""Where a 0-d array stands for one of NumPy's scalars, a different answer is never silent."""

import warnings

import numpy as np
import pytest

import gpuhal as gh
from gpuhal.runtime.block import WATCHED

DIFFERENT = [
    "x[0], x[1] = x[1], x[0]; r = x",
    "m[0, 1], m[1, 0] = m[1, 0], m[0, 1]; r = m",
    "t = m[1][np.int64(0)]; x[2] = 9; r = t + t; r = r + t",
    "t, *_ = x; x[:] = 9; r = t",
    "t = x[0]; x += 1; r = t.copy()",
    "t = x[0]; x[0] += 1; r = float(t)",
    "t = x[0]; x[1] = 9; x[::2] = 9; r = t",
    "t = x[0]; x[[1, 0]] = 9; r = t",
    "t = x[0]; x[[1]] = 9; float(t); x[[0]] = 9; r = t",
    "t = x[3]; x[x > 3] = 0; r = t",
    "t = x[0]; np.add(x, x, out=x); r = np.add(x, t)",
    "big = np.concatenate([x] * 20); items = list(big); big[70] = 9; r = items[69] + items[70]",
    "s = x[0]; s += 1; r = x",
    "a = b = x.sum(); a += 1; r = a + b",
    "a = x[0] + 1; a += 1; before = a; a += 1; r = a - before",
    "kept = [x @ x]; a = kept[0]; a += 1; r = kept[0]",
    "row = m[x.argmin()]; row += 1; r = m",
    "row = m[x.argmin()][1:]; row += 1; r = m",
    "row = m[x.argmin()]; np.add(row, 1, out=row); r = m",
    "m[x.argmin()][::-1][0] = 9; r = m",
]
SAME = [
    "x[0] += 1; x[0] += x[1]; m[1, 1] += m[1, 1]; r = x",
    "t = x[0]; x[0] = t + 1; r = x",
    "t = x[0].copy(); x[0] = x[1]; x[1] = t; r = x",
    "t = x[0, ...]; x[0] = 9; t += 1; r = t + x",
    "t = x[1]; x[0] = 9; x[::2] = 8; x[2:] += 1; x[3] += 1; r = t",
    "t = x[1]; x[[0, 2]] = 9; x[x > 8] = 0; np.add(x[2:], 1, out=x[2:]); r = t",
    "t = x[0]; y = t + 1; x[0] = 9; r = y, t.ndim",
    "x -= x[1]; x -= x[1]; np.add(x, x[2], out=x); r = x",
    "for k, t in enumerate(x): x[k] = t + t\nr = x",
    "s = (x + 1)[0]; s += 1; r = s",
    "a = x.sum(); a += 1; a += a; r = a",
    "a = b = x[:1].reshape(()).copy(); a += 1; r = b",
    "m[x.argmin()] += 1; r = m",
    "a = b = x.sum(); a += x; r = a + b",
    "s = x[0]; s += x; r = s + x",
    "k = x.astype('int16'); s = k[2]; s *= x[0] / 2; k[2] *= x[0] / 2; r = s + k",
]


def run(code, make):
    x = make(np.float32([1, 2, 3, 4]))
    exec(code, scope := {"np": np, "x": x, "m": x.reshape(2, 2)})
    return np.asarray(scope["r"]).tolist()


@pytest.fixture(params=["auto", "off"], autouse=True)
def _fusion(request):
    with gh.fusion(request.param):
        yield


@pytest.mark.parametrize("code", DIFFERENT)
def test_a_different_answer_warns_once(code):
    with pytest.warns(UserWarning, match=r"\.copy\(\)") as caught:
        got = run(code, gh.asarray)
    assert got != run(code, np.asarray)
    assert [each.filename in ("<string>", __file__) for each in caught] == [True]


@pytest.mark.parametrize("code", SAME)
def test_the_same_answer_is_silent(code):
    with warnings.catch_warnings(action="error"):
        assert run(code, gh.asarray) == run(code, np.asarray)


def test_a_list_times_an_integer_warns_that_it_is_not_repeated():
    counts = gh.asarray([2, 3], "int32")
    for n in counts[1], counts[1] + 0:
        with pytest.warns(UserWarning, match=r"int\(n\)"):
            assert ([1] * n).tolist() == [3]
    assert ([1] * counts[1, ...]).tolist() == [3]


def test_an_element_may_be_written_under_its_own_name():
    x = gh.asarray([1, 2], "float32")
    for _ in range(3):  # the later calls run from schedules
        t = x[0]
        t[...] = 5
        assert t.item() == 5
        assert gh.sum(x, out=x[0]).item() == 7
        assert gh.add(x[1] + 1, 1, out=x[0]).item() == 4


def test_a_plans_writes_are_seen():
    def bump(x):
        x[:1] += 1

    replay = gh.plan(bump, x := gh.asarray([1, 2], "float32"))
    first, second = x
    replay(x)
    assert second.item() == 2
    with pytest.warns(UserWarning, match="overwritten"):
        assert first.item() == 2


def test_nothing_is_watched_once_the_elements_have_gone():
    x = gh.asarray([1, 2], "float32")
    elements = list(x)
    assert x._view.block in WATCHED
    del elements
    assert x._view.block not in WATCHED
