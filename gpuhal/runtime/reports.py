"""The slots in which kernels report errors, so that no op has to wait to learn of one.

A slot is two 64-bit words, both zero until a kernel calls `hal_report`: a code and a value. Slots
are downloaded in the stream's own order, just before each mark, so reading them never waits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuhal.hal import Driver, Error, HostBytes

Describe = Callable[[int, int], Exception]
"""Turns a slot's code and value into the error to raise."""

SLOT_BYTES = 16
_SLOTS = 1024


@dataclass(slots=True)  # a frozen one takes three times as long to make
class Check:
    """An op whose slot has yet to be read."""

    tick: int
    offset: int
    describe: Describe


def errors_in(slots: HostBytes, describes: Sequence[Describe]) -> list[Exception]:
    """Return the errors in a row of slots that has been downloaded."""
    rows = zip(slots.view(np.int64).reshape(-1, 2).tolist(), describes, strict=False)
    return [describe(code, value) for (code, value), describe in rows if code]


class Reports:
    """One queue's slots. Each method that copies returns what must be kept until the copy ends."""

    def __init__(self, driver: Driver, stream: Any, take_pinned: Callable[[int], HostBytes]):
        self.nbytes = nbytes = _SLOTS * SLOT_BYTES
        self._driver = driver
        self._stream = stream
        self._zeros, self._mirror = np.split(take_pinned(2 * nbytes), 2)
        self._zeros[:] = 0
        self._words = self._mirror.data.cast("q")
        self.buffer = driver.allocate(nbytes)
        try:
            self._cleared = driver.upload(stream, self.buffer, 0, self._zeros)
        except Error:
            driver.free(self.buffer)
            raise
        self.free_offsets = list(range(nbytes - SLOT_BYTES, -1, -SLOT_BYTES))

    def fetch(self, checks: list[Check]) -> object:
        """Queue the download of these checks' slots."""
        offsets = [check.offset for check in checks]
        start, stop = min(offsets), max(offsets) + SLOT_BYTES
        return self._driver.download(self._stream, self.buffer, start, self._mirror[start:stop])

    def read(self, check: Check) -> Exception | None:
        """Return the error in a slot that has been fetched, if there is one."""
        code = self._words[check.offset // 8]
        return check.describe(code, self._words[check.offset // 8 + 1]) if code else None

    def clear(self, offset: int) -> object:
        """Queue the clearing of a slot, before its next use."""
        return self._driver.upload(self._stream, self.buffer, offset, self._zeros[:SLOT_BYTES])
