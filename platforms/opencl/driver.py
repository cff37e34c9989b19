"""The driver for an OpenCL device."""

import mmap
from collections.abc import Sequence
from itertools import cycle
from typing import Any, NoReturn

import numpy as np
import pyopencl as cl

from gpuhal.hal import (
    Capabilities,
    Command,
    CompileError,
    DeviceError,
    Dim3,
    Function,
    HostBytes,
    OutOfMemoryError,
)
from gpuhal.platforms.opencl.batch import OpenCLBatch, cloned
from gpuhal.platforms.opencl.clock import clock_for
from gpuhal.platforms.opencl.compiler import OpenCLCompiler
from gpuhal.platforms.opencl.errors import allocating, translate, translated
from gpuhal.platforms.opencl.gpu.libraries import GpuLibraries
from gpuhal.platforms.opencl.host.libraries import HostLibraries
from gpuhal.platforms.opencl.sharing import OpenCLSharing
from gpuhal.platforms.opencl.trial import is_early_rusticl, is_pocl

# Its last argument, g_times_l, is a keyword to the type stubs, but is quicker by position.
_enqueue: Any = cl.enqueue_nd_range_kernel

_ABOUT = cl.kernel_work_group_info
_ALIGNMENT = 128
_HUGE_PAGE = 2 << 20
# Large blocks start at different places in their huge pages. Otherwise like elements of two arrays
# share the low 21 bits of their physical addresses, and a stencil's loads wait for its stores.
_STAGGERS = cycle(range(0, 1 << 20, 17 * 4096))
_READ_WRITE = cl.mem_flags.READ_WRITE


def _host_pages(nbytes: int) -> HostBytes:
    """Map fresh host memory; large blocks get huge pages, which spare the TLB."""
    huge = nbytes >= 2 * _HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE")
    stagger = next(_STAGGERS) if huge else 0
    try:
        pages = mmap.mmap(-1, nbytes + huge * _HUGE_PAGE + stagger, access=mmap.ACCESS_COPY)
    except (OSError, OverflowError) as error:
        raise OutOfMemoryError(str(error)) from error
    host = np.frombuffer(pages, np.uint8)
    if not huge:
        return host
    try:
        pages.madvise(mmap.MADV_HUGEPAGE)
    except OSError:  # the kernel was built without them
        return host[:nbytes]
    return host[-host.ctypes.data % _HUGE_PAGE + stagger :][:nbytes]


def _host_bytes(nbytes: int) -> HostBytes:
    """Return heap memory, aligned so that drivers use it in place."""
    try:
        host = np.empty(nbytes + _ALIGNMENT, np.uint8)
    except MemoryError as error:
        raise OutOfMemoryError(str(error)) from error
    return host[-host.ctypes.data % _ALIGNMENT :][:nbytes]


