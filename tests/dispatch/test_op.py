"""A repeated call skips its checks, so whatever they depend on must tell two calls apart."""

import gc
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import ops
from gpuhal.dispatch import operands
from gpuhal.dispatch.op import Op, function_of
from gpuhal.runtime.activity import ACTIVITY
from gpuhal.runtime.device import context_of
from tests.support import assert_same_bits, sample


def test_a_repeat_skips_the_checks_and_uses_its_own_arrays(monkeypatch):
    first, second = sample((2, 40), "float32")
    before = ops.select(gh.asarray(first > 0), gh.asarray(first), 0.5)
    monkeypatch.setattr(operands, "context_for", pytest.fail)
    after = ops.select(gh.asarray(second > 0), gh.asarray(second), 0.5)
    assert_same_bits(before, np.where(first > 0, first, 0.5))
    assert_same_bits(after, np.where(second > 0, second, 0.5))


def test_scalars_that_compare_equal_are_not_confused():
    mask, x = gh.asarray([False]), gh.asarray([True])
    for value in True, 1, 1.0, 0.0, -0.0:
        assert_same_bits(ops.select(mask, x, value), np.array([value]))


def test_alignment_overlap_and_writability_are_not_confused():
    host = sample(80, "float32")
    x, y = gh.asarray(host), gh.asarray(host)
    for target, source in (y[:40], x[:40]), (y[1:41], x[2:42]), (x[4:44], x[:40]):
        want = source.numpy()
        assert ops.snapshot(source, out=target) is target
        assert_same_bits(target, want)
    with pytest.raises(ValueError, match="read-only"):
        ops.snapshot(x[:40], out=gh.broadcast_to(y[:40], 40))


def test_forced_emulation_is_not_bypassed(device, monkeypatch):
    x = gh.asarray([-1, 1], "float32")
    ops.relu(x)
    monkeypatch.setattr(context_of(device).driver, "launch", pytest.fail)
    with gh.emulation("force"):
        assert [ops.relu(x).numpy().tolist() for _ in range(2)] == [[0, 1]] * 2


_ADD = gh.Kernel("""
HAL_KERNEL void add_into(HAL_GLOBAL i32 *y, HAL_GLOBAL const i32 *x, i64 n) {
    HAL_FOR(i, n) y[i] += x[i];
}""")


def counted(function, scalars=()):
    """Return the function as an op, and a list that grows whenever its body runs."""
    runs = []

    def body(*given, **named):
        runs.append(1)
        return function(*given, **named)

    return function_of(Op("counted", body, scalars), body), runs


def ints(*values):
    return gh.asarray(np.int32(values))


class Pair(NamedTuple):
    total: gh.Array
    given: gh.Array


@pytest.mark.parametrize("watch", [nullcontext, gh.profile])
def test_several_launches_repeat_with_scratch_windows_and_results_of_their_own(watch):
    def step(x, *, sizes):
        total = (x + x)[1 : sizes[0]] + x[sizes[1] :]
        x += x
        return Pair(total, x)

    call, runs = counted(step)
    results = []
    for skip in 0, 0, 4, 8:
        host = sample(skip + 4, "int32", len(results))
        x = gh.asarray(host)[skip:]
        with watch():
            results.append((call(x, sizes=(3, 2)), x, host[skip:]))
    assert len(runs) == 1
    for pair, x, host in results:
        assert pair.given is x
        assert_same_bits(pair.total, 2 * host[1:3] + host[2:])
        assert_same_bits(x, 2 * host)


def test_a_repeat_needs_no_more_memory_than_the_first_call(device, monkeypatch):
    def step(x):
        for _ in range(4):
            x += x + x

    call, _ = counted(step)
    x = gh.ones(1024, "int32")
    gc.collect()
    monkeypatch.setattr(device.memory, "limit", device.memory.used + 2 * x.nbytes)
    call(x)
    call(x)
    monkeypatch.undo()
    assert (x.numpy() == 3**8).all()


def test_memory_that_outlives_a_call_is_not_taken_for_scratch():
    total = ints(0, 0)
    call, _ = counted(lambda x: _ADD(total, x, 2, size=2))
    for _ in range(3):
        call(ints(1, 2))
    assert total.numpy().tolist() == [3, 6]


def test_an_upload_or_a_download_is_not_left_out():
    seen = []
    uploads, _ = counted(lambda x: x + ints(10, 20))
    downloads, _ = counted(lambda x: seen.append((x + x).numpy().tolist()))
    for n in range(3):
        gh.full(2, -1, "int32")  # spoils the block that scratch would get
        assert uploads(ints(n, n)).numpy().tolist() == [10 + n, 20 + n]
        downloads(ints(n, n))
    assert seen == [[0, 0], [2, 2], [4, 4]]


def test_a_result_that_is_a_window_stays_one():
    of_argument, _ = counted(lambda x: x.__iadd__(x)[:])
    of_new, _ = counted(lambda x: (x + x)[::-1])
    for _ in range(3):
        x = ints(1, 2)
        assert of_new(x).numpy().tolist() == [4, 2]
        of_argument(x)[0] = 7
        assert x.numpy().tolist() == [7, 4]


