"""Modules and kernels, as in CuPy's `cupy/cuda/function.pyx`."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from cupy_backends._simulator import library
from cupy_backends.cuda.api import driver

from cupy._sharing import MemoryPointer, Stream, UnownedMemory, get_current_stream  # noqa: F401


def _by_value(argument: object) -> Any:
    if isinstance(argument, np.ndarray):
        if argument.size != 1:
            raise TypeError("Only numpy.ndarrays of size one can be passed by value.")
        return argument
    if isinstance(argument, int | float | complex | np.generic):
        return np.array(argument)
    raise TypeError(f"Unsupported type {type(argument)}")


class Function:
    def __init__(self, module: Module, funcname: str) -> None:
        self.module = module
        self.ptr = driver.moduleGetFunction(module.ptr, funcname)

    def __call__(
        self,
        grid: tuple[int, ...],
        block: tuple[int, ...],
        args: Sequence[object],
        shared_mem: int = 0,
        stream: Any = None,
    ) -> None:
        if type(grid) is not tuple or type(block) is not tuple:
            raise TypeError("grid and block must be tuples")
        # As in CuPy, a size of 0 becomes 1, and only a size's low 32 bits are passed on.
        sizes = [ctypes.c_uint(max(1, n)) for each in (grid, block) for n in (*each, 1, 1)[:3]]
        values = [_by_value(argument) for argument in args]
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        handles = ctypes.c_void_p(self.ptr), ctypes.c_void_p(stream.ptr if stream else 0)
        driver.check_status(
            library.hipModuleLaunchKernel(
                handles[0], *sizes, shared_mem, handles[1], pointers, None
            )
        )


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