class OpenCLDriver:
    """One OpenCL device. See `gpuhal.hal.Driver` for each method's contract."""

    @translated
    def __init__(
        self, device: cl.Device, capabilities: Capabilities, context: cl.Context | None = None
    ) -> None:
        self._device = device
        self._context = cl.Context([device]) if context is None else context
        self._service = cl.CommandQueue(self._context, device)  # for calls that take no stream
        self._capabilities = capabilities
        self._on_host = capabilities.kind == "cpu"
        self._shares_pages = capabilities.cpu_shape
        self._starts_unflushed = is_pocl(device)
        self._failure: str | None = None
        self.compiler = OpenCLCompiler(self._context, device, capabilities)
        self._clock = clock_for(self._context, device, self.compiler)
        self.sharing = OpenCLSharing(self._context, device, self._shares_pages)
        self.libraries = (
            HostLibraries(capabilities.compute_units)
            if self._shares_pages
            else GpuLibraries(self, self._service, capabilities)
        )

    def _require_room(self, nbytes: int) -> None:
        if nbytes > (most := self._capabilities.max_allocation_bytes):
            raise OutOfMemoryError(f"the largest buffer is {most} bytes")

    @allocating()
    def allocate(self, nbytes: int) -> cl.Buffer:
        self._require_working()
        self._require_room(nbytes)
        if self._shares_pages:  # so that NumPy can be given its address
            self.sharing.reclaim(())  # lets go of what outsiders have finished with since
            host = _host_pages(nbytes) if nbytes >= 2 * _HUGE_PAGE else _host_bytes(nbytes)
            return cl.Buffer(self._context, _READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=host)
        buffer = cl.Buffer(self._context, _READ_WRITE, nbytes)
        if not self._on_host:
            # GPU drivers allocate at first use. Fail here, where the pool can make room and retry.
            cl.enqueue_copy(self._service, buffer, np.zeros(1, np.uint8), is_blocking=True)
        return buffer

    @translated
    def free(self, buffer: cl.Buffer) -> None:
        buffer.release()

    @allocating()
    def pin(self, nbytes: int) -> HostBytes:
        if self._on_host:
            return _host_pages(nbytes)
        self._require_room(nbytes)
        # OpenCL has no call to pin memory; mapping such a buffer is the vendors' documented way.
        buffer = cl.Buffer(self._context, _READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, nbytes)
        access: Any = cl.map_flags.READ | cl.map_flags.WRITE
        mapped: Any = cl.enqueue_map_buffer(self._service, buffer, access, 0, (nbytes,), np.uint8)
        host: HostBytes = mapped[0]
        return host

    @translated
    def unpin(self, host: HostBytes) -> None:
        if not self._on_host:
            mapping: Any = host.base
            mapping.release(self._service).wait()

    @translated
    def upload(self, stream: Any, buffer: cl.Buffer, offset: int, host: HostBytes) -> cl.Event:
        # Dropping the event of a host copy blocks until the copy ends, so the caller keeps it.
        return cl.enqueue_copy(stream, buffer, host, dst_offset=offset, is_blocking=False)

    @translated
    def download(self, stream: Any, buffer: cl.Buffer, offset: int, host: HostBytes) -> cl.Event:
        return cl.enqueue_copy(stream, host, buffer, src_offset=offset, is_blocking=False)

    @translated
    def copy(
        self,
        stream: Any,
        target: cl.Buffer,
        target_offset: int,
        source: cl.Buffer,
        source_offset: int,
        nbytes: int,
    ) -> None:
        offsets: Any = {"dst_offset": target_offset, "src_offset": source_offset}
        cl.enqueue_copy(stream, target, source, byte_count=nbytes, **offsets)

    @translated
    def create_stream(self) -> cl.CommandQueue:
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        return cl.CommandQueue(self._context, self._device, properties=profiling)

    @translated
    def record(self, stream: cl.CommandQueue, timed: bool) -> cl.Event:
        self._require_working()
        event = self._clock.stamp(stream) if timed else cl.enqueue_marker(stream)
        stream.flush()  # or another queue, or a poll, could wait for it for ever
        return event

    @translated
    def wait(self, stream: cl.CommandQueue, event: cl.Event) -> None:
        cl.enqueue_barrier(stream, wait_for=[event])

    def is_done(self, event: cl.Event) -> bool:
        self._require_working()
        try:
            status = event.command_execution_status
        except cl.Error as error:
            self._lose(str(error))
        if status < 0:
            self._lose(f"OpenCL status {status}")
        return status == cl.command_execution_status.COMPLETE

    def synchronize(self, event: cl.Event) -> None:
        self._require_working()
        try:
            event.wait()
        except cl.Error as error:
            self._lose(str(error))

    def _lose(self, cause: str) -> NoReturn:
        """Some drivers go on after failed work, and would hand back memory that it never wrote."""
        self._failure = f"the device is lost, as queued work failed ({cause}); restart the process"
        raise DeviceError(self._failure)

    def _require_working(self) -> None:
        if self._failure:
            raise DeviceError(self._failure)

    @translated
    def seconds_between(self, start: cl.Event, end: cl.Event) -> float:
        return self._clock.seconds_between(start, end)

    @translated
    def load(self, image: bytes, name: str, buffer_count: int) -> Function:
        kernel = cl.Kernel(self.compiler.load(image), name)
        # OpenCL finds this out only at the launch, where PoCL overruns its stack instead.
        used = self.declared_local_bytes(kernel)
        if used > (most := self._capabilities.local_memory_bytes):
            raise CompileError(f"it uses {used} bytes of local memory, and the device has {most}")
        return Function(kernel, kernel.get_work_group_info(_ABOUT.WORK_GROUP_SIZE, self._device))

    @translated
    def declared_local_bytes(self, function: Any) -> int:
        """See `gpuhal.hal.LocalMemoryDriver`."""
        nbytes = int(function.get_work_group_info(_ABOUT.LOCAL_MEM_SIZE, self._device))
        return nbytes // 2 if is_early_rusticl(self._device) else nbytes  # which counts it twice

    @translated
    def with_local_memory(self, function: Any, nbytes: int) -> Any:
        return cloned(function, nbytes)

    def launch(
        self,
        stream: cl.CommandQueue,
        function: Any,
        grid: Dim3,
        block: Dim3,
        buffers: Sequence[cl.Buffer],
        arguments: bytes,
    ) -> None:
        # Arguments live in the shared kernel object until the enqueue; the runtime's lock covers
        # both. The public `set_arg` tries each type in turn, and takes 10 µs to reach bytes.
        if self._failure:
            raise DeviceError(self._failure)
        try:
            slot = 0
            for buffer in buffers:
                function.set_arg(slot, buffer)
                slot += 1  # its last value is needed, even with no buffers
            function._set_arg_buf(slot, arguments)
            _enqueue(stream, function, grid, block, None, None, True)
            if not self._starts_unflushed:
                stream.flush()
        except cl.Error as error:
            raise translate(error) from error

    def batch(self, commands: Sequence[Command]) -> OpenCLBatch:
        return OpenCLBatch(commands, self.copy, self._starts_unflushed)
