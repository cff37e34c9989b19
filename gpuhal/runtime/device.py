"""A device as users see it, and the state behind an open one."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Lock, RLock
from typing import Self

from gpuhal.hal import Capabilities, DeviceInfo, Error
from gpuhal.runtime import pickles, sanitizing
from gpuhal.runtime.activity import ACTIVITY, recording, refuse_if_recording
from gpuhal.runtime.memory import Memory
from gpuhal.runtime.pinned import MOST_CACHED, PinnedPool
from gpuhal.runtime.pool import Pool
from gpuhal.runtime.process import holds_driver_state, refuse_if_forked
from gpuhal.runtime.queue import Queue, wait_and_raise, wait_and_take_errors
from gpuhal.runtime.shutdown import finish_at_exit
from gpuhal.runtime.timeline import Mark

_MOST_ABANDONED_QUEUES = 32


@dataclass(frozen=True, slots=True)
class Scope:
    """What the innermost `with` block made current. Each thread and task has its own chain."""

    device: Device | None = None
    queue: Queue | None = None
    context: Context | None = None
    """The context that `queue` belongs to."""
    outer: Scope | None = None


SCOPE = ContextVar("gpuhal.scope", default=Scope())  # noqa: B039  (it is frozen)


def leave_scope() -> None:
    """End the innermost `with` block."""
    SCOPE.set(SCOPE.get().outer or Scope())


class Context:
    """An open device: its driver, pools and queues."""

    def __init__(self, device: Device, info: DeviceInfo) -> None:
        self.device = device
        self.capabilities = info.capabilities
        self.driver = info.open()
        self.lock = RLock()
        """Held for each call to the driver, and by an op whose steps no other thread may split."""
        self.pool = Pool(self.driver, info.capabilities, self.lock, device.spec)
        self.pinned = PinnedPool(self.driver)
        self.default_queue = self._new_queue(0)
        self._queues = [self.default_queue]
        self.abandoned: deque[Queue] = deque()
        """Queues whose `Stream` was dropped. Their work still runs, and they get reused."""
        sanitizing.note_launches(self.driver, device.platform, info.driver)
        holds_driver_state(self)
        finish_at_exit(self)

    def queue(self) -> Queue:
        """Return the queue for an op on this device: the current one if it is this device's."""
        refuse_if_forked()
        if (recorder := ACTIVITY.get().recorder) is not None and recording():
            stand_in: Queue = recorder.queue_for(self)
            return stand_in
        scope = SCOPE.get()
        return scope.queue if scope.context is self and scope.queue else self.default_queue

    def _new_queue(self, number: int) -> Queue:
        label = f"{self.device.spec} stream {number}"
        return Queue(self.driver, self.capabilities, self.lock, self.pool, self.pinned, label)

    def spare_queue(self) -> Queue:
        """Return a queue that no stream uses."""
        refuse_if_forked()
        crowded = len(self.abandoned) >= _MOST_ABANDONED_QUEUES
        for _ in range(len(self.abandoned)):
            with self.lock:
                if not self.abandoned:
                    break
                queue = self.abandoned.popleft()
            if crowded:
                queue.wait(queue.mark())
            if queue.is_idle() and not queue.has_errors:
                return queue
            self.abandoned.append(queue)
        with self.lock:
            if crowded and self.abandoned:  # all hold errors that nobody has waited for
                return self.abandoned.popleft()
            self._queues.append(self.pool.with_room(lambda: self._new_queue(len(self._queues))))
            return self._queues[-1]

    def marks(self) -> list[Mark]:
        """Return marks after all the work queued so far."""
        return [queue.mark() for queue in tuple(self._queues)]

    def finish(self) -> list[str]:
        """Wait for all its work, and describe the errors that nobody has seen."""
        try:
            errors = wait_and_take_errors(self.marks())
        except Error as error:
            errors = [error]
        heading = f"an error on {self.device.spec} was never waited for"
        return [f"{heading}: {type(unseen).__name__}: {unseen}" for unseen in errors]


open_contexts: list[Context] = []


class Device:
    """A GPU or CPU. Get one from `gh.device` or `gh.devices`; there is one object for each.

    `with device:` makes it current, for this thread or task alone.

    >>> with gh.device() as device:
    ...     gh.zeros(3).device is device
    True
    """

    __slots__ = ("_context", "_info", "_opening", "_platform", "_spec")

    def __init__(self, platform: str, spec: str, info: DeviceInfo) -> None:
        self._platform = platform
        self._spec = spec
        self._info = info
        self._opening = Lock()
        self._context: Context | None = None

    @property
    def platform(self) -> str:
        """`"cuda"`, `"hip"`, `"opencl"`, or an installed platform's name."""
        return self._platform

    @property
    def spec(self) -> str:
        """The text that `gh.device` takes for this device, such as `"cuda:0"`."""
        return self._spec

    @property
    def name(self) -> str:
        """The vendor's name for it."""
        return self._info.name

    @property
    def driver(self) -> str:
        """The driver's name and version."""
        return self._info.driver

    @property
    def capabilities(self) -> Capabilities:
        """Its limits and features."""
        return self._info.capabilities

    @property
    def memory(self) -> Memory:
        """Its memory statistics and limit."""
        context = context_of(self)
        return Memory(context.pool, context.pinned.trim)

    def synchronize(self) -> None:
        """Wait for the work on all its streams, and raise any error that it found."""
        if self._context:
            refuse_if_recording("waits for the device", "Device.synchronize")
            self._context.pool.flush()
            wait_and_raise(*self._context.marks())
            self._context.pinned.trim(MOST_CACHED)

    def __enter__(self) -> Self:
        outer = SCOPE.get()
        SCOPE.set(Scope(self, outer.queue, outer.context, outer))
        return self

    def __exit__(self, *_: object) -> None:
        leave_scope()

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> pickles.Reduced:
        return pickles.reduced("Device", spec=self._spec)

    def __repr__(self) -> str:
        return f"<Device {self._spec} ({self.name})>"


@contextmanager
def private_context(device: Device) -> Iterator[Context]:
    """Open a device once more, for work that must not touch the user's streams and pool."""
    context = Context(device, device._info)
    try:
        yield context
    finally:
        context.pool.shrink(0)
        context.pinned.trim()


def context_of(device: Device) -> Context:
    """Return the state behind a device, opening it on first use."""
    if device._context is None:
        refuse_if_forked()
        with device._opening:
            if device._context is None:
                device._context = Context(device, device._info)
                open_contexts.append(device._context)
    return device._context
