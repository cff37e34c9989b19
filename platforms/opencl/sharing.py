"""Sharing an OpenCL device's memory and queues with other libraries."""

import ctypes
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

import numpy as np
import pyopencl as cl

from gpuhal.hal.sharing import ADDRESSES, DL_CPU, DL_OPENCL, Place, Window
from gpuhal.platforms.opencl.errors import allocating, translated


class OpenCLSharing:
    """See `gpuhal.hal.Sharing`. With `on_host`, kernels use a buffer's host memory in place."""

    def __init__(self, context: cl.Context, device: cl.Device, on_host: bool) -> None:
        self.context = context
        self.device = device
        self.dlpack_device = (DL_CPU if on_host else DL_OPENCL), 0
        self._on_host = on_host
        self._lock = Lock()
        self._lingering: list[cl.Buffer] = []

    def run(self, function: Callable[[], Any]) -> Any:
        return function()

    @translated
    def locate(self, buffer: Any) -> Place:
        if parent := buffer.associated_memobject:
            space, start = self.locate(parent)
            return Place(space, start + buffer.offset)
        if self._on_host and buffer.flags & cl.mem_flags.USE_HOST_PTR:
            return Place(ADDRESSES, buffer.get_host_array((1,), np.uint8).ctypes.data)
        return Place(buffer.int_ptr, 0)

    @allocating()
    def borrow(self, place: Place, nbytes: int) -> Any:
        if place.space != ADDRESSES:
            return cl.Buffer.from_int_ptr(place.space)
        memory = (ctypes.c_uint8 * nbytes).from_address(place.start)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        return cl.Buffer(self.context, flags, hostbuf=np.frombuffer(memoryview(memory), np.uint8))

    @translated
    def reclaim(self, buffers: Sequence[cl.Buffer]) -> bool:
        # OpenCL cannot wait for a queue that it is not shown. It does keep a released buffer for
        # the commands that use it, but not the host memory under one, so that has to stay here.
        with self._lock:
            kept = (*self._lingering, *buffers) if self._on_host else ()
            self._lingering = [buffer for buffer in kept if buffer.reference_count > 1]
        return False

    def stream_handle(self, stream: cl.CommandQueue) -> int:
        return stream.int_ptr

    def native_stream(self, stream: cl.CommandQueue) -> cl.CommandQueue:
        # A handle of its own, since leaving `with queue:` spoils the object.
        return cl.CommandQueue.from_int_ptr(stream.int_ptr)

    def outside_stream(self, native: Any, ours: cl.CommandQueue) -> cl.CommandQueue:
        if native is None:
            return ours
        if not isinstance(native, cl.CommandQueue):
            raise TypeError(f"expected a pyopencl.CommandQueue, got {native!r}")
        if native.context != self.context:
            raise ValueError("the queue is of another OpenCL context; see interop.adopt")
        return native

    @translated
    def native_array(self, buffer: Any, nbytes: int, window: Window, stream: Any) -> Any:
        from pyopencl.array import Array

        data: Any = cl.Buffer.from_int_ptr(buffer.int_ptr)
        data.owner = window.owner  # on the buffer, which every view of the array holds
        layout: Any = {"data": data, "offset": window.offset, "strides": window.strides}
        return Array(self.native_stream(stream), window.shape, window.dtype, **layout)

    @translated
    def receive(self, array: Any, stream: cl.CommandQueue) -> tuple[int, Window, tuple[int, int]]:
        """Order a stream after a PyOpenCL array's work. Return its space, window and bounds."""
        buffer = array.base_data
        if not isinstance(buffer, cl.MemoryObjectHolder):
            raise TypeError(f"from_native: x must lie in a buffer, got {type(buffer).__name__}")
        if buffer.flags & cl.mem_flags.WRITE_ONLY:
            raise ValueError("from_native: x lies in a buffer that kernels may not read")
        events = list(array.events)
        if array.queue is not None:
            events.append(cl.enqueue_marker(array.queue))
            array.queue.flush()
        if events:
            cl.enqueue_barrier(stream, wait_for=events)
        root: Any = getattr(buffer, "associated_memobject", None) or buffer
        space, start = self.locate(root)
        offset = self.locate(buffer).start + array.offset
        writable = not buffer.flags & cl.mem_flags.READ_ONLY
        window = Window(offset, array.shape, array.strides, array.dtype, writable, array)
        return space, window, (start, start + root.size)
