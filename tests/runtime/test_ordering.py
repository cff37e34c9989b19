import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuhal as gh
from gpuhal import ops
from gpuhal.runtime import queue
from gpuhal.runtime.device import context_of
from tests.slow_work import slow_fill


def on_a_new_stream(function, *arguments):
    with gh.Stream():
        return function(*arguments)


def test_a_read_waits_for_another_streams_write():
    x = gh.zeros(64, "int32")
    on_a_new_stream(slow_fill, x[:32], 7)
    assert on_a_new_stream(ops.snapshot, x).numpy().tolist() == [7] * 32 + [0] * 32


def test_a_write_waits_for_another_streams_write():
    x = gh.empty(64, "int32")
    on_a_new_stream(slow_fill, x, 7)
    on_a_new_stream(x.__setitem__, ..., 1)
    x.device.synchronize()
    assert set(x.numpy()) == {1}


def test_a_write_waits_for_every_streams_read():
    x, copies = gh.full(64, 7, "int32"), []
    for _ in range(2):
        with gh.Stream():
            slow_fill(gh.empty(1, "int32"), 0)
            copies.append(ops.snapshot(x))
    x[...] = 1
    assert [set(each.numpy()) for each in (x, *copies)] == [{1}, {7}, {7}]


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 4), max_size=12))
def test_random_programs_run_in_program_order(steps):
    streams = [gh.Stream() for _ in range(3)]
    want = [np.full(8, k, "int32") for k in range(3)]
    arrays = [gh.asarray(each) for each in want]
    for number, (stream, action, target, source) in enumerate(steps):
        with streams[stream]:
            if action == 0:
                arrays[target], want[target] = ops.snapshot(arrays[source]), want[source].copy()
            elif action == 1:
                arrays[target][...], want[target][...] = arrays[source], want[source]
            else:
                arrays[target][:3] = want[target][:3] = [number] * 3
    assert [each.numpy().tolist() for each in arrays] == [each.tolist() for each in want]


def test_waiting_for_an_event_orders_what_no_array_links():
    first, second, host = gh.Stream(), gh.Stream(), gh.pinned_empty(4, "int32")
    host[:] = 0
    with first:
        x = gh.empty(4, "int32")
        slow_fill(x, 7)
        event = x.download(host)
    second.wait(event)
    second.synchronize()
    assert event.done
    assert host.tolist() == [7] * 4


def test_events_measure_the_work_between_them():
    x = gh.empty(1, "int32")
    with gh.Stream() as stream:
        start = stream.record()
        slow_fill(x, 1)
        end = stream.record()
    assert 0 <= end.seconds_since(start) < 60
    assert (start.done, end.done) == (True, True)


def test_ops_and_small_host_operands_never_wait(device, monkeypatch):
    x = gh.zeros(8, "float32")

    def work():
        ops.scatter(x, [1, 2], [1.0, 1.0], op="add")
        return on_a_new_stream(ops.gather, x, [1])

    work().numpy()
    with monkeypatch.context() as patch:
        patch.setattr(context_of(device).driver, "synchronize", pytest.fail)
        result = work()
    assert result.numpy().tolist() == [2]


def test_a_host_far_ahead_is_held_back(device, monkeypatch):
    monkeypatch.setattr(queue, "_TICKS_BETWEEN_MARKS", 4)
    monkeypatch.setattr(queue, "_MOST_PENDING_TICKS", 16)
    x = gh.empty(1, "int32")
    with gh.Stream() as stream:
        slow_fill(x, 1)
        first = stream.record()
        for _ in range(40):
            x[...] = 2
    assert first.done


def test_dropped_streams_are_reused(device):
    x = gh.zeros(1, "int32")
    before = len(context_of(device)._queues)
    for value in range(100):
        on_a_new_stream(x.__setitem__, ..., value)
    assert x.item() == 99
    assert len(context_of(device)._queues) <= before + 33


def test_each_thread_has_its_own_current_stream(device):
    context, seen = context_of(device), []
    with gh.Stream() as stream:
        thread = threading.Thread(target=lambda: seen.append(context.queue()))
        thread.start()
        thread.join()
        assert context.queue() is stream._queue
    assert seen == [context.default_queue] == [context.queue()]


def test_each_task_has_its_own_current_stream(device):
    async def task():
        with gh.Stream(device) as stream:
            await asyncio.sleep(0)
            return context_of(device).queue() is stream._queue

    async def both():
        return await asyncio.gather(task(), task())

    assert asyncio.run(both()) == [True, True]


def test_streams_that_hand_arrays_back_and_forth_are_held_back_too(monkeypatch):
    monkeypatch.setattr(queue, "_TICKS_BETWEEN_MARKS", 4)
    monkeypatch.setattr(queue, "_MOST_PENDING_TICKS", 16)
    streams, x = [gh.Stream(), gh.Stream()], gh.zeros(1, "int32")
    for turn in range(120):
        with streams[turn % 2]:
            x[...] = turn
    assert max(len(stream._queue._pending) for stream in streams) <= 16 + 2 * 4
    assert x.item() == 119


@pytest.mark.large
@pytest.mark.parametrize("mode", ["allow", "force"])
@pytest.mark.threads
def test_threads_that_scatter_into_one_array_lose_nothing(mode):
    counts, indices = gh.zeros(100, "int32"), gh.asarray(np.arange(20_000) % 100)

    def count(_):
        with gh.emulation(mode):
            for _ in range(40):
                ops.scatter(counts, indices, 1, op="add")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(count, range(4)))
    assert set(counts.numpy()) == {4 * 40 * 200}
