"""The driver that CUDA and HIP share, on CuPy's thin bindings to the vendor's runtime.

It keeps clear of CuPy's pools, current stream and `RawModule`: ordering and pooling are ours, and
`RawModule` forces flush-to-zero and, on ROCm, needs `hipcc`.
"""

import ctypes
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from struct import Struct
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from cupy.cuda import Module
from cupy_backends.cuda.api import driver, runtime

from gpuhal.hal import Compiler, DeviceError, Dim3, Function, HostBytes, OutOfMemoryError
from gpuhal.hal.driver import Command, CopyCommand
from gpuhal.platforms.cupy_graphs import GraphBuilder
from gpuhal.platforms.cupy_libraries import CupyLibraries
from gpuhal.platforms.cupy_sharing import CupySharing, Stream

_Result = TypeVar("_Result")

_ERRORS = (runtime.CUDARuntimeError, driver.CUDADriverError)
# CUDA's runtime, its driver and HIP agree on these numbers.
_OUT_OF_MEMORY = 2
_NOT_READY = 600
_MAX_THREADS_PER_BLOCK, _SHARED_SIZE_BYTES = 0, 1  # attributes of a function
_MAX_GROUPS = 2**31 - 1  # along an axis
_MAX_ARGUMENT_BYTES = 32768
_MAX_BUFFERS = 256


class _Event:
    __slots__ = ("_call", "ptr")

    def __init__(self, ptr: int, call: Callable[..., Any]) -> None:
        self.ptr = ptr
        self._call = call

    def __del__(self, destroy: Any = runtime.eventDestroy, quiet: Any = suppress) -> None:
        with quiet(Exception):  # the runtime may have shut down, or the device be lost
            self._call(destroy, self.ptr)


class _Kernel:
    """CuPy unloads a module when its function is dropped, even under launches that are pending.

    So a dropped kernel hands its function, and the streams that it ran on, back to the driver.
    """

    __slots__ = ("_dropped", "function", "pack_buffers", "ptr", "shared", "streams", "struct_start")

    def __init__(
        self,
        function: Any,
        buffer_count: int,
        dropped: deque[tuple[Any, set[int]]],
        shared: int = 0,
    ) -> None:
        self.shared = shared
        """The bytes of dynamic shared memory that a launch gives each block."""
        self.function = function
        self.ptr = function.ptr
        self.pack_buffers = Struct(f"{buffer_count}Q").pack_into
        self.struct_start = 8 * buffer_count
        self.streams: set[int] = set()
        self._dropped = dropped

    def __del__(self) -> None:
        self._dropped.append((self.function, self.streams))  # a finaliser may take no lock


class _Graph:
    """An executable graph, which queues itself when it is called with a stream."""

    __slots__ = ("_call", "_commands", "_ptr")

    def __init__(self, ptr: int, commands: Sequence[Command], call: Callable[..., Any]) -> None:
        self._ptr = ptr
        self._commands = commands  # a graph does not keep its kernels' modules loaded
        self._call = call

    def __call__(self, stream: Stream) -> None:
        self._call(runtime.graphLaunch, self._ptr, stream.ptr)

    def __del__(self, destroy: Any = runtime.graphExecDestroy, quiet: Any = suppress) -> None:
        with quiet(Exception):  # the runtime may have shut down, or the device be lost
            self._call(destroy, self._ptr)


def _our_error(error: Any) -> Exception:
    return (OutOfMemoryError if error.status == _OUT_OF_MEMORY else DeviceError)(str(error))


def _primary_context(ordinal: int) -> int:
    """Return a CUDA device's primary context, without changing this thread's."""

    def bind() -> int:
        runtime.setDevice(ordinal)
        return int(driver.ctxGetCurrent())

    try:
        if runtime.getDevice() == ordinal and not driver.ctxGetCurrent():
            return bind()
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(bind).result()
    except _ERRORS as error:
        raise _our_error(error) from error


