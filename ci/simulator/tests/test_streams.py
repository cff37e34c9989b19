"""Work is deferred and reordered, so that a fault in gpuhal's ordering gives a wrong answer."""

import ctypes

import numpy as np
import pytest
from cupy_backends.cuda.api import runtime

import gpuhal as gh
from gpuhal import ops
from gpuhal.runtime.queue import Queue

COUNT = 1234


def settled(value):
    array = gh.full(COUNT, value, "int32")
    array.device.synchronize()
    return array


def read_after_write():
    x = settled(0)
    with gh.Stream():
        x[...] = 1
    return ops.snapshot(x).numpy()


def write_after_read():
    x = settled(1)
    with gh.Stream():
        copy = ops.snapshot(x)
        with gh.Stream():
            x[...] = 0
        return copy.numpy()


def write_after_write():
    x = settled(0)
    x[...] = 2
    with gh.Stream():
        x[...] = 1
    x.device.synchronize()
    return x.numpy()


def reuse_while_read():
    gh.device().memory.trim()
    x, reader, writer = settled(1), gh.Stream(), gh.Stream()
    with reader:
        copy = ops.snapshot(x)
    del x
    with writer:
        gh.full(COUNT, 0, "int32")
    writer.synchronize()
    return copy.numpy()


@pytest.mark.parametrize("program", [read_after_write, write_after_read, write_after_write])
def test_a_missing_wait_gives_a_wrong_answer(program, monkeypatch):
    assert (program() == 1).all()
    monkeypatch.setattr(Queue, "_order_after", lambda *_: None)
    assert (program() != 1).all()


def test_early_reuse_of_memory_gives_a_wrong_answer(monkeypatch):
    assert (reuse_while_read() == 1).all()
    has_reached = Queue.has_reached
    monkeypatch.setattr(Queue, "has_reached", lambda *_: True)
    monkeypatch.setattr(Queue, "is_idle", lambda queue: has_reached(queue, queue._tick))
    assert (reuse_while_read() != 1).all()


@pytest.fixture
def stream(driver):
    return driver.create_stream()


@pytest.fixture
def buffer(driver):
    made = driver.allocate(16)
    yield made
    driver.free(made)


@pytest.fixture
def pinned(driver):
    made = driver.pin(16)
    yield made
    driver.unpin(made)


def read(driver, stream, buffer):
    host = np.zeros(16, np.uint8)
    driver.download(stream, buffer, 0, host)  # to pageable memory, so it waits
    return set(host.tolist())


def peek(buffer):
    return set(ctypes.string_at(buffer, 16))


def test_fresh_memory_is_poisoned(driver, stream, buffer, pinned):
    assert read(driver, stream, buffer) == set(pinned.tolist()) == {0x7F}


def test_a_pageable_source_is_read_at_once_and_a_pinned_one_late(driver, stream, buffer, pinned):
    for host, seen in (np.empty(16, np.uint8), 1), (pinned, 2):
        host[:] = 1
        driver.upload(stream, buffer, 0, host)
        host[:] = 2
        assert read(driver, stream, buffer) == {seen}


def test_a_pinned_target_is_written_only_by_a_wait(driver, stream, buffer, pinned):
    pinned[:] = 0
    driver.download(stream, buffer, 0, pinned)
    event = driver.record(stream, False)
    assert not driver.is_done(event)
    assert not pinned.any()
    driver.synchronize(event)
    assert pinned.all()


def test_freeing_waits_for_the_device(driver, stream, buffer):
    driver.upload(stream, buffer, 0, np.ones(16, np.uint8))
    assert peek(buffer) == {0x7F}
    driver.free(driver.allocate(16))
    assert peek(buffer) == {1}


def test_the_null_stream_waits_for_blocking_streams_and_not_for_gpuhals(driver, stream, buffer):
    ones = np.ones(16, np.uint8)
    driver.upload(stream, buffer, 0, ones)
    runtime.streamSynchronize(0)
    assert peek(buffer) == {0x7F}
    blocking = runtime.streamCreateWithFlags(runtime.streamDefault)
    runtime.memcpyAsync(buffer, ones.ctypes.data, 16, runtime.memcpyHostToDevice, blocking)
    runtime.streamSynchronize(0)
    assert peek(buffer) == {1}


def test_a_copy_past_an_allocation_is_refused(driver, stream, buffer):
    with pytest.raises(gh.DeviceError, match="out of its allocation's bounds"):
        driver.upload(stream, buffer, 1, np.ones(16, np.uint8))


def test_only_timed_events_have_times(driver, stream):
    start, end = driver.record(stream, False), driver.record(stream, True)
    driver.synchronize(end)
    with pytest.raises(gh.DeviceError, match="must be timed"):
        driver.seconds_between(start, end)
