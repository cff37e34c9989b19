"""The conformance suite: what any driver must do, through `gpuhal.hal.Driver` alone."""

import struct
import threading

import numpy as np
import pytest

from gpuhal import hal
from gpuhal.runtime.device import context_of

# A thread adds `amount` to its element, `repeats` times over.
SOURCE = """
typedef struct { i64 count, repeats, amount, unused; } arguments;
HAL_KERNEL void bump(HAL_GLOBAL volatile i64 *x, const arguments given) {
    i64 i = 0;
    for (i32 axis = 2; axis >= 0; --axis)
        i = (i * hal_group_count(axis) + hal_group_id(axis)) * hal_local_size(axis)
            + hal_local_id(axis);
    for (i64 k = 0; k < given.repeats && i < given.count; ++k) x[i] += given.amount;
}
"""
COUNT = 96


@pytest.fixture
def driver(device):
    return context_of(device).driver


@pytest.fixture
def stream(driver):
    return driver.create_stream()


@pytest.fixture
def buffer(driver, stream):
    made = driver.allocate(8 * COUNT)
    zeros = np.zeros(8 * COUNT, np.uint8)
    finish(driver, stream, driver.upload(stream, made, 0, zeros))
    yield made
    finish(driver, stream)
    driver.free(made)


@pytest.fixture
def bump(driver):
    function = driver.load(
        driver.compiler.compile(driver.compiler.prelude + SOURCE).image, "bump", 1
    )
    assert function.max_group_size >= 8

    def launch(stream, buffer, amount, repeats=1, grid=(COUNT // 8, 1, 1), block=(8, 1, 1)):
        arguments = struct.pack("<4q", COUNT, repeats, amount, 0)
        driver.launch(stream, function.handle, grid, block, [buffer], arguments)

    return launch


def finish(driver, stream, *_kept):
    driver.synchronize(driver.record(stream, False))


def read(driver, stream, buffer):
    host = np.empty(8 * COUNT, np.uint8)
    finish(driver, stream, driver.download(stream, buffer, 0, host))
    return host


def test_capabilities_are_plausible(device):
    can = device.capabilities
    assert can.compute_units >= 1
    assert 0 < can.max_allocation_bytes <= can.memory_bytes
    assert can.subgroup_size in (1, 32, 64)
    assert can.max_group_size >= can.subgroup_size
    assert can.local_memory_bytes >= 16384
    assert can.max_argument_bytes >= 1024


def test_copies_honour_odd_offsets(driver, stream, buffer):
    other = driver.allocate(64)
    data, back = np.arange(1, 12, dtype=np.uint8), np.zeros(7, np.uint8)
    kept = [driver.upload(stream, other, 3, data)]
    driver.copy(stream, buffer, 5, other, 4, 9)
    driver.copy(stream, buffer, 101, buffer, 5, 2)
    finish(driver, stream, kept, driver.download(stream, buffer, 6, back))
    want = np.zeros(8 * COUNT, np.uint8)
    want[5:14], want[101:103] = data[1:10], data[1:3]
    assert back.tolist() == want[6:13].tolist()
    assert read(driver, stream, buffer).tolist() == want.tolist()
    driver.free(other)


def test_pinned_memory_goes_both_ways(driver, stream, buffer):
    pinned = driver.pin(4096)
    assert (pinned.dtype, pinned.shape) == (np.uint8, (4096,))
    pinned[:] = np.arange(4096) % 251
    kept = driver.upload(stream, buffer, 0, pinned[:100])
    finish(driver, stream, kept, driver.download(stream, buffer, 0, pinned[1000:1100]))
    assert pinned[1000:1100].tolist() == list(range(100))
    driver.unpin(pinned)


def test_launches_run_in_order_with_their_own_arguments(driver, stream, buffer, bump):
    for amount in range(1, 11):
        bump(stream, buffer, amount)
    assert read(driver, stream, buffer).view(np.int64).tolist() == [55] * COUNT


def test_launch_of_three_axes_reaches_each_thread_once(driver, stream, buffer, bump):
    bump(stream, buffer, 1, grid=(3, 2, 2), block=(2, 2, 2))
    assert read(driver, stream, buffer).view(np.int64).tolist() == [1] * COUNT


def test_wait_orders_streams_and_the_event_may_be_dropped(driver, stream, buffer, bump):
    other = driver.create_stream()
    bump(other, buffer, 1, repeats=500)
    driver.wait(stream, driver.record(other, False))
    assert read(driver, stream, buffer).view(np.int64).tolist() == [500] * COUNT


def test_an_event_ends_by_polling_alone_and_is_timed(driver, stream, buffer, bump):
    start = driver.record(stream, True)
    bump(stream, buffer, 1, repeats=500)
    end = driver.record(stream, True)
    pause = threading.Event()
    assert any(driver.is_done(end) or pause.wait(0.01) for _ in range(6000))
    assert driver.is_done(start)
    assert 0 <= driver.seconds_between(start, end) < 60


@pytest.mark.threads
def test_any_thread_may_call(driver, stream, buffer, bump):
    thread = threading.Thread(target=bump, args=(stream, buffer, 3))
    thread.start()
    thread.join()
    assert read(driver, stream, buffer).view(np.int64).tolist() == [3] * COUNT


def test_an_impossible_allocation_is_refused_and_harms_nothing(driver, stream, buffer, bump):
    with pytest.raises(hal.OutOfMemoryError):
        driver.allocate(1 << 50)
    bump(stream, buffer, 2)
    assert read(driver, stream, buffer).view(np.int64).tolist() == [2] * COUNT


def test_bad_source_gives_the_compilers_log(driver):
    with pytest.raises(hal.CompileError, match="no_such_name"):
        driver.compiler.compile(
            driver.compiler.prelude + "HAL_KERNEL void f() { no_such_name = 1; }"
        )


def test_a_missing_kernel_is_our_error(driver):
    image = driver.compiler.compile(driver.compiler.prelude + SOURCE).image
    with pytest.raises(hal.DeviceError):
        driver.load(image, "absent", 1)