class CupyDriver:
    """One CUDA or HIP device. See `gpuhal.hal.Driver` for each method's contract."""

    def __init__(self, ordinal: int, compiler: Compiler) -> None:
        self.compiler = compiler
        self.sharing = CupySharing(ordinal, self._call)
        self.libraries = CupyLibraries(self, self._call)
        self._ordinal = ordinal
        self._dropped: deque[tuple[Any, set[int]]] = deque()
        self._draining: list[tuple[Any, list[_Event]]] = []
        self._unloading = Lock()
        # A launch reads its parameters through a table of their addresses. Here they lie 8 bytes
        # apart with the struct last, so one table serves every kernel.
        values = ctypes.create_string_buffer(8 * _MAX_BUFFERS + _MAX_ARGUMENT_BYTES)
        self._values = memoryview(values).cast("B")
        self._table = ctypes.addressof(values) + 8 * np.arange(_MAX_BUFFERS + 1, dtype=np.uintp)
        self._parameters = self._table.ctypes.data
        # CUDA's setDevice creates the device's context. Returning that way to a thread's default
        # device would take memory on a GPU that nobody asked for, so there we swap contexts.
        if runtime.is_hip:
            self._ours, self._get, self._set = ordinal, runtime.getDevice, runtime.setDevice
        else:
            self._ours = _primary_context(ordinal)
            self._get, self._set = driver.ctxGetCurrent, driver.ctxSetCurrent
        # Never freed, or at exit CuPy would unload our modules under whichever device is current.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def _call(self, function: Callable[..., _Result], *arguments: Any) -> _Result:
        """Call with our device current, and leave the thread's device as its owner set it.

        On CUDA the device's number is not enough: the runtime works in whichever context is
        current, and another library, such as PyCUDA, may have made its own on the same device.
        """
        try:
            if (previous := self._get()) == self._ours:
                return function(*arguments)
            if not previous and runtime.getDevice() == self._ordinal:
                previous = self._ours  # CUDA's runtime would give the thread this context anyway
            self._set(self._ours)
            try:
                return function(*arguments)
            finally:
                self._set(previous)
        except _ERRORS as error:
            raise _our_error(error) from error

    def allocate(self, nbytes: int) -> int:
        return int(self._call(runtime.malloc, nbytes))

    def free(self, buffer: int) -> None:
        self._call(runtime.free, buffer)

    def pin(self, nbytes: int) -> HostBytes:
        address = self._call(runtime.hostAlloc, nbytes, runtime.hostAllocPortable)
        return np.frombuffer(memoryview((ctypes.c_uint8 * nbytes).from_address(address)), np.uint8)

    def unpin(self, host: HostBytes) -> None:
        self._call(runtime.freeHost, host.ctypes.data)

    def upload(self, stream: Stream, buffer: int, offset: int, host: HostBytes) -> None:
        self._copy(stream, buffer + offset, host.ctypes.data, host.size)

    def download(self, stream: Stream, buffer: int, offset: int, host: HostBytes) -> None:
        self._copy(stream, host.ctypes.data, buffer + offset, host.size)

    def copy(
        self,
        stream: Stream,
        target: int,
        target_offset: int,
        source: int,
        source_offset: int,
        nbytes: int,
    ) -> None:
        self._copy(stream, target + target_offset, source + source_offset, nbytes)

    def _copy(self, stream: Stream, target: int, source: int, nbytes: int) -> None:
        # The addresses tell the direction, since a borrowed buffer may be mapped host memory.
        self._call(runtime.memcpyAsync, target, source, nbytes, runtime.memcpyDefault, stream.ptr)

    def create_stream(self) -> Stream:
        # Non-blocking, so that other libraries' work on the null stream does not serialise ours.
        return Stream(self._call(runtime.streamCreateWithFlags, runtime.streamNonBlocking))

    def record(self, stream: Stream, timed: bool) -> _Event:
        flags = runtime.eventDefault if timed else runtime.eventDisableTiming
        event = _Event(self._call(runtime.eventCreateWithFlags, flags), self._call)
        self._call(runtime.eventRecord, event.ptr, stream.ptr)
        return event

    def wait(self, stream: Stream, event: _Event) -> None:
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
        with self._unloading:
            self._call(self._unload_unused)
        function = self._call(module.get_function, name)  # keeps its module loaded
        limit = self._call(driver.funcGetAttribute, _MAX_THREADS_PER_BLOCK, function.ptr)
        return Function(_Kernel(function, buffer_count, self._dropped), limit)

    def declared_local_bytes(self, function: _Kernel) -> int:
        """See `gpuhal.hal.LocalMemoryDriver`."""
        return int(self._call(driver.funcGetAttribute, _SHARED_SIZE_BYTES, function.ptr))

    def with_local_memory(self, function: _Kernel, nbytes: int) -> _Kernel:
        return _Kernel(function.function, function.struct_start // 8, self._dropped, nbytes)

    def _unload_unused(self) -> None:
        """Let go of the dropped kernels whose launches have ended, without waiting for any."""
        while self._dropped:
            function, streams = self._dropped[0]  # it stays there if recording fails
            events = [self.record(Stream(stream), False) for stream in streams]
            self._draining.append((function, events))
            self._dropped.popleft()
        self._draining = [
            (function, events)
            for function, events in self._draining
            if not all(self.is_done(event) for event in events)
        ]

    def launch(
        self,
        stream: Stream,
        function: _Kernel,
        grid: Dim3,
        block: Dim3,
        buffers: Sequence[int],
        arguments: bytes,
    ) -> None:
        if not self._set_parameters(function, grid, buffers, arguments):
            return
        function.streams.add(stream.ptr)
        (x, y, z), (width, height, depth) = grid, block
        sizes = x, y, z, width, height, depth, function.shared
        call = function.ptr, *sizes, stream.ptr, self._parameters, 0
        try:
            if self._get() == self._ours:  # the usual case, made quick
                driver.launchKernel(*call)
            else:
                self._call(driver.launchKernel, *call)
        except _ERRORS as error:
            raise _our_error(error) from error

    def _set_parameters(
        self, function: _Kernel, grid: Dim3, buffers: Sequence[int], arguments: bytes
    ) -> bool:
        """Make the table ready for a launch, or return False if its grid is empty."""
        x, y, z = grid
        if not (0 < x <= _MAX_GROUPS and 0 < y <= _MAX_GROUPS and 0 < z <= _MAX_GROUPS):
            if 0 in grid:
                return False
            raise DeviceError(f"a grid of {grid} is past the limits: {_MAX_GROUPS} groups by axis")
        start = function.struct_start
        function.pack_buffers(self._values, 0, *buffers)
        self._values[start : start + len(arguments)] = arguments
        return True

    def graph(self, commands: Sequence[Command]) -> _Graph | None:
        """See `gpuhal.hal.GraphDriver`."""
        try:
            return self._call(self._build_graph, commands)
        except (DeviceError, OutOfMemoryError):
            return None

    def _build_graph(self, commands: Sequence[Command]) -> _Graph:
        builder = GraphBuilder()
        try:
            for command in commands:
                if isinstance(command, CopyCommand):
                    target, target_offset, source, source_offset, nbytes = command
                    builder.add_copy(target + target_offset, source + source_offset, nbytes)
                else:
                    function, grid, block, buffers, arguments = command
                    if self._set_parameters(function, grid, buffers, arguments):
                        builder.add_launch(
                            function.ptr, grid, block, function.shared, self._parameters
                        )
            return _Graph(runtime.graphInstantiate(builder.graph), commands, self._call)
        finally:
            runtime.graphDestroy(builder.graph)
