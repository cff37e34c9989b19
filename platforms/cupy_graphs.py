"""Building a CUDA or HIP graph node by node, which CuPy has no binding for.

CuPy's way is stream capture. While any stream is captured, other threads cannot wait for the
device, and on HIP no thread of the process can call `hipMemcpy` or `hipMemset`.
"""

import sys
from ctypes import CDLL, Structure, byref, c_int, c_size_t, c_uint, c_void_p
from functools import cache
from typing import Any

from cupy_backends.cuda.api import driver, runtime

from gpuhal.hal import Dim3

_Dim3 = c_uint * 3
_CUDA_DEVICE_MEMORY = 2


class _CudaKernel(Structure):
    """`CUDA_KERNEL_NODE_PARAMS_v2` in cuda.h."""

    _fields_ = (
        ("function", c_void_p),
        ("grid", _Dim3),
        ("block", _Dim3),
        ("shared_bytes", c_uint),
        ("parameters", c_void_p),
        ("extra", c_void_p),
        ("kernel", c_void_p),
        ("context", c_void_p),
    )


class _HipKernel(Structure):
    """`hipKernelNodeParams` in hip_runtime_api.h. Its function may be a module's."""

    _fields_ = (
        ("block", _Dim3),
        ("extra", c_void_p),
        ("function", c_void_p),
        ("grid", _Dim3),
        ("parameters", c_void_p),
        ("shared_bytes", c_uint),
    )


class _CudaRegion(Structure):
    """The fields that `CUDA_MEMCPY3D` has for its source, and again for its target."""

    _fields_ = (
        ("start", c_size_t * 4),
        ("memory_type", c_int),
        ("host", c_void_p),
        ("address", c_void_p),
        ("array", c_void_p),
        ("reserved", c_void_p),
        ("pitch", c_size_t),
        ("height", c_size_t),
    )


class _CudaCopy(Structure):
    """`CUDA_MEMCPY3D` in cuda.h."""

    _fields_ = (("source", _CudaRegion), ("target", _CudaRegion), ("extent", c_size_t * 3))


@cache
def _library() -> CDLL:
    """Return the vendor's library that CuPy has loaded."""
    if runtime.is_hip:
        return CDLL(runtime.__file__)  # a module's handle also finds the functions of its libraries
    return CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _call(cuda_name: str, hip_name: str, *arguments: Any) -> None:
    if not runtime.is_hip:
        driver.check_status(_library()[cuda_name](*arguments))
    else:  # this also clears the error, which HIP 7 would keep for another library to find
        runtime.check_status(_library()[hip_name](*arguments))


class GraphBuilder:
    """Makes a graph in which each node follows the last. The device must be current throughout.

    The caller destroys `graph`.
    """

    def __init__(self) -> None:
        graph = c_void_p()
        _call("cuGraphCreate", "hipGraphCreate", byref(graph), 0)
        self.graph = graph.value
        self._last = c_void_p()

    def add_launch(
        self, function: int, grid: Dim3, block: Dim3, shared: int, parameters: int
    ) -> None:
        """`parameters` is the address of a table of the arguments' addresses. They are copied."""
        kind = _HipKernel if runtime.is_hip else _CudaKernel
        node = kind(
            function=function, grid=grid, block=block, shared_bytes=shared, parameters=parameters
        )
        self._add("cuGraphAddKernelNode_v2", "hipGraphAddKernelNode", byref(node))

    def add_copy(self, target: int, source: int, nbytes: int) -> None:
        described: tuple[object, ...]
        if runtime.is_hip:
            described = c_void_p(target), c_void_p(source), c_size_t(nbytes), runtime.memcpyDefault
        else:
            row = {"memory_type": _CUDA_DEVICE_MEMORY, "pitch": nbytes, "height": 1}
            regions = _CudaRegion(address=source, **row), _CudaRegion(address=target, **row)
            described = byref(_CudaCopy(*regions, (nbytes, 1, 1))), c_void_p(driver.ctxGetCurrent())
        self._add("cuGraphAddMemcpyNode", "hipGraphAddMemcpyNode1D", *described)

    def _add(self, cuda_name: str, hip_name: str, *described: object) -> None:
        node = c_void_p()
        after = (byref(self._last), c_size_t(1)) if self._last else (None, c_size_t(0))
        _call(cuda_name, hip_name, byref(node), c_void_p(self.graph), *after, *described)
        self._last = node
