"""The libraries that each kind of device must have, so that no other test is skipped unseen."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from gpuhal.dispatch import vendor_libraries
from gpuhal.runtime.device import context_of

ON_THE_HOST = set(vendor_libraries.PROBLEMS)
ON_CUDA_AND_HIP = ON_THE_HOST - {"eig"}


def test_a_device_has_the_libraries_of_its_kind(device):
    expected = ON_CUDA_AND_HIP if device.platform in ("cuda", "hip") else set()
    if device.capabilities.cpu_shape and device.platform == "opencl":
        expected = ON_THE_HOST
    for dtype in map(np.dtype, ("float32", "complex64")):
        usable = {
            problem
            for problem in vendor_libraries.PROBLEMS
            if vendor_libraries.usable(context_of(device), problem, dtype)
        }
        assert usable >= expected


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("problem", "name", "binding"),
    [("product", "CLBlast", "pyclblast"), ("fft", "VkFFT", "pyvkfft.opencl")],
)
def test_an_opencl_gpu_names_a_missing_library_with_its_extra(monkeypatch, problem, name, binding):
    from gpuhal.platforms.opencl.gpu.libraries import GpuLibraries

    monkeypatch.setitem(sys.modules, binding, None)
    for module in "blas", "fourier":
        monkeypatch.delitem(sys.modules, f"gpuhal.platforms.opencl.gpu.{module}", raising=False)
    libraries = GpuLibraries(None, None, SimpleNamespace(float64=False))
    found = libraries.find(problem, np.dtype("float32"))
    assert found.name == name
    assert f"extra `{name.lower()}`" in found.missing
    assert libraries.find(problem, np.dtype("complex128")) is None
