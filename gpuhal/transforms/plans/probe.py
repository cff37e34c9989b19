"""Finding out whether a driver's graphs work: CuPy wires them up for HIP, and promises nothing."""

import contextvars

import numpy as np

from gpuhal.hal import DeviceError
from gpuhal.hal.driver import CopyCommand, GraphDriver, LaunchCommand
from gpuhal.kernels.variant import OpKernel
from gpuhal.runtime import transfer
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT32
from gpuhal.runtime.stream import Stream

_KERNEL = OpKernel(__file__, "probe.h", "append_digit")
_proven: set[Context] = set()


def working_graphs(context: Context) -> GraphDriver | None:
    """Return the driver if its graphs work. A failure may be temporary, so it is not cached."""
    driver = context.driver
    if not isinstance(driver, GraphDriver):
        return None
    if context not in _proven and contextvars.Context().run(_probe, context, driver):
        _proven.add(context)
    return driver if context in _proven else None


def _probe(context: Context, driver: GraphDriver) -> bool:
    """Check that a graph runs only when launched, in order, with each launch's own arguments."""
    kernel = _KERNEL.variant(context)
    with Stream(context.device):  # so that it waits for no one else's work
        queue, words = context.queue(), np.zeros(2, UINT32)
        view = transfer.from_host(context, words, UINT32)
        block, one = view.block, (1, 1, 1)
        launches = [
            LaunchCommand(kernel.handle, one, one, [block.buffer], kernel.pack(0, digit))
            for digit in (1, 2)
        ]
        copy = CopyCommand(block.buffer, 4, block.buffer, 0, 4)
        try:
            with context.lock:
                graph = driver.graph([launches[0], copy, launches[1]])
            if graph is None:
                return False
            for _ in range(2):
                queue.submit(lambda stream, _: graph(stream), 3, [block], [True])
            queue.download(block, 0, transfer.as_bytes(words))
            queue.wait(queue.mark())
        except DeviceError:
            return False
    return bool(words.tolist() == [1212, 121])
