"""Errors that a Python kernel finds on the device."""

import numpy as np
import pytest

import gpuhal as gh


@gh.kernel
def move(out, x, source, target):
    for i in gh.parallel(len(source)):
        value = x[1, source[i]]
        out[target[i]] = value


def _line(kernel, offset):
    return f"test_faults.py:{kernel.__wrapped__.__code__.co_firstlineno + offset}: "


def _moved(kernel, source, target):
    out, x = gh.full(3, -1, "int32"), gh.asarray([[0, 0, 0], [10, 20, 30]], "int32")
    kernel(out, x, gh.asarray(source, "int64"), gh.asarray(target, "int64"))
    return out


def test_negative_indices_count_from_the_end(either_way):
    assert _moved(move, [-1, 0], [-3, 2]).numpy().tolist() == [30, -1, 10]


def test_with_no_checks_negative_indices_still_count_from_the_end():
    unchecked = gh.kernel(checks=False)(move.__wrapped__)
    assert _moved(unchecked, [-1, 0], [-3, 2]).numpy().tolist() == [30, -1, 10]
    assert "checked" not in unchecked.source(*[gh.zeros((1,) * n, "int32") for n in (1, 2, 1, 1)])


@pytest.mark.parametrize("bad", [3, -4, 2**32, -(2**63)])
def test_a_bad_store_is_skipped_and_raised_once_at_the_next_wait(either_way, bad):
    out = _moved(move, [0, 1], [bad, 1])
    message = f"{_line(move, 4)}index {bad} is out of bounds for axis 0 of `out`, which has size 3"
    with pytest.raises(IndexError, match=message):
        out.numpy()
    assert out.numpy().tolist() == [-1, 20, -1]


def test_a_bad_read_gives_zero(either_way):
    out = _moved(move, [7], [0])
    with pytest.raises(
        IndexError, match=rf"{_line(move, 3)}index 7 .* axis 1 of `x`.*\n *value = x"
    ):
        out.numpy()
    assert out.numpy().tolist() == [0, -1, -1]


def test_a_check_that_one_call_can_do_without_returns_for_the_next():
    @gh.kernel
    def copy(out, x):
        for i in gh.parallel(len(out)):
            if i > 0:
                out[i] = x[i - 1]

    out = gh.zeros(4, "int32")
    assert "hal_checked_index" not in copy.source(out, gh.ones(3, "int32"))
    copy(out, gh.ones(2, "int32"))
    with pytest.raises(IndexError, match=r"index 2 .* size 2"):
        out.numpy()


@gh.kernel
def faulty(out, which, a, b, x):
    for i in gh.parallel(1):
        if which == 0:
            out[i] = a**b % 1009
        elif which == 1:
            out[i] = a // b
        elif which == 2:
            out[i] = a * b // b
        elif which == 3:
            out[i] = out[i] + (a + b)
        elif which == 4:
            out[i] = int(x)
        elif which == 5:
            assert a < b, "{a} is too large"
        elif which == 6:
            for k in range(a):  # noqa: B007
                pass
            out[i] = k
        else:
            out[i] = np.ones(2, np.int32)[a]


@pytest.mark.parametrize(
    ("arguments", "error", "offset", "message"),
    [
        ((0, 11, 19, 0), OverflowError, 4, "64 bits"),
        ((0, 2, -1, 0), ValueError, 4, "negative power"),
        ((1, 1, 0, 0), ZeroDivisionError, 6, "by zero"),
        ((1, -(2**63), -1, 0), OverflowError, 6, "64 bits"),
        ((2, 2**32, -(2**31) - 1, 0), OverflowError, 8, "64 bits"),
        ((3, 2**62, 2**62, 0), OverflowError, 10, "64 bits"),
        ((3, 2**31, 0, 0), OverflowError, 10, "2147483648 is out of range for int32"),
        ((4, 0, 0, np.nan), ValueError, 12, "NaN"),
        ((5, 2, 1, 0), AssertionError, 14, "{a} is too large"),
        ((6, 0, 0, 0), UnboundLocalError, 18, "no iterations"),
        ((7, 2, 0, 0), IndexError, 20, "a local array"),
    ],
)
def test_what_python_would_not_give_is_reported(arguments, error, offset, message):
    out = gh.zeros(1, "int32")
    faulty(out, *arguments[:3], np.float32(arguments[3]))
    with pytest.raises(error, match=f"{_line(faulty, offset)}.*{message}"):
        out.numpy()


@pytest.mark.parametrize(
    ("arguments", "want"), [((0, 11, 18), 11**18 % 1009), ((2, -(2**31), 2**32), -(2**31))]
)
def test_pythons_integers_are_exact_up_to_64_bits(arguments, want):
    out = gh.zeros(1, "int32")
    faulty(out, *arguments, np.float32(0))
    assert out.item() == want


@gh.kernel
def fill_then_check(out, count, least, mode):
    if mode == "fill":
        for i in gh.parallel(count):
            out[i] = 1
    assert len(out) >= least, "too short"


@pytest.mark.parametrize(("count", "mode"), [(3, "fill"), (0, "fill"), (0, "skip")])
def test_the_statements_after_the_last_loop_run(either_way, count, mode):
    out = gh.zeros(3, "int32")
    fill_then_check(out, count, 3, mode)
    assert out.numpy().sum() == count
    with pytest.raises(AssertionError, match="too short"):  # noqa: PT012
        fill_then_check(out, count, 4, mode)
        out.numpy()
