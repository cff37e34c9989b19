"""The driver that CUDA and HIP share, on CuPy's thin bindings to the vendor's runtime.

It keeps clear of CuPy's pools, current stream and `RawModule`: ordering and pooling are ours, and
`RawModule` forces flush-to-zero and, on ROCm, needs `hipcc`.
"""

import ctypes
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from cupy.cuda import Module
from cupy_backends.cuda.api import driver, runtime

from gpuhal.hal import Compiler, DeviceError, Dim3, Function, HostBytes, OutOfMemoryError

_Result = TypeVar("_Result")

_ERRORS = (runtime.CUDARuntimeError, driver.CUDADriverError)
# CUDA's runtime, its driver and HIP agree on these numbers.
_OUT_OF_MEMORY = 2
_NOT_READY = 600
_MAX_THREADS_PER_BLOCK = 0  # a function attribute


@dataclass(frozen=True, slots=True)
class _Stream:
    ptr: int  # the name that CuPy's launcher reads


class _Event:
    __slots__ = ("ptr",)

    def __init__(self, ptr: int) -> None:
        self.ptr = ptr

    def __del__(self, destroy: Any = runtime.eventDestroy, quiet: Any = suppress) -> None:
        with quiet(Exception):  # the runtime may have shut down, or the device be lost
            destroy(self.ptr)


class CupyDriver:
    """One CUDA or HIP device. See `gpuhal.hal.Driver` for each method's contract."""

    def __init__(self, ordinal: int, compiler: Compiler) -> None:
        self.compiler = compiler
        self._ordinal = ordinal

    def _call(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call with our device current, and leave the thread's device as its owner set it."""
        try:
            previous = runtime.getDevice()
            if previous == self._ordinal:
                return function(*arguments)
            runtime.setDevice(self._ordinal)
            try:
                return function(*arguments)
            finally:
                runtime.setDevice(previous)
        except _ERRORS as error:
            kind = OutOfMemoryError if error.status == _OUT_OF_MEMORY else DeviceError
            raise kind(str(error)) from error

    def allocate(self, nbytes: int) -> int:
        return int(self._call(runtime.malloc, nbytes))

    def free(self, buffer: int) -> None:
        self._call(runtime.free, buffer)

    def pin(self, nbytes: int) -> HostBytes:
        address = self._call(runtime.hostAlloc, nbytes, runtime.hostAllocPortable)
        return np.frombuffer((ctypes.c_uint8 * nbytes).from_address(address), np.uint8)

    def unpin(self, host: HostBytes) -> None:
        self._call(runtime.freeHost, host.ctypes.data)

    def upload(self, stream: _Stream, buffer: int, offset: int, host: HostBytes) -> None:
        kind = runtime.memcpyHostToDevice
        self._copy(stream, buffer + offset, host.ctypes.data, host.size, kind)

    def download(self, stream: _Stream, buffer: int, offset: int, host: HostBytes) -> None:
        kind = runtime.memcpyDeviceToHost
        self._copy(stream, host.ctypes.data, buffer + offset, host.size, kind)

    def copy(
        self,
        stream: _Stream,
        target: int,
        target_offset: int,
        source: int,
        source_offset: int,
        nbytes: int,
    ) -> None:
        kind = runtime.memcpyDeviceToDevice
        self._copy(stream, target + target_offset, source + source_offset, nbytes, kind)

    def _copy(self, stream: _Stream, target: int, source: int, nbytes: int, kind: int) -> None:
        self._call(runtime.memcpyAsync, target, source, nbytes, kind, stream.ptr)

    def create_stream(self) -> _Stream:
        # Non-blocking, so that other libraries' work on the null stream does not serialise ours.
        return _Stream(self._call(runtime.streamCreateWithFlags, runtime.streamNonBlocking))

    def record(self, stream: _Stream, timed: bool) -> _Event:
        flags = runtime.eventDefault if timed else runtime.eventDisableTiming
        event = _Event(self._call(runtime.eventCreateWithFlags, flags))
        self._call(runtime.eventRecord, event.ptr, stream.ptr)
        return event

    def wait(self, stream: _Stream, event: _Event) -> None:
        self._call(runtime.streamWaitEvent, stream.ptr, event.ptr)

    def is_done(self, event: _Event) -> bool:
        status = self._call(runtime.eventQuery, event.ptr)  # returns its status; does not raise
        if status not in (0, _NOT_READY):
            raise DeviceError(str(runtime.CUDARuntimeError(status)))
        return bool(status == 0)

    def synchronize(self, event: _Event) -> None:
        self._call(runtime.eventSynchronize, event.ptr)

    def seconds_between(self, start: _Event, end: _Event) -> float:
        return float(self._call(runtime.eventElapsedTime, start.ptr, end.ptr)) / 1000

    def load(self, image: bytes, name: str, buffer_count: int) -> Function:
        module = Module()
        self._call(module.load, image)
        function = self._call(module.get_function, name)  # keeps its module loaded
        limit = self._call(driver.funcGetAttribute, _MAX_THREADS_PER_BLOCK, function.ptr)
        return Function(function, limit)

    def launch(
        self,
        stream: _Stream,
        function: Any,
        grid: Dim3,
        block: Dim3,
        buffers: Sequence[int],
        arguments: bytes,
    ) -> None:
        # CuPy passes a Python int as 64 bits, and a NumPy array of one element by value.
        struct = np.frombuffer(arguments, f"V{len(arguments)}")
        self._call(function, grid, block, (*buffers, struct), 0, stream)
