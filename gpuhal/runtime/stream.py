"""Streams and events."""

from __future__ import annotations

from typing import NoReturn, Self

from gpuhal.runtime import selection
from gpuhal.runtime.device import SCOPE, Context, Device, Scope, context_of, leave_scope
from gpuhal.runtime.queue import Queue, wait_and_raise
from gpuhal.runtime.timeline import Mark


class Event:
    """A point in a stream's work. `Stream.record`, `Array.upload` and `Array.download` make them.

    >>> stream = gh.Stream()
    >>> start, end = stream.record(), stream.record()
    >>> end.seconds_since(start) >= 0, start.done
    (True, True)
    """

    __slots__ = ("_context", "_mark")

    def __init__(self, context: Context, queue: Queue) -> None:
        self._context = context
        self._mark: Mark = queue.timed_mark()

    @property
    def done(self) -> bool:
        """Whether the work before it has ended. It neither waits nor raises that work's errors."""
        return self._mark.queue.has_reached(self._mark.tick)

    def synchronize(self) -> None:
        """Wait for the work before it, and raise any error that this work found."""
        wait_and_raise(self._mark, op="Event.synchronize")

    def seconds_since(self, earlier: Event) -> float:
        """Synchronize with both events, and return the device's time between them."""
        if not isinstance(earlier, Event):
            raise TypeError(f"Event.seconds_since: expected an Event, got {earlier!r}")
        if earlier._context is not self._context:
            devices = f"{earlier._context.device.spec} and {self._context.device.spec}"
            raise ValueError(f"Event.seconds_since: the events are on two devices, {devices}")
        wait_and_raise(earlier._mark, self._mark, op="Event.seconds_since")
        return self._context.driver.seconds_between(earlier._mark.event, self._mark.event)


class Stream:
    """A sequence of work on a device, which may overlap with that of other streams.

    `with stream:` makes it and its device current, for this thread or task alone. Streams that
    share an array are ordered automatically, so results are those of the order of the calls.

    >>> x = gh.zeros(2, "int32")
    >>> with gh.Stream():
    ...     x[0] = 7
    >>> x.numpy()
    array([7, 0], dtype=int32)
    """

    __slots__ = ("__weakref__", "_context", "_queue")

    def __init__(self, device: selection.DeviceLike = None) -> None:
        self._context = context_of(selection.device(device))
        self._queue = self._context.spare_queue()

    def __del__(self) -> None:
        if hasattr(self, "_queue"):
            self._context.abandoned.append(self._queue)

    @property
    def device(self) -> Device:
        """The device that it runs on."""
        return self._context.device

    def record(self) -> Event:
        """Return an event after the work queued so far."""
        return Event(self._context, self._queue)

    def wait(self, event: Event) -> None:
        """Hold later work until the event. Only for another device's event does the host wait."""
        if not isinstance(event, Event):
            raise TypeError(f"Stream.wait: expected an Event, got {event!r}")
        self._queue.flush()
        self._queue.order_after(event._mark)

    def synchronize(self) -> None:
        """Wait for the work queued so far, and raise any error that it found."""
        self._queue.flush()
        wait_and_raise(self._queue.mark(), op="Stream.synchronize")

    def __enter__(self) -> Self:
        SCOPE.set(Scope(self.device, self._queue, self._context, SCOPE.get()))
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._queue.flush()
        finally:
            leave_scope()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Stream cannot be copied or pickled")

    def __repr__(self) -> str:
        return f"<Stream on {self.device.spec}>"
