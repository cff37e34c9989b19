"""The OpenCL driver's paths for a GPU with memory of its own, forced on the device under test."""

from dataclasses import replace

import pyopencl as cl
import pytest

from gpuhal import hal
from gpuhal.platforms.opencl.driver import OpenCLDriver
from gpuhal.runtime.device import context_of
from tests.platforms import test_driver as conformance

globals().update(
    {name: value for name, value in vars(conformance).items() if name.startswith("test_")}
)
stream, buffer, bump = conformance.stream, conformance.buffer, conformance.bump


@pytest.fixture
def device(gpuhal_device):
    return gpuhal_device


@pytest.fixture(scope="module")
def drivers():
    return {}


@pytest.fixture
def driver(device, drivers):
    if device not in drivers:
        discrete = replace(device.capabilities, kind="gpu", cpu_shape=False)
        drivers[device] = OpenCLDriver(context_of(device).driver._device, discrete)
    return drivers[device]


def refusing(status):
    def refuse(*arguments, **keywords):
        raise cl.RuntimeError(cl._cl._ErrorRecord(routine="call", code=status, msg=""))

    return refuse


def test_pinned_memory_is_a_mapped_buffer_of_limited_size(driver, device):
    pinned = driver.pin(4096)
    assert isinstance(pinned.base, cl.MemoryMap)
    driver.unpin(pinned)
    with pytest.raises(hal.OutOfMemoryError, match="largest buffer"):
        driver.pin(device.capabilities.max_allocation_bytes + 1)


@pytest.mark.parametrize("status", ["MEM_OBJECT_ALLOCATION_FAILURE", "OUT_OF_RESOURCES"])
def test_a_refusal_at_first_use_is_out_of_memory_at_once(driver, monkeypatch, status):
    for name in "enqueue_copy", "enqueue_map_buffer":
        monkeypatch.setattr(cl, name, refusing(getattr(cl.status_code, status)))
    for take in driver.allocate, driver.pin:
        with pytest.raises(hal.OutOfMemoryError, match=status):
            take(4096)


def test_out_of_resources_elsewhere_is_a_device_error(driver, stream, monkeypatch):
    monkeypatch.setattr(cl, "enqueue_marker", refusing(cl.status_code.OUT_OF_RESOURCES))
    with pytest.raises(hal.DeviceError, match="OUT_OF_RESOURCES"):
        driver.record(stream, False)


def test_too_much_local_memory_is_refused_before_any_launch(driver, device):
    source = f"""
        HAL_KERNEL void big(HAL_GLOBAL i32 *x) {{
            HAL_LOCAL i32 shared[{device.capabilities.local_memory_bytes // 4 + 64}];
            shared[x[hal_local_id(0)]] = 1;
            hal_barrier();
            x[hal_local_id(0)] = shared[x[1]];
        }}"""
    with pytest.raises(hal.CompileError, match="local memory"):
        driver.load(driver.compiler.compile(driver.compiler.prelude + source).image, "big", 1)
