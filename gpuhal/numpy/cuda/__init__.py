"""CuPy's devices, streams and events, on any platform.

>>> import gpuhal.numpy as np
>>> start, end = np.cuda.Event(), np.cuda.Event()
>>> with np.cuda.Stream():
...     start.record()
...     end.record()
>>> np.cuda.get_elapsed_time(start, end) >= 0
True
"""

from gpuhal.numpy.cuda import device, memory, runtime, stream
from gpuhal.numpy.cuda.device import Device, get_device_id, is_available
from gpuhal.numpy.cuda.memory import OutOfMemoryError
from gpuhal.numpy.cuda.stream import Event, Stream, get_current_stream, get_elapsed_time

__all__ = [
    "Device",
    "Event",
    "OutOfMemoryError",
    "Stream",
    "device",
    "get_current_stream",
    "get_device_id",
    "get_elapsed_time",
    "is_available",
    "memory",
    "runtime",
    "stream",
]
