"""Timing a queue's work, also on the drivers whose own timestamps mislead."""

import time
from functools import cached_property

import pyopencl as cl

from gpuhal.hal import DeviceError
from gpuhal.platforms.opencl.compiler import OpenCLCompiler

_STAMP = "__kernel void stamp(__global int *x) { *x = 0; }"
_NANOSECOND = 1e-9
_APPLE_TICK = 125 / 3 * _NANOSECOND
_CALIBRATION_SECONDS = 0.02


class Clock:
    """The clock of a driver that stamps a marker, in nanoseconds, when the work before it ends."""

    def stamp(self, queue: cl.CommandQueue) -> cl.Event:
        """Queue a command whose end is the time of the event."""
        return cl.enqueue_marker(queue)

    def seconds_between(self, start: cl.Event, end: cl.Event) -> float:
        return (end.profile.end - start.profile.end) * _NANOSECOND


class _KernelClock(Clock):
    """Reads the end of a tiny kernel, in a unit that may not be the nanosecond.

    On Intel's GPUs a marker is stamped before the work ahead of it has ended, and on Apple's it may
    not be stamped at all. Apple silicon also counts the ticks of its processor's timer.
    """

    def __init__(self, context: cl.Context, device: cl.Device, compiler: OpenCLCompiler) -> None:
        self._context, self._device = context, device
        self._kernel = cl.Kernel(compiler.load(compiler.compile(_STAMP).image), "stamp")
        self._word = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
        self._kernel.set_arg(0, self._word)

    def stamp(self, queue: cl.CommandQueue) -> cl.Event:
        return cl.enqueue_nd_range_kernel(queue, self._kernel, (1,), (1,))

    def seconds_between(self, start: cl.Event, end: cl.Event) -> float:
        return _count(start, end) * self._unit

    @cached_property
    def _unit(self) -> float:
        """Time a pause by both clocks, and return whichever known unit is nearer in ratio."""
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        queue = cl.CommandQueue(self._context, self._device, properties=profiling)
        (start := self.stamp(queue)).wait()
        began = time.perf_counter()
        time.sleep(_CALIBRATION_SECONDS)
        (end := self.stamp(queue)).wait()
        measured = (time.perf_counter() - began) / max(_count(start, end), 1)
        return _APPLE_TICK if measured**2 > _APPLE_TICK * _NANOSECOND else _NANOSECOND


def clock_for(context: cl.Context, device: cl.Device, compiler: OpenCLCompiler) -> Clock:
    """Return the kind of clock that a device needs."""
    maker = device.platform.name
    on_intel_gpu = maker.startswith("Intel") and device.type & cl.device_type.GPU
    return _KernelClock(context, device, compiler) if on_intel_gpu or maker == "Apple" else Clock()


def _count(start: cl.Event, end: cl.Event) -> int:
    first, last = start.profile.end, end.profile.end
    if not (first and last):
        raise DeviceError(
            "this OpenCL driver does not time its work; synchronize, and read the host's clock"
        )
    return last - first
