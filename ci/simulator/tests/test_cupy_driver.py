"""gpuhal's CuPy driver against what a real runtime refuses: limits, devices and lifetimes."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cupy_backends.cuda.api import runtime
from cupy_backends.cuda.libs import nvrtc

import gpuhal as gh
from ci.simulator import control
from gpuhal import ops
from gpuhal.platforms import cupy_driver
from gpuhal.runtime import platforms
from gpuhal.runtime.device import context_of

VENDOR = control.vendor()
ONE = (1, 1, 1)
MARK = "HAL_KERNEL void mark(HAL_GLOBAL u8 *x, const u8 value) { x[0] = value; }"


class Marker:
    """Sets one byte through the driver alone, past all of gpuhal's own checks."""

    def __init__(self, driver):
        self.driver, self.stream, self.buffer = driver, driver.create_stream(), driver.allocate(1)
        self.image = driver.compiler.compile(driver.compiler.prelude + MARK).image
        self.function = driver.load(self.image, "mark", 1).handle

    def launch(self, grid=ONE, block=ONE, buffer=None):
        self.driver.launch(self.stream, self.function, grid, block, [buffer or self.buffer], b"\1")

    def has_run(self):
        host = np.zeros(1, np.uint8)
        self.driver.download(self.stream, self.buffer, 0, host)
        self.driver.synchronize(self.driver.record(self.stream, False))
        return host[0] == 1


@pytest.fixture
def marker(driver):
    made = Marker(driver)
    yield made
    driver.free(made.buffer)


PAST_LIMITS = [
    (ONE, (1025, 1, 1)),
    (ONE, (32, 33, 1)),
    ((1, 65537, 1), ONE),
    ((1, 1, 65537), ONE),
    ((2**31, 1, 1), ONE),
    ((2**32 + 1, 1, 1), ONE),
    (ONE, (1, 1, 65)) if VENDOR == "cuda" else ((2**22, 1, 1), (1024, 1, 1)),
]


@pytest.mark.parametrize(("grid", "block"), PAST_LIMITS)
def test_a_launch_past_the_limits_is_refused(marker, grid, block):
    with pytest.raises(gh.DeviceError, match="past the limits"):
        marker.launch(grid, block)
    assert not marker.has_run()
    marker.launch(ONE, (1024, 1, 1))
    assert marker.has_run()


def test_an_empty_grid_runs_nothing(marker):
    marker.launch((1, 0, 1))
    assert not marker.has_run()


def test_too_many_bytes_of_arguments_are_refused(driver):
    source = "struct big { u8 bytes[4097]; }; HAL_KERNEL void f(big given) {}"
    function = driver.load(driver.compiler.compile(driver.compiler.prelude + source).image, "f", 0)
    with pytest.raises(gh.DeviceError, match="past the limits"):
        driver.launch(driver.create_stream(), function.handle, ONE, ONE, [], bytes(4097))


def test_a_damaged_image_is_refused(driver):
    with pytest.raises(gh.DeviceError, match="not ELF"):
        driver.load(b"no binary", "f", 0)


def test_a_kernel_may_be_dropped_while_its_launch_is_pending(driver, marker):
    marker.launch()
    marker.function = driver.load(marker.image, "mark", 1).handle
    driver.load(marker.image, "mark", 1)
    assert marker.has_run()


def test_unloading_under_a_pending_launch_would_be_caught(marker, monkeypatch):
    marker.launch()
    with monkeypatch.context() as patch:
        patch.delattr(cupy_driver._Kernel, "__del__")
        del marker.function
    with pytest.raises(gh.DeviceError, match="unloaded before its launch had ended"):
        marker.has_run()


def test_dropped_kernels_are_unloaded_in_the_end(driver, marker):
    gc.collect()
    before = control.usage().modules
    for _ in range(50):
        marker.launch()
        marker.function = driver.load(marker.image, "mark", 1).handle
    assert control.usage().modules < before + 10


def test_work_on_another_device_leaves_the_threads_own_current(second_device):
    def work(current, target):
        runtime.setDevice(current)
        x = gh.arange(5, device=target)
        return ops.gather(x, [4, 0]).numpy().tolist(), runtime.getDevice()

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(work, 0, second_device).result() == ([4, 0], 0)
        assert thread.submit(work, 1, gh.device()).result() == ([4, 0], 1)
        assert runtime.getDevice() == 0


def test_arrays_move_between_devices(device, second_device):
    there = gh.arange(1000).to_device(second_device)
    there[::2] = 0
    back = there.to_device(device)
    assert (there.device, back.device) == (second_device, device)
    assert back.numpy().tolist() == [n * (n % 2) for n in range(1000)]


def test_a_launch_with_the_wrong_device_current_would_be_caught(second_device, monkeypatch):
    marker = Marker(context_of(second_device).driver)
    monkeypatch.setattr(marker.driver, "_set", lambda _: None)
    with pytest.raises(gh.DeviceError, match="current device"):
        marker.launch()
    marker.driver.free(marker.buffer)


def test_another_devices_memory_is_out_of_reach(marker, second_device):
    other = context_of(second_device).driver
    foreign = other.allocate(1)
    marker.launch(buffer=foreign)
    with pytest.raises(gh.DeviceError, match="writes the memory of device 1"):
        marker.has_run()
    other.free(foreign)


def test_polling_raises_a_fault_too(driver, marker):
    marker.launch(buffer=marker.buffer + 1)
    event = driver.record(marker.stream, False)
    with pytest.raises(gh.DeviceError, match="IllegalAddress"):
        any(driver.is_done(event) for _ in range(10))
    with pytest.raises(gh.DeviceError, match="IllegalAddress"):
        driver.synchronize(event)


def test_a_missing_compiler_is_explained_at_discovery(monkeypatch):
    def missing():
        raise RuntimeError("CuPy failed to load it")

    monkeypatch.setattr(nvrtc, "getVersion", missing)
    found = platforms.load(VENDOR).discover()
    assert not found.devices
    assert "does not load (CuPy failed to load it). Install" in found.problems[0]


def test_hidden_devices_are_explained_at_discovery(monkeypatch):
    variable = f"{VENDOR.upper()}_VISIBLE_DEVICES"
    monkeypatch.setenv(variable, "-1")
    (problem,) = platforms.load(VENDOR).discover().problems
    assert "ErrorNoDevice" in problem
    assert variable in problem
