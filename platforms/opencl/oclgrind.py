"""The driver for Oclgrind, which simulates a device in order to find kernels' faults."""

from typing import Any

import numpy as np
import pyopencl as cl

from gpuhal.hal import HostBytes
from gpuhal.platforms.opencl.driver import OpenCLDriver
from gpuhal.platforms.opencl.errors import translated

_unreleased: list[cl.Buffer] = []


class OclgrindDriver(OpenCLDriver):
    """Keeps clear of two faults in Oclgrind 21.10 that call initialised memory uninitialised.

    A copy into part of a buffer makes it forget the rest for good, so each is followed by a copy of
    the whole. A new buffer inherits what was known of a released one, so none is released.
    """

    def allocate(self, nbytes: int) -> cl.Buffer:
        _unreleased.append(buffer := super().allocate(nbytes))
        return buffer

    def free(self, buffer: cl.Buffer) -> None:
        pass

    def upload(self, stream: Any, buffer: cl.Buffer, offset: int, host: HostBytes) -> cl.Event:
        event = super().upload(stream, buffer, offset, host)
        if host.size < buffer.size:
            self._rewrite(stream, buffer)
        return event

    def copy(
        self,
        stream: Any,
        target: cl.Buffer,
        target_offset: int,
        source: cl.Buffer,
        source_offset: int,
        nbytes: int,
    ) -> None:
        super().copy(stream, target, target_offset, source, source_offset, nbytes)
        self._rewrite(stream, target)

    @translated
    def _rewrite(self, stream: cl.CommandQueue, buffer: cl.Buffer) -> None:
        whole = np.empty(buffer.size, np.uint8)
        cl.enqueue_copy(stream, whole, buffer)
        cl.enqueue_copy(stream, buffer, whole)
