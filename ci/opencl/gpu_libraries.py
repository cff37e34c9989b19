"""A pytest plugin that gives every OpenCL device the libraries of a GPU: CLBlast and VkFFT."""

from gpuhal.platforms.opencl.driver import OpenCLDriver
from gpuhal.platforms.opencl.gpu.libraries import GpuLibraries

_open = OpenCLDriver.__init__


def _open_as_gpu(driver, device, capabilities, *rest):
    _open(driver, device, capabilities, *rest)
    driver.libraries = GpuLibraries(driver, driver.create_stream(), capabilities)


OpenCLDriver.__init__ = _open_as_gpu
