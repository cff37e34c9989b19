"""Modules and kernels, as in CuPy's `cupy/cuda/function.pyx`."""

from __future__ import annotations

from cupy_backends.cuda.api import driver

from cupy._sharing import MemoryPointer, Stream, UnownedMemory, get_current_stream  # noqa: F401


class Function:
    def __init__(self, module: Module, funcname: str) -> None:
        self.module = module
        self.ptr = driver.moduleGetFunction(module.ptr, funcname)


class Module:
    def __init__(self) -> None:
        self.ptr = 0

    def __del__(self) -> None:
        if self.ptr:
            driver.moduleUnload(self.ptr)

    def load(self, cubin: bytes) -> None:
        self.ptr = driver.moduleLoadData(cubin)

    def get_function(self, name: str) -> Function:
        return Function(self, name)
