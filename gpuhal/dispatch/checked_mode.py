"""Whether users' kernels run between guard bytes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gpuhal.runtime.activity import recording, setting
from gpuhal.runtime.queue import Queue, wait_and_raise

_QUEUES = ContextVar[set[Queue] | None]("gpuhal.checked", default=None)
"""Inside `gh.checked()`, the queues that it must wait for."""

if (_given := os.environ.get("GPUHAL_CHECKED") or "0") not in ("0", "1"):
    raise ValueError(f"GPUHAL_CHECKED must be 0 or 1, got {_given!r}")
in_every_thread = _given == "1"


def is_checked() -> bool:
    """Say whether checking is on for this thread or task."""
    return in_every_thread or _QUEUES.get() is not None


def await_at_end(queue: Queue) -> None:
    """Have the innermost `gh.checked()` wait for a queue, on which guards are being checked."""
    if (queues := _QUEUES.get()) is not None and not recording():
        queues.add(queue)


@contextmanager
def checked() -> Iterator[None]:
    """Catch kernels that write outside their arrays, in a `with` block, for a thread or task.

    Each array is moved between guard bytes for the launch. A stray write changes no other array,
    and is an `IndexError` at the next wait, or else at the end of the block, which waits. The bytes
    of `gh.empty`, and those around an array that is only read, are all 0xFF: NaN in a float, and -1
    in a signed integer. `GPUHAL_CHECKED=1` turns this on for a whole process.

    >>> fill = gh.Kernel("HAL_KERNEL void fill(HAL_GLOBAL f32 *y) { HAL_FOR(i, 4) y[i] = 1; }")
    >>> with gh.checked():
    ...     fill(gh.empty(3, "float32"), size=4)
    Traceback (most recent call last):
    IndexError: fill wrote past the end of y, at y[3]; y has 3 elements
    """
    queues: set[Queue] = set()
    with setting(_QUEUES, queues):
        yield
    if queues:
        wait_and_raise(*(queue.mark() for queue in tuple(queues)), op="checked")
