"""CuPy's streams and events, over ours. Streams that share an array are always ordered."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import replace
from typing import ClassVar, Self
from weakref import WeakValueDictionary

from gpuhal.runtime import selection, stream
from gpuhal.runtime.device import SCOPE, Context, context_of
from gpuhal.runtime.queue import Queue

__all__ = ["Event", "Stream", "get_current_stream", "get_elapsed_time"]


class Event:
    """A point in a stream's work, once recorded. Its options, which are hints, change nothing."""

    def __init__(self, block: bool = False, disable_timing: bool = False) -> None:
        self._recorded: stream.Event | None = None

    @property
    def done(self) -> bool:
        """Whether the work before it has ended."""
        return self._recorded is None or self._recorded.done

    def record(self, stream: stream.Stream | None = None) -> None:
        """Put it after the work so far on a stream, by default the current one."""
        self._recorded = _record(stream or get_current_stream())

    def synchronize(self) -> None:
        """Wait for the work before it."""
        if self._recorded:
            self._recorded.synchronize()


_record = stream.Stream.record


class Stream(stream.Stream):
    """A `gh.Stream` on the current device, with CuPy's methods.

    With `null` or `ptds` it is the default stream of whichever device is current, as `Stream.null`
    is. `non_blocking` changes nothing, since only shared arrays order one stream after another.
    """

    __slots__ = ("_own",)

    null: ClassVar[Stream]
    ptds: ClassVar[Stream]

    def __init__(self, null: bool = False, non_blocking: bool = False, ptds: bool = False) -> None:
        self._own: tuple[Context, Queue] | None = None
        if not (null or ptds):
            context = context_of(selection.device())
            self._own = context, context.spare_queue()
            _streams[self._queue] = self

    def __del__(self) -> None:
        if getattr(self, "_own", None):
            super().__del__()

    @property
    def _context(self) -> Context:  # type: ignore[override]
        return self._own[0] if self._own else context_of(selection.device())

    @property
    def _queue(self) -> Queue:  # type: ignore[override]
        return self._own[1] if self._own else self._context.default_queue

    @property
    def done(self) -> bool:
        """Whether all its work has ended."""
        self._queue.flush()
        return self._queue.has_reached(self._queue.mark().tick)

    def record(self, event: Event | None = None) -> Event:  # type: ignore[override]
        """Record an event, or a new one, after the work so far, and return it."""
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Hold later work until the event."""
        if event._recorded:
            self.wait(event._recorded)

    def use(self) -> Self:
        """Make it current for this thread or task, until the enclosing `with` block ends."""
        get_current_stream()._queue.flush()
        SCOPE.set(replace(SCOPE.get(), queue=self._queue, context=self._context))
        _in_use.set(self)
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, stream.Stream) and other._queue is self._queue

    def __hash__(self) -> int:
        return hash(self._queue)


class _Borrowed(Stream):
    """Stands for a plain `gh.Stream`, which goes on owning its queue."""

    __slots__ = ()

    def __init__(self, context: Context, queue: Queue) -> None:
        self._own = context, queue

    def __del__(self) -> None:
        pass


Stream.null = Stream.ptds = Stream(null=True)
_streams: WeakValueDictionary[Queue, Stream] = WeakValueDictionary()
_in_use: ContextVar[Stream] = ContextVar("gpuhal.stream_in_use")  # this only keeps it alive


def get_current_stream() -> Stream:
    """Return the stream that work on the current device goes to."""
    scope, context = SCOPE.get(), context_of(selection.device())
    if scope.context is not context or scope.queue is None or scope.queue is context.default_queue:
        return Stream.null
    return _streams.get(scope.queue) or _Borrowed(context, scope.queue)


def get_elapsed_time(start_event: Event, end_event: Event) -> float:
    """Wait for two events, and return the milliseconds between them."""
    if not (start_event._recorded and end_event._recorded):
        raise ValueError("get_elapsed_time: both events must have been recorded")
    return 1000 * end_event._recorded.seconds_since(start_event._recorded)
