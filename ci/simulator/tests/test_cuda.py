"""What only CUDA has: other libraries' contexts, managed and mapped memory, and two NVRTCs."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cupy
import numpy as np
import pytest
from cupy_backends.cuda.api import driver, runtime
from cupy_backends.cuda.libs import nvrtc

import gpuhal as gh
from gpuhal import interop, ops
from gpuhal.platforms import cuda
from tests.support import run_python

VALUES = np.arange(8, dtype="int32")


def test_work_under_another_librarys_context_stays_in_ours_and_leaves_theirs_current():
    code = """
        import gpuhal as gh
        from cupy_backends.cuda.api import driver
        theirs = driver.ctxCreate(0)
        x = gh.arange(3, device="cuda")
        bump = gh.plan(lambda x: gh.ops.add_(x, 1), x)
        bump(x)
        print(x.numpy(), driver.ctxGetCurrent() == theirs)
    """
    done = run_python(code)
    assert (done.stdout, done.stderr) == ("[1 2 3] True\n", "")


def interface(address):
    described = {"version": 3, "shape": (8,), "typestr": "<i4", "data": (address, False)}
    return SimpleNamespace(__cuda_array_interface__=described)


def test_memory_of_another_context_is_refused():
    def allocate():
        driver.ctxCreate(0)
        return runtime.malloc(VALUES.nbytes)

    with ThreadPoolExecutor(1) as thread:
        address = thread.submit(allocate).result()
        with pytest.raises(BufferError, match=r"cuda:0 cannot reach .* primary context"):
            gh.asarray(interface(address))
        thread.submit(runtime.free, address).result()


def on_host(address):
    return np.ctypeslib.as_array((ctypes.c_int32 * 8).from_address(address))


def test_mapped_host_memory_is_shared(device):
    address = runtime.hostAlloc(VALUES.nbytes, runtime.hostAllocPortable)
    on_host(address)[:] = VALUES
    x = gh.asarray(interface(address), copy=False)
    assert x.device is device
    assert x.numpy().tolist() == x.copy().numpy().tolist() == VALUES.tolist()
    ops.add_(x, 10)
    x[:2] = gh.asarray(VALUES[6:])
    device.synchronize()
    assert on_host(address).tolist() == [6, 7, *range(12, 18)]
    del x
    runtime.freeHost(address)


class Managed:
    """Offers managed memory by DLPack alone, which gives it the device number 0."""

    def __init__(self, array):
        self._array = array

    def __dlpack_device__(self):
        return 13, 0

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)


@pytest.mark.parametrize("take", [gh.from_dlpack, gh.asarray, interop.from_native])
def test_managed_memory_is_shared_on_its_own_device_after_its_producers_work(second_device, take):
    def produce():
        runtime.setDevice(1)
        address = runtime.mallocManaged(VALUES.nbytes)
        runtime.memcpyAsync(address, VALUES.ctypes.data, VALUES.nbytes, runtime.memcpyDefault, 0)
        return address

    with ThreadPoolExecutor(1) as thread:
        address = thread.submit(produce).result()
    memory = cupy.cuda.UnownedMemory(address, VALUES.nbytes, None, 1)
    x = take(Managed(cupy.ndarray((8,), "int32", cupy.cuda.MemoryPointer(memory, 0))))
    assert x.device is second_device
    ops.add_(x, 1)
    second_device.synchronize()
    assert on_host(address).tolist() == (VALUES + 1).tolist()
    del x
    runtime.free(address)


def test_another_packages_nvrtc_is_blamed_for_an_architecture_that_it_lacks(monkeypatch):
    kernel = gh.Kernel("HAL_KERNEL void f() {}")
    with pytest.raises(gh.PlatformUnavailableError, match="`cuda12` serves older GPUs"):
        kernel.check("cuda", "sm_70")
    monkeypatch.setattr(driver, "get_build_version", lambda: 12090)
    with pytest.raises(gh.PlatformUnavailableError, match="CUDA 12, but took another package's"):
        kernel.check("cuda", "sm_70")


def test_an_nvrtc_that_is_newer_than_the_driver_is_explained_at_discovery(monkeypatch):
    monkeypatch.setattr(driver, "get_build_version", lambda: 12090)
    monkeypatch.setattr(runtime, "driverGetVersion", lambda: 12040)
    found = cuda.discover()
    assert not found.devices
    assert "driver for CUDA 12 cannot load what NVRTC 13.0 makes" in found.problems[0]
    monkeypatch.setattr(nvrtc, "getVersion", lambda: (12, 9))
    assert cuda.discover().devices
