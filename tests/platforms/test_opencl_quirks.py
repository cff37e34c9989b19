"""The OpenCL driver over doubles of drivers that mistime their work or refuse their own binaries.

Each double is the device under test, with PyOpenCL patched to behave as the other driver does.
"""

import time
from types import SimpleNamespace

import numpy as np
import pytest

import gpuhal as gh
from gpuhal import interop
from gpuhal.runtime.device import context_of


@pytest.fixture
def cl(device):
    if "PoCL" not in device.driver or not device.capabilities.cpu_shape:
        pytest.skip("the doubles are made of PoCL")
    import pyopencl

    return pyopencl


def posing_as(maker, cl, device, monkeypatch, *, gpu=False):
    """Return a new driver for the device, which takes it for another maker's."""
    from gpuhal.platforms.opencl.driver import OpenCLDriver

    native = interop.native_stream().device
    with monkeypatch.context() as patch:
        patch.setattr(cl.Platform, "name", maker)
        if gpu:
            patch.setattr(cl.Device, "type", cl.device_type.GPU)
        return OpenCLDriver(native, device.capabilities)


def misreport_times(cl, monkeypatch, *, of_markers, of_kernels):
    def profile(event):
        marker = event.command_type == cl.command_type.MARKER
        true = event.get_profiling_info(cl.profiling_info.END)
        return SimpleNamespace(end=(of_markers if marker else of_kernels)(true))

    monkeypatch.setattr(cl.Event, "profile", property(profile))


def time_a_pause(driver):
    """Return the driver's time for a pause, between the least and the most that it can be."""
    stream, readings, events = driver.create_stream(), [], []
    for pause in 0, 0.05:
        time.sleep(pause)
        readings.append(time.perf_counter())
        events.append(driver.record(stream, True))
        driver.synchronize(events[-1])
        readings.append(time.perf_counter())
    return readings[2] - readings[1], driver.seconds_between(*events), readings[3] - readings[0]


@pytest.mark.parametrize(
    ("maker", "of_markers", "of_kernels"),
    [
        ("Apple", lambda ns: 0, lambda ns: ns * 3 // 125),
        ("Apple", lambda ns: 0, lambda ns: ns),
        ("Intel(R) OpenCL Graphics", lambda ns: 2**62 - ns, lambda ns: ns),
    ],
    ids=["Apple silicon", "an older Mac", "an Intel GPU"],
)
def test_times_are_true_seconds(cl, device, monkeypatch, maker, of_markers, of_kernels):
    driver = posing_as(maker, cl, device, monkeypatch, gpu=True)
    misreport_times(cl, monkeypatch, of_markers=of_markers, of_kernels=of_kernels)
    least, seconds, most = time_a_pause(driver)
    assert 0.99 * least <= seconds <= 1.01 * most  # the two clocks may drift apart


def test_a_driver_that_times_nothing_says_so(cl, device, monkeypatch):
    driver = posing_as("Apple", cl, device, monkeypatch)
    misreport_times(cl, monkeypatch, of_markers=lambda ns: 0, of_kernels=lambda ns: 0)
    with pytest.raises(gh.DeviceError, match="does not time its work"):
        time_a_pause(driver)


@pytest.mark.parametrize("fault", ["INVALID_BINARY", "BUILD_PROGRAM_FAILURE", "no binary"])
def test_kernels_run_where_binaries_do_not_load(cl, device, monkeypatch, tmp_path, fault):
    from gpuhal.platforms.opencl.compiler import OpenCLCompiler

    real = cl._cl._Program

    class Program(real):
        def __init__(self, context, *contents):
            if len(contents) > 1:  # the devices and their binaries
                code = getattr(cl.status_code, fault, cl.status_code.INVALID_BINARY)
                raise cl.RuntimeError(cl._cl._ErrorRecord(routine="load", code=code, msg=""))
            real.__init__(self, context, *contents)

        def get_info(self, what):
            hidden = fault == "no binary" and what == cl.program_info.BINARIES
            return [b""] if hidden else real.get_info(self, what)

    monkeypatch.setenv("GPUHAL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cl._cl, "_Program", Program)
    monkeypatch.setattr(cl.Platform, "name", "Apple")
    native = interop.native_stream()
    for value in 7, 8:  # the second time, as a new process would, it finds the binary in the cache
        compiler = OpenCLCompiler(native.context, native.device, device.capabilities)
        monkeypatch.setattr(context_of(device).driver, "compiler", compiler)
        x = gh.empty(1, "int32")
        gh.Kernel("HAL_KERNEL void put(HAL_GLOBAL i32 *x, i32 v) { *x = v; }")(x, value, size=1)
        assert np.array_equal(x.numpy(), [value])
        assert any(tmp_path.rglob("*.bin"))
