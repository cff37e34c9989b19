"""While a stream is being captured, neither vendor lets a thread wait for the whole device."""

import threading
from contextlib import contextmanager, suppress

import pytest
from cupy_backends.cuda.api import runtime

import gpuhal as gh
from ci.simulator import control
from gpuhal import interop
from gpuhal.hal import CopyCommand
from gpuhal.platforms import cupy_sharing


@contextmanager
def another_librarys_capture():
    """Yield the function that ends it."""
    stream = runtime.streamCreateWithFlags(runtime.streamNonBlocking)
    runtime.streamBeginCapture(stream)

    def end():
        with suppress(runtime.CUDARuntimeError):
            runtime.streamEndCapture(stream)

    try:
        yield end
    finally:
        end()


def test_a_wait_for_the_device_fails_and_spoils_a_capture():
    stream = runtime.streamCreateWithFlags(runtime.streamNonBlocking)
    runtime.streamBeginCapture(stream)
    with pytest.raises(runtime.CUDARuntimeError, match="StreamCaptureUnsupported"):
        runtime.deviceSynchronize()
    with pytest.raises(runtime.CUDARuntimeError, match="StreamCaptureInvalidated"):
        runtime.streamEndCapture(stream)
    runtime.deviceSynchronize()


def test_others_may_wait_for_the_device_while_a_graph_is_made(driver):
    class Interrupted(list):
        def __iter__(self):
            for command in super().__iter__():
                runtime.deviceSynchronize()
                yield command

    x = gh.asarray([1, 2, 3], dtype="uint8")
    x.device.synchronize()
    address, stream = interop.to_native(x).data.ptr, driver.create_stream()
    copies = [CopyCommand(address, 1, address, 0, 1), CopyCommand(address, 2, address, 1, 1)]
    graph = driver.graph(Interrupted(copies))
    graph(stream)
    driver.synchronize(driver.record(stream, False))
    assert x.numpy().tolist() == [1, 1, 1]


def test_reusing_lent_memory_waits_for_another_threads_capture_to_end(device, monkeypatch):
    interop.to_native(gh.empty(1 << 20, "uint8"))
    before, refused = control.usage().device_bytes, threading.Event()
    wait = runtime.deviceSynchronize

    def watched_wait():
        try:
            wait()
        finally:
            refused.set()

    monkeypatch.setattr(runtime, "deviceSynchronize", watched_wait)
    with another_librarys_capture() as end:
        other = threading.Thread(target=lambda: refused.wait(60) and end())
        other.start()
        device.memory.trim()
        other.join()
    assert control.usage().device_bytes <= before - (1 << 20)


def test_a_capture_that_does_not_end_is_named_and_the_memory_is_kept(device, monkeypatch):
    monkeypatch.setattr(cupy_sharing, "_CAPTURE_SECONDS", 0.01)
    interop.to_native(gh.empty(1 << 20, "uint8"))
    with another_librarys_capture(), pytest.raises(gh.DeviceError, match="being captured"):
        device.memory.trim()
    assert device.memory.cached >= 1 << 20
    device.memory.trim()
    assert device.memory.cached == 0
