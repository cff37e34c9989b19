"""A buffer is a NumPy array. Work ends before its call returns, so an event is just the time."""

import ctypes
import itertools
import math
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from gpuhal import hal

from .compiler import ToyCompiler

MEMORY_BYTES = 4 << 30
MAX_GROUP_SIZE = 16


class ToyDriver:
    def __init__(self):
        self.compiler = ToyCompiler()

    def allocate(self, nbytes):
        if nbytes > MEMORY_BYTES:
            raise hal.OutOfMemoryError(f"{nbytes} bytes do not fit")
        roomy = np.empty(nbytes + 64, np.uint8)
        return roomy[-roomy.ctypes.data % 64 :][:nbytes]

    def free(self, buffer):
        """Dropping the last reference does it."""

    pin, unpin = allocate, free

    def upload(self, stream, buffer, offset, host):
        buffer[offset : offset + host.size] = host

    def download(self, stream, buffer, offset, host):
        host[:] = buffer[offset : offset + host.size]

    def copy(self, stream, target, target_offset, source, source_offset, nbytes):
        target[target_offset:][:nbytes] = source[source_offset:][:nbytes]

    def create_stream(self):
        return object()

    def record(self, stream, timed):
        return time.perf_counter()

    def wait(self, stream, event):
        """It has ended."""

    def is_done(self, event):
        return True

    def synchronize(self, event):
        """It has ended."""

    def seconds_between(self, start, end):
        return end - start

    def load(self, image, name, buffer_count):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"{uuid.uuid4()}.so")  # the loader knows libraries by their paths
            path.write_bytes(image)
            try:
                library = ctypes.CDLL(path)
                return hal.Function((library, library[name]), MAX_GROUP_SIZE)
            except (OSError, AttributeError) as error:
                raise hal.DeviceError(str(error)) from error

    def launch(self, stream, function, grid, block, buffers, arguments):
        library, kernel = function

        class Arguments(ctypes.Structure):
            _fields_ = (("words", ctypes.c_uint64 * (len(arguments) // 8)),)

        values = [ctypes.c_void_p(buffer.ctypes.data) for buffer in buffers]
        values.append(Arguments.from_buffer_copy(arguments))
        barrier = threading.Barrier(math.prod(block))
        wait = ctypes.CFUNCTYPE(None)(barrier.wait)

        def run(thread):
            for group in itertools.product(*map(range, grid)):
                library.hal_enter((ctypes.c_int64 * 12)(*thread, *block, *group, *grid), wait)
                kernel(*values)
                barrier.wait()  # groups take turns, since they share the local memory

        if barrier.parties == 1:
            return run((0, 0, 0))
        with ThreadPoolExecutor(barrier.parties) as threads:
            list(threads.map(run, itertools.product(*map(range, block))))
        return None
