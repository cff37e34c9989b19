"""Another library on the device under test: CuPy or PyOpenCL, called with nothing of gpuhal's.

It only copies, so that the simulators need none of its kernels.
"""

import weakref
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np

import gpuhal as gh
from gpuhal import interop
from tests.slow_work import slow_fill


class Cupy:
    def __init__(self, device):
        import cupy
        from cupy_backends.cuda.api import runtime

        self._cupy, self._runtime = cupy, runtime
        self._ordinal = int(device.spec.partition(":")[2])
        runtime.setDevice(self._ordinal)

    def new_stream(self):
        handle = self._runtime.streamCreateWithFlags(self._runtime.streamNonBlocking)
        described = SimpleNamespace(__cuda_stream__=lambda: (0, handle))
        return self._cupy.cuda.Stream.from_external(described)

    def array(self, values, stream):
        """Return an array in memory of its own. The copy into it is only queued.

        `newest` then says whether that memory is still held.
        """
        owner = _Memory(self._runtime, values.nbytes)
        self.newest = weakref.ref(owner)
        memory = self._cupy.cuda.UnownedMemory(owner.ptr, values.nbytes, owner, self._ordinal)
        kind = self._runtime.memcpyHostToDevice
        self._runtime.memcpyAsync(owner.ptr, values.ctypes.data, values.nbytes, kind, stream.ptr)
        return self._cupy.ndarray(
            values.shape, values.dtype, self._cupy.cuda.MemoryPointer(memory, 0)
        )

    def window(self, array, offset, shape, dtype, strides):
        start = self._cupy.cuda.MemoryPointer(array.data.mem, offset)
        return self._cupy.ndarray(shape, dtype, start, strides)

    def copy(self, target, source, stream):
        kind = self._runtime.memcpyDeviceToDevice
        self._runtime.memcpyAsync(target.data.ptr, source.data.ptr, source.nbytes, kind, stream.ptr)

    def read(self, array, stream):
        host, kind = np.empty(array.shape, array.dtype), self._runtime.memcpyDeviceToHost
        self._runtime.memcpyAsync(host.ctypes.data, array.data.ptr, host.nbytes, kind, stream.ptr)
        self._runtime.streamSynchronize(stream.ptr)
        return host

    def using(self, stream):
        return stream

    def take(self, x, stream):
        """Return our array as its own, ready for work on `stream`."""
        with stream:
            return self._cupy.from_dlpack(x)


class _Memory:
    def __init__(self, runtime, nbytes):
        self._runtime, self.ptr = runtime, runtime.malloc(nbytes)

    def __del__(self):
        self._runtime.free(self.ptr)


class PyOpenCL:
    def __init__(self, device):
        import pyopencl
        import pyopencl.array

        self._cl = pyopencl
        self._context = interop.native_stream(gh.Stream(device)).context

    def new_stream(self):
        return self._cl.CommandQueue(self._context)

    def array(self, values, stream):
        array = self._cl.array.to_device(stream, values)
        self.newest = weakref.ref(array)
        return array

    def window(self, array, offset, shape, dtype, strides):
        layout = {"data": array.base_data, "offset": offset, "strides": strides}
        return self._cl.array.Array(array.queue, shape, dtype, **layout)

    def copy(self, target, source, stream):
        ends = {"dst_offset": target.offset, "src_offset": source.offset}
        self._cl.enqueue_copy(
            stream, target.base_data, source.base_data, byte_count=source.nbytes, **ends
        )
        stream.flush()

    def read(self, array, stream):
        host = np.empty(array.shape, array.dtype)
        self._cl.enqueue_copy(stream, host, array.base_data, src_offset=array.offset)
        return host

    def using(self, stream):
        return nullcontext()

    def take(self, x, stream):
        with interop.outside(x, stream=stream):
            return interop.to_native(x).with_queue(stream)


def library_for(device):
    return (PyOpenCL if device.platform == "opencl" else Cupy)(device)


def delay(stream):
    """Keep an outside stream busy for a while, by way of an array that nothing else uses."""
    with gh.Stream():
        unrelated = gh.empty(1, "int32")
        slow_fill(unrelated, 0)
        context = unrelated._view.context
        theirs = context.driver.sharing.outside_stream(stream, None)
        context.driver.wait(theirs, context.queue().mark().event)
