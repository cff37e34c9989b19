"""A stream's timeline: what keeps asynchronous work in program order.

Each piece of work gets the queue's next *tick*. A `Block` of memory remembers the tick of its last
write and of each queue's last use, and work that conflicts with another queue's first waits for a
*mark* there: a native event, with all that must happen once it ends. A queue's *clock* says how far
into the other queues its work is already ordered. That spares repeated waits, and tells which
errors a wait on the host must raise.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from gpuhal.hal import Dim3, HostBytes
from gpuhal.runtime.block import Block as Block
from gpuhal.runtime.block import Routine
from gpuhal.runtime.process import refuse_if_forked
from gpuhal.runtime.reports import SLOT_BYTES, Check, Describe, Reports, errors_in
from gpuhal.runtime.watchers import PROFILER, refuse_if_recording, timed_on_device

if TYPE_CHECKING:
    from gpuhal.runtime.device import Context
    from gpuhal.runtime.view import View

# A host that outruns the device is held back, since pending work takes memory.
_TICKS_BETWEEN_MARKS = 256
_MOST_PENDING_TICKS = 8192
_BYTES_BETWEEN_MARKS = 16 << 20
_MOST_STAGED_BYTES = 256 << 20
_STAGING_BLOCK = 1 << 20
_MOST_ERRORS_KEPT = 4096
_MOST_NOTES = 16
_LEAST_DIRECT_BYTES = 1 << 20


@dataclass(slots=True, eq=False)
class Mark:
    """A point in a queue that the host or another queue can wait for."""

    queue: Queue
    tick: int
    clock: dict[Queue, int]
    event: Any = None
    held: list[object] = field(default_factory=list)
    staged_bytes: int = 0
    checks: list[Check] = field(default_factory=list)
    callbacks: list[Callable[[], None]] = field(default_factory=list)


class Queue:
    """One native stream. All of a device's queues share one lock, released for a wait."""

    def __init__(self, context: Context, number: int) -> None:
        self.context = context
        self.number = number
        """Its place among its device's queues; the default one is 0."""
        self.pool = context.pool
        """Where work on this queue gets its memory."""
        self._driver = context.driver
        self._lock = context.lock
        self._pinned = context.pinned
        self._stream = context.driver.create_stream()
        self._tick = 0
        self._clock: dict[Queue, int] = {}  # replaced, never changed: marks share it
        self._next = Mark(self, 0, {})  # gathers what the next mark will carry
        self._pending: deque[Mark] = deque()
        self._latest = self._ended = Mark(self, 0, {})
        self._paced = 0  # the tick at the last look at how far ahead the host is
        self._unpaced_bytes = 0
        self._staging: HostBytes | None = None
        self._reports: Reports | None = None
        self._errors: list[tuple[int, Exception]] = []

    # Queuing work

    def launch(
        self,
        routine: Routine,
        grid: Dim3,
        block: Dim3,
        views: Sequence[View],
        scalars: Sequence[Any],
    ) -> None:
        """Queue a kernel. Every small op pays for each line here, so `_claim` is spelt out."""
        buffers, offsets = [], []
        with self._lock:
            tick = self._tick = self._tick + 1
            for view, written in zip(views, routine.written):  # noqa: B905  (strict= is slow)
                memory = view.block
                buffers.append(memory.buffer)
                offsets.append(view.offset)
                if written:
                    if memory.writer is not self or len(memory.uses) > 1:
                        self._take_over(memory)
                    memory.written = tick
                elif memory.writer is not self and memory.writer is not None:
                    self._order_after(memory.writer, memory.written)
                memory.uses[self] = tick
            arguments = routine.pack(*offsets, *scalars)
            if PROFILER.get() is None:
                self._driver.launch(self._stream, routine.handle, grid, block, buffers, arguments)
            else:
                nbytes = sum(view.distinct_bytes() for view in views)
                with timed_on_device(self, "kernel", nbytes, detail=routine.name):
                    handle = routine.handle
                    self._driver.launch(self._stream, handle, grid, block, buffers, arguments)
        if tick - self._paced >= _TICKS_BETWEEN_MARKS:
            self.pace()

    def copy(self, target: View, source: View) -> None:
        """Queue a copy between contiguous views of as many bytes, neither empty nor overlapping."""
        ends = target.block.buffer, target.offset, source.block.buffer, source.offset
        with self._lock:
            self._claim((source.block,), (target.block,))
            with timed_on_device(self, "copy", 2 * source.nbytes):
                self._driver.copy(self._stream, *ends, source.nbytes)
        self.pace()

    def submit(
        self,
        work: Callable[[Any], object],
        steps: int,
        reads: Iterable[Block],
        writes: Iterable[Block],
    ) -> None:
        """Have `work` give the driver's stream `steps` commands. The caller must then `pace`.

        `work` is kept alive until they end.
        """
        with self._lock:
            self._tick += steps
            self._claim(reads, writes)
            self._next.held.append(work)
            work(self._stream)

    def write(self, target: View, host: HostBytes) -> None:
        """Queue a copy into a contiguous view. `host` may change on return."""
        large = host.size >= _LEAST_DIRECT_BYTES
        if large and target.block.uses.keys() <= {self} and self.is_idle():
            # There is nothing to wait behind, so waiting for one copy beats making two.
            self.upload(target.block, target.offset, host)
            self.wait(self.mark())
        else:
            self.stage(target.block, target.offset, host)

    def upload(self, block: Block, offset: int, host: HostBytes) -> None:
        """Queue a copy of `host`, which must not change until it ends."""
        with self._lock:
            self._claim((), (block,))
            with timed_on_device(self, "upload", host.size):
                self._note_transfer(
                    host, self._driver.upload(self._stream, block.buffer, offset, host)
                )
        self.pace()

    def stage(self, block: Block, offset: int, host: HostBytes) -> None:
        """Queue a copy of what `host` holds now."""
        while host.size:
            piece = self._take_staging(host.size)
            piece[:] = host[: piece.size]
            self.upload(block, offset, piece)
            host, offset = host[piece.size :], offset + piece.size

    def _take_staging(self, nbytes: int) -> HostBytes:
        """Return pinned memory of at most this size."""
        with self._lock:
            if self._staging is None or not self._staging.size:
                self._staging = self._pinned.take(_STAGING_BLOCK)
            count = min(nbytes, self._staging.size)
            piece, self._staging = self._staging[:count], self._staging[count + -count % 64 :]
        return piece

    def download(
        self, block: Block, offset: int, host: HostBytes, then: Callable[[], None] | None = None
    ) -> None:
        """Queue a copy into `host`. `then` runs before any wait for the copy returns."""
        with self._lock:
            self._claim((block,), ())
            with timed_on_device(self, "download", host.size):
                self._note_transfer(
                    host, self._driver.download(self._stream, block.buffer, offset, host)
                )
            if then:
                self._next.callbacks.append(then)
        self.pace()

    def _note_transfer(self, host: HostBytes, copying: object) -> None:
        self._next.held += host, copying
        self._next.staged_bytes += host.size
        self._unpaced_bytes += host.size

    @property
    def native(self) -> Any:
        """The driver's stream."""
        return self._stream

    def claim(self, reads: Iterable[Block], writes: Iterable[Block]) -> None:
        """Count what outsiders have queued on `native` so far as work that uses these blocks."""
        with self._lock:
            self._claim(reads, writes)

    def hold(self, tick: int, thing: object) -> None:
        """Keep `thing` alive until the work up to a tick ends. Finalisers call it: no lock."""
        if self._ended.tick < tick:
            coming, latest = self._next, self._latest
            (latest if latest.tick >= tick else coming).held.append(thing)

    def order_after_writer(self, block: Block) -> None:
        """Order later work after the last write to `block`, as reading it would."""
        with self._lock:
            self._claim((block,), ())

    def _claim(self, reads: Iterable[Block], writes: Iterable[Block]) -> None:
        """Give the next piece of work its tick, after the waits that its blocks call for."""
        tick = self._tick = self._tick + 1
        for block in reads:
            if block.writer is not self and block.writer is not None:
                self._order_after(block.writer, block.written)
            block.uses[self] = tick
        for block in writes:
            if block.writer is not self or len(block.uses) > 1:
                self._take_over(block)
            block.uses[self] = block.written = tick

    def _take_over(self, block: Block) -> None:
        """Become a block's writer, after every other queue's use of it."""
        for queue, used in block.uses.items():
            if queue is not self:
                self._order_after(queue, used)
        block.uses = {}
        block.writer = self

    def _order_after(self, other: Queue, tick: int) -> None:
        if self._clock.get(other, 0) < tick:
            self._join(other.mark_reaching(tick))

    def _join(self, mark: Mark) -> None:
        if mark.tick > mark.queue._ended.tick:
            self._driver.wait(self._stream, mark.event)
        clock = dict(self._clock)
        for queue, tick in (*mark.clock.items(), (mark.queue, mark.tick)):
            if queue is not self and clock.get(queue, 0) < tick:
                clock[queue] = tick
        self._clock = clock

    def order_after(self, mark: Mark) -> None:
        """Order later work after a mark. No driver can wait for another's, so the host does."""
        refuse_if_forked()
        refuse_if_recording("waits for an event")
        if mark.queue._driver is not self._driver:
            mark.queue.wait(mark)
        with self._lock:
            self._tick += 1
            self._join(mark)
        self.pace()

    def pace(self) -> None:
        """Hold back a host that is far ahead of the device."""
        ticks = self._tick - self._paced
        if ticks < _TICKS_BETWEEN_MARKS and self._unpaced_bytes < _BYTES_BETWEEN_MARKS:
            return
        self._paced, self._unpaced_bytes = self._tick, 0
        self.mark()
        with self._lock:
            self._poll()
            # The newest mark is left out, so that one large copy never waits for itself.
            older = list(self._pending)[:-1]
        staged = 0
        for mark in reversed(older):
            staged += mark.staged_bytes
            if self._tick - mark.tick >= _MOST_PENDING_TICKS or staged > _MOST_STAGED_BYTES:
                self.wait(mark)
                return

    # Marks

    def timed_mark(self) -> Mark:
        """Return a new mark that the device timestamps."""
        refuse_if_recording("makes an event")
        mark = self.mark(timed=True)
        self.pace()
        return mark

    def mark(self, *, timed: bool = False) -> Mark:
        """Return a mark after all the work queued so far."""
        refuse_if_forked()
        with self._lock:
            if timed:
                self._poll()
                self._tick += 1
            elif self._latest.tick == self._tick:
                return self._latest
            mark = self._next
            if mark.checks and self._reports:
                mark.held.append(self._reports.fetch(mark.checks))
            mark.event = self._driver.record(self._stream, timed)
            mark.tick, mark.clock = self._tick, self._clock
            self._next = Mark(self, 0, {})
            self._pending.append(mark)
            self._latest = mark
            return mark

    def mark_reaching(self, tick: int) -> Mark:
        """Return the earliest mark at or after a tick, so that waiting for it loses no overlap."""
        with self._lock:
            if self._ended.tick >= tick:
                return self._ended
            if self._latest.tick < tick:
                return self.mark()
            return self._pending[bisect_left(self._pending, tick, key=lambda mark: mark.tick)]

    def wait(self, mark: Mark) -> None:
        """Block until one of this queue's marks has ended. Errors stay for `take_errors`."""
        refuse_if_forked()
        if mark.tick > self._ended.tick:
            self._driver.synchronize(mark.event)
        self._settle(mark)

    def has_reached(self, tick: int) -> bool:
        """Say, without waiting, whether the work up to a tick has ended."""
        refuse_if_forked()
        if self._ended.tick < tick:
            with self._lock:
                self.mark_reaching(tick)
                self._poll()
        return self._ended.tick >= tick

    def is_idle(self) -> bool:
        """Say, without waiting, whether all the work queued so far has ended."""
        return self.has_reached(self._tick)

    def _poll(self) -> None:
        while self._pending and self._driver.is_done(self._pending[0].event):
            self._settle(self._pending[0])

    def _settle(self, mark: Mark) -> None:
        """Finish what an ended mark implies, here and in the queues that it is ordered after."""
        for queue, tick in mark.clock.items():
            if queue._ended.tick < tick:
                queue._retire(tick)
        self._retire(mark.tick)

    def _retire(self, tick: int) -> None:
        with self._lock:
            while self._pending and self._pending[0].tick <= tick:
                mark = self._pending[0]
                for callback in mark.callbacks:
                    callback()
                while mark.checks:
                    self._read_report(mark.checks.pop())
                mark.callbacks, mark.held = [], []
                self._ended = self._pending.popleft()

    # Errors found on the device

    def open_report(self) -> tuple[Block, int]:
        """Return the block and offset of a clean slot. The op must then call `close_report`."""
        while True:
            with self._lock:
                if self._reports is None:
                    self._reports = Reports(self._driver, self._stream, self._pinned.take)
                if self._reports.free_offsets:
                    return Block(self._reports.buffer, SLOT_BYTES), self._reports.free_offsets.pop()
                oldest = self._pending[0] if self._pending else self.mark()
            self.wait(oldest)

    def close_report(self, offset: int, describe: Describe, outputs: Iterable[Block]) -> None:
        """Have the slot read once the kernels queued so far have ended.

        The check counts as a write to the op's outputs, so whoever uses those is ordered after it.
        """
        with self._lock:
            self._claim((), outputs)
            self._next.checks.append(Check(self._tick, offset, describe))

    def check_slots(
        self, block: Block, offset: int, describes: Sequence[Describe], outputs: Iterable[Block]
    ) -> None:
        """Like `close_report`, for a row of slots that the caller owns and clears."""
        with self._lock:
            self._claim((block,), outputs)
            while describes:
                words = self._take_staging(len(describes) * SLOT_BYTES)
                self._note_transfer(
                    words, self._driver.download(self._stream, block.buffer, offset, words)
                )
                self._next.callbacks.append(partial(self._read_slots, self._tick, words, describes))
                describes, offset = describes[words.size // SLOT_BYTES :], offset + words.size

    def _read_slots(self, tick: int, words: HostBytes, describes: Sequence[Describe]) -> None:
        for error in errors_in(words, describes):
            self._keep(tick, error)

    def defer(self, error: Exception, outputs: Iterable[Block]) -> None:
        """Treat an error that the host found as one found on the device, at this point."""
        with self._lock:
            self._claim((), outputs)
            self._keep(self._tick, error)

    def _read_report(self, check: Check) -> None:
        assert self._reports
        if error := self._reports.read(check):
            self._keep(check.tick, error)
            self._tick += 1
            self._next.held.append(self._reports.clear(check.offset))
        self._reports.free_offsets.append(check.offset)

    def _keep(self, tick: int, error: Exception) -> None:
        insort(self._errors, (tick, error), key=lambda entry: entry[0])
        # A loop that fails and never waits must not fill memory. Keeping the last error as well as
        # the first ones means that no wait ordered after all of them can pass silently.
        del self._errors[_MOST_ERRORS_KEPT:-1]

    @property
    def has_errors(self) -> bool:
        """Whether some error has been found and not yet raised."""
        return bool(self._errors)

    def take_errors(self, mark: Mark) -> list[Exception]:
        """Remove and return the errors of all the work that an ended mark is ordered after."""
        taken: list[Exception] = []
        for queue, reached in (*mark.clock.items(), (self, mark.tick)):
            if queue._errors:
                with queue._lock:
                    taken += (error for tick, error in queue._errors if tick <= reached)
                    queue._errors = [entry for entry in queue._errors if entry[0] > reached]
        return taken


def wait_and_take_errors(marks: Sequence[Mark]) -> list[Exception]:
    """Block until the marks have ended, and return the errors that the user has yet to see."""
    for mark in marks:
        mark.queue.wait(mark)
    return [error for mark in marks for error in mark.queue.take_errors(mark)]


def wait_and_raise(*marks: Mark) -> None:
    """Wait as a user does: raise the first error found on the device, with any others as notes."""
    refuse_if_recording("waits for the device")
    if errors := wait_and_take_errors(marks):
        for other in errors[1 : 1 + _MOST_NOTES]:
            errors[0].add_note(f"Another op failed too: {type(other).__name__}: {other}")
        if len(errors) > 1 + _MOST_NOTES:
            errors[0].add_note(f"So did at least {len(errors) - 1 - _MOST_NOTES} more.")
        raise errors[0]