def test_a_repeat_is_ordered_after_another_streams_work():
    call, runs = counted(lambda x: x + x + x)
    first, second = gh.Stream(), gh.Stream()
    x = ints(1, 2)
    for stream in [first, second] * 3:
        with stream:
            x[...] = call(x)
    assert (x.numpy().tolist(), len(runs)) == ([3**6, 2 * 3**6], 1)


def test_calls_that_never_repeat_do_not_keep_out_one_that_does(monkeypatch):
    monkeypatch.setattr("gpuhal.dispatch.op._MOST_SCHEDULES", 4)
    call, runs = counted(lambda x, n: x + n)
    x = ints(1)
    for n in range(20):
        assert (call(x, n).item(), call(x, -1).item()) == (n + 1, 0)
    assert len(runs) <= 20 + 3


def test_a_call_that_raises_teaches_nothing():
    def step(x):
        x += x
        raise KeyError

    call, runs = counted(step)
    for _ in range(2):
        with pytest.raises(KeyError):
            call(ints(1))
    assert (len(runs), ACTIVITY.get().recorder) == (2, None)


def test_repeated_casts_fills_and_assignments_follow_their_own_arguments():
    host = sample(12, "float32")
    x = gh.asarray(host)
    for turn in range(3):
        for dtype in "int32", "float32", "uint32":
            assert_same_bits(abs(x).astype(dtype), abs(host).astype(dtype))
            assert_same_bits(gh.zeros(4, dtype), np.zeros(4, dtype))
            assert_same_bits(gh.ones(4, dtype), np.ones(4, dtype))
        for value in 0.0, -0.0, 7:
            host[4 * turn :][:4] = x[4 * turn :][:4] = value
            assert_same_bits(x, host)


def test_scalars_are_arguments_of_one_schedule():
    call, runs = counted(lambda x, a, b: ops.clip(x * a, b, 100), scalars=(1, 2))
    x = gh.asarray(np.int8([1, 5, 9]))
    for n in range(10):
        assert_same_bits(call(x, n, np.int8(n + 2)), np.clip(np.int8([1, 5, 9]) * n, n + 2, 100))
    assert len(runs) == 1
    with pytest.raises(OverflowError, match="multiply: x2: 300 is out of range for int8"):
        call(x, 300, np.int8(0))


def test_a_number_that_decides_the_result_is_not_taken_for_an_earlier_one():
    host = np.int8([-3, 0, 4])
    x, mask = gh.asarray(host), gh.zeros(3, bool)
    for number in 1, 300, 2, -300, 1:
        assert_same_bits(x < number, host < number)
    for exponent in 3, 2, 0, 2:
        assert_same_bits(x**exponent, host**exponent)
    with pytest.raises(ValueError, match="negative"):
        x**-1
    for number in 1, 0, 256, 0:
        mask[:] = number
        assert mask.tolist() == [bool(number)] * 3
    x[:] = 1
    with pytest.raises(ValueError, match="300"):
        x[:] = 300


def test_a_kernels_scalars_are_arguments_of_its_schedule(monkeypatch):
    put = gh.Kernel("HAL_KERNEL void put(HAL_GLOBAL f32 *y, i32 at, f32 value) { y[at] = value; }")
    y = gh.zeros(4, "float32")
    put(y, 0, 0.5, size=1)
    monkeypatch.setattr("gpuhal.dispatch.binding.bind", pytest.fail)
    for at in 1, 2, 3:
        put(y, at, at + 0.5, size=1)
    assert y.tolist() == [0.5, 1.5, 2.5, 3.5]


def test_slices_of_one_array_share_a_schedule_unless_they_overlap_otherwise():
    call, runs = counted(lambda y, x: y.__iadd__(x))
    host = sample(64, "int32")
    whole = gh.asarray(host)
    for target, source in (0, 8), (16, 48), (40, 4), (8, 4), (24, 20), (20, 24), (12, 12):
        call(whole[target : target + 8], whole[source : source + 8])
        host[target : target + 8] += host[source : source + 8].copy()
        assert_same_bits(whole, host)
    assert len(runs) == 4  # disjoint, four before, four after, and the same


def test_work_that_interrupts_a_first_call_is_done_once():
    """A signal handler or a finaliser may call ops at any point of a body."""
    x, counter, seen = ints(1, 2), ints(0), []
    handlers = [lambda: (counter.__iadd__(1), x.__iadd__(x), seen.append(counter.item()))]

    def step(y):
        doubled = y + y
        while handlers:
            handlers.pop()()
        return doubled + y

    call, _ = counted(step)
    assert [call(x).tolist() for _ in range(3)] == [[4, 8], [6, 12], [6, 12]]
    assert (counter.item(), seen) == (1, [1])


def test_a_number_is_checked_even_where_no_kernel_gets_it():
    empty = gh.empty(0, "int8")
    assert (empty + 1).shape == (0,)
    with pytest.raises(OverflowError, match="1000 is out of range for int8"):
        empty + 1000


def test_a_number_for_a_pointer_is_seen_as_the_number():
    y = ints(5)
    _ADD(y, 2, 1, size=1)
    _ADD(y, 3, 1, size=1)
    assert y.item() == 10
    with pytest.raises(TypeError, match=r"must be a gh\.Array, got int"):
        _ADD(1, y, 1, size=1)
