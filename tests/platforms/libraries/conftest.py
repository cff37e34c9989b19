"""The conformance suite of `gpuhal.hal.Libraries`. It reaches them through the driver alone."""

import numpy as np
import pytest

from gpuhal import hal
from gpuhal.runtime.device import context_of
from tests.support import assert_same_bits, random_bits

_MARGIN = 80  # the least bytes on each side of an operand


class _Placed:
    """A host array's memory in a buffer of the driver's, between bytes that must not change."""

    def __init__(self, driver, stream, host):
        start, stop = np.lib.array_utils.byte_bounds(host)
        self.offset = _MARGIN + host.itemsize + host.ctypes.data - start  # aligned to no more
        self.before = random_bits(stop - start + 2 * _MARGIN + host.itemsize, "uint8")
        self._layout = host.shape, host.dtype, host.strides
        self.within(self.before)[...] = host
        self.buffer = driver.allocate(self.before.size)
        self.kept = driver.upload(stream, self.buffer, 0, self.before)

    def within(self, memory):
        shape, dtype, strides = self._layout
        return np.ndarray(shape, dtype, memory, self.offset, strides)


@pytest.fixture
def solve(device):
    """Give a function that has the device's library solve a problem, twice over.

    It takes the problem's name, NumPy arrays in the layouts of the operands that are written and
    of those that are read, and the options. It returns the written ones as they are afterwards.
    With `may_decline`, it returns None if the library does.
    """
    driver = context_of(device).driver
    libraries, stream = getattr(driver, "libraries", None), driver.create_stream()

    def finish():
        driver.synchronize(driver.record(stream, False))

    def run(routine, written, read):
        placed = [_Placed(driver, stream, host) for host in (*written, *read)]
        buffers, offsets = [x.buffer for x in placed], [x.offset for x in placed]
        if routine.workspace:
            buffers.append(driver.allocate(routine.workspace))
            offsets.append(0)
        if routine.on_host:
            finish()
        routine(stream, buffers, offsets)
        after = [np.empty_like(x.before) for x in placed]
        kept = [driver.download(stream, x.buffer, 0, y) for x, y in zip(placed, after, strict=True)]
        finish()
        del kept
        for buffer in buffers:
            driver.free(buffer)
        results = [x.within(y).copy() for x, y in zip(placed[: len(written)], after, strict=False)]
        for x, result in zip(placed, results, strict=False):
            x.within(x.before)[...] = result
        for x, y in zip(placed, after, strict=True):
            assert_same_bits(y, x.before)
        return results

    def solve(name, written, read, *options, may_decline=False):
        found = libraries and libraries.find(name, written[0].dtype)
        if not found or found.missing:
            pytest.skip(f"no library for {name}; test_offered.py says which there must be")
        layouts = tuple(hal.Layout(x.shape, x.strides, x.dtype) for x in (*written, *read))
        routine = libraries.prepare(hal.Problem(name, layouts, options))
        if routine is None:
            assert may_decline
            return None
        results = run(routine, written, read)
        for first, second in zip(results, run(routine, written, read), strict=True):
            np.testing.assert_array_equal(first, second)
        return results

    return solve
