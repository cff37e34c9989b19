"""Trying code that only real hardware can prove, before a device first relies on it.

A trial does some work twice, the plain way and the fast way, and compares the bytes. Its verdict is
kept in the cache folder, until the device, its driver or the source changes. Each run has a private
`Context`, so it takes none of the user's locks, and shows in no profile or count of memory.
"""

import contextvars
import hashlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuhal.hal import CompileError, DeviceError
from gpuhal.hal.storage import cache_folder, evict, write_privately
from gpuhal.kernels.program import dialect
from gpuhal.runtime.activity import ACTIVITY, Activity
from gpuhal.runtime.device import Context, Device, private_context
from gpuhal.runtime.view import View

MOST_POLLS = 1 << 20
"""In a trial, a group stops waiting for another after this many attempts: about a second."""

_MOST_BYTES = 4 << 20
_PASSED = "passed"

_assumed: contextvars.ContextVar[Mapping["Trial", bool]] = contextvars.ContextVar(
    "gpuhal.trials",
    default={},  # noqa: B039  (it is never changed)
)
_verdicts: dict[tuple["Trial", Device], bool] = {}


@dataclass(frozen=True, eq=False)
class Trial:
    """The test of a fast way to do something that also has a plain way."""

    subject: str
    """What is on trial, as the warning names it."""
    source: Callable[[], str]
    """Returns the kernels' source."""
    work: Callable[[Context], Sequence[View]]
    """Returns contiguous results. It gets to choose its way by asking `passes`, as any op does."""

    def passes(self, context: Context) -> bool:
        """Say whether the device may take the fast way. If not, the first call warns."""
        if self in _assumed.get():
            return _assumed.get()[self]
        key = self, context.device
        if key not in _verdicts:
            path = self._entry(context)
            verdict = (path and _read(path)) or context.pool.with_room(lambda: self._try(context))
            _verdicts[key] = verdict == _PASSED
            if path:
                write_privately(path, verdict.encode())
                evict(path.parent, "*.txt", _MOST_BYTES)
            if verdict != _PASSED:
                again = f" To try again, delete {path}." if path else ""
                warnings.warn(
                    f"{self.subject} failed its check on {context.device.spec}: {verdict}. gpuhal "
                    f"uses plain kernels in its place, which are slower.{again}",
                    RuntimeWarning,
                    stacklevel=2,
                )
        return _verdicts[key]

    def _entry(self, context: Context) -> Path | None:
        device, compiler = context.device, context.driver.compiler
        facts = device.name, device.driver, compiler.identity, compiler.prelude, dialect()
        digest = hashlib.sha256("\0".join([*facts, self.subject, self.source()]).encode())
        folder = cache_folder("trials")
        return folder / f"{digest.hexdigest()}.txt" if folder else None

    def _try(self, context: Context) -> str:
        """Return the verdict. A failure of the plain way says nothing about the other."""
        expected = contextvars.Context().run(self._results, context.device, False)
        try:
            found = contextvars.Context().run(self._results, context.device, True)
        except (CompileError, DeviceError) as error:
            return str(error).splitlines()[0].rstrip(":.")
        return _PASSED if found == expected else "its results differ from the plain kernel's"

    def _results(self, device: Device, fast: bool) -> list[bytes]:
        _assumed.set({self: fast})
        ACTIVITY.set(Activity())
        with private_context(device) as context:
            return [_bytes_of(view) for view in self.work(context)]


def is_running() -> bool:
    """Say whether this thread is doing a trial's work."""
    return bool(_assumed.get())


def _bytes_of(view: View) -> bytes:
    host, queue = np.empty(view.nbytes, np.uint8), view.context.queue()
    queue.download(view.block, view.offset, host)
    queue.wait(queue.mark())
    return host.tobytes()


def _read(path: Path) -> str | None:
    try:
        return path.read_text("utf-8", "replace")
    except OSError:
        return None
