"""Telling a terminal what is being compiled, once the program has waited long enough to wonder."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Timer

PATIENCE_SECONDS = 2.0
"""The message shows once compiles have taken this long in all. As long a pause resets the sum."""

# Write at the cursor with wrapping off, and go back. That spares a line that the program has begun.
_SHOW = "\x1b7\x1b[?7lgpuhal: compiling {}\x1b[?7h\x1b8"
_CLEAR = "\x1b[K"

_waited = 0.0
_last_end = 0.0


@contextmanager
def compiling(name: str) -> Iterator[None]:
    """Count a `with` block as a wait for the compiler."""
    global _waited, _last_end
    if not _on_terminal():
        yield
        return
    start = time.monotonic()
    if start - _last_end > PATIENCE_SECONDS:
        _waited = 0.0
    timer = Timer(PATIENCE_SECONDS - _waited, _write, [_SHOW.format(name)])
    timer.daemon = True
    with suppress(RuntimeError):  # the process is out of threads, or is exiting
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
        if timer.ident:
            timer.join()
        _last_end = time.monotonic()
        _waited += _last_end - start
        if _waited >= PATIENCE_SECONDS:
            _write(_CLEAR)


def _on_terminal() -> bool:
    """A program that has replaced `sys.stderr`, as progress bars do, is drawing there itself."""
    capable = os.environ.get("TERM", "dumb") != "dumb" or "WT_SESSION" in os.environ
    return capable and sys.stderr is sys.__stderr__ and os.isatty(2)


def _write(text: str) -> None:
    with suppress(OSError):
        os.write(2, text.encode())
