"""Ending the process with no work pending, and with no thread inside a driver.

Python kills a daemon thread when it next asks for the GIL, which aborts the process if it is then
in C++. So the last thing before that is to stop such threads where it is safe.
"""

from __future__ import annotations

import atexit
import sys
import time
from collections.abc import Callable
from threading import RLock, get_ident, main_thread
from typing import Protocol, TypeVar

from gpuhal.runtime.process import is_forked, leak_driver_state

_Result = TypeVar("_Result")

_MOST_ERRORS_PRINTED = 16
_POLL_SECONDS = 0.005


class OpenDevice(Protocol):
    """What shutting down needs of a device's context."""

    lock: RLock

    def finish(self) -> list[str]:
        """Wait for all its work, and describe the errors that nobody has seen."""


_open: list[OpenDevice] = []
_in_drivers: set[int] = set()
_last_thread: int | None = None  # once the process is ending, no other may go on


def finish_at_exit(device: OpenDevice) -> None:
    """Have the process wait for a device before it ends."""
    if not _open:
        atexit.register(id, _AfterAllHandlers())
    _open.append(device)


def awaited_at_exit(call: Callable[[], _Result], *, helping: bool = False) -> _Result:
    """Make a slow call to a driver, outside the device's lock, and have exit wait for it.

    Once a thread is ending the process, any other stops here for good, unless it is `helping`: that
    is, making the call on the main thread's behalf.
    """
    thread = get_ident()
    try:
        _in_drivers.add(thread)
        if helping or _last_thread in (None, thread):
            return call()
    finally:
        _in_drivers.discard(thread)
    while True:
        time.sleep(3600)


class _AfterAllHandlers:
    """Calls `_end` when `atexit` drops it, after all handlers, which may still queue work."""

    def __del__(self) -> None:
        if not is_forked():
            _end()


def _end() -> None:
    global _last_thread
    leak_driver_state()  # if Ctrl-C cuts this short, running kernels must keep their memory
    if not main_thread().is_alive():  # or else someone has run the handlers early
        for device in _open:
            device.lock.acquire()
        _last_thread = get_ident()
    for device in _open:
        for unseen in device.finish()[:_MOST_ERRORS_PRINTED]:
            print(f"gpuhal: {unseen}", file=sys.stderr)
    while _in_drivers - {get_ident()}:
        time.sleep(_POLL_SECONDS)
