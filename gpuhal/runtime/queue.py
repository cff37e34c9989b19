"""Giving a stream its work, after the waits that program order calls for."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from threading import RLock
from typing import Any, Protocol

from gpuhal.hal import Capabilities, Dim3, Driver, HostBytes, Routine
from gpuhal.runtime.activity import (
    ACTIVITY,
    UNTIMED,
    Timer,
    announce,
    op_recorder,
    refuse_if_recording,
    timed_by,
)
from gpuhal.runtime.block import WATCHED, Block
from gpuhal.runtime.pinned import PinnedPool
from gpuhal.runtime.pool import Pool
from gpuhal.runtime.process import refuse_if_forked
from gpuhal.runtime.reports import SLOT_BYTES, Check, Describe, Reports, errors_in
from gpuhal.runtime.steps import Buffer, LibraryCommand, LoadedKernel, Slice, Step, StepKind, issue
from gpuhal.runtime.timeline import Mark, Timeline

Work = Callable[[Any, Sequence[Any]], None]
"""Gives commands to a driver's stream. It gets that, and the buffers of the blocks that it uses."""

_MOST_NOTES = 16
# A host that outruns the device is held back, since pending work takes memory.
_TICKS_BETWEEN_MARKS = 256
_MOST_PENDING_TICKS = 8192
_BYTES_BETWEEN_MARKS = 16 << 20
_MOST_STAGED_BYTES = 256 << 20
_STAGING_BLOCK = 1 << 20
_LEAST_DIRECT_BYTES = 1 << 20


class Region(Protocol):
    """What a queue needs of `gpuhal.runtime.view.View`."""

    block: Block
    offset: int

    def distinct_bytes(self) -> int: ...


class Queue(Timeline):
    """One native stream, as ops see it."""

    def __init__(
        self,
        driver: Driver,
        capabilities: Capabilities,
        lock: RLock,
        pool: Pool,
        pinned: PinnedPool,
        label: str,
    ) -> None:
        super().__init__(driver, lock, capabilities.kind, label)
        self.pool = pool
        """Where work on this queue gets its memory."""
        self._pinned = pinned
        self._paced = 0  # the tick at the last look at how far ahead the host is
        self._unpaced_bytes = 0
        self._staging: HostBytes | None = None
        self._slots: Block | None = None

    def launch(
        self,
        kernel: LoadedKernel,
        grid: Dim3,
        block: Dim3,
        views: Sequence[Region],
        scalars: Sequence[Any],
    ) -> None:
        """Queue a kernel."""
        if recorder := op_recorder():
            scalars = recorder.launch(kernel, grid, block, views, scalars)
        if kernel.awaited:
            pairs = zip(views, kernel.passes, strict=True)
            kernel.count_launch(sum(count * view.distinct_bytes() for view, count in pairs))
        arguments = kernel.pack(*[view.offset for view in views], *scalars)
        timer: Timer = UNTIMED
        if (activity := ACTIVITY.get()).observers:
            slices = _slices(views, kernel.written)
            launch = kernel, grid, block, tuple(scalars)
            step = Step(activity.op or kernel.name, "kernel", slices, *launch, detail=kernel.name)
            timer = timed_by(announce(step, self))
        with self._lock:
            pointers = self._claim_each([view.block for view in views], kernel.written, 1)
            with timer:
                self.driver.launch(self.native, kernel.handle, grid, block, pointers, arguments)
        self.pace()

    def call(
        self, library: str, routine: Routine, views: Sequence[Region], written: Sequence[bool]
    ) -> None:
        """Queue a library's routine."""
        if recorder := op_recorder():
            recorder.call(library, routine, views, written)
        timer: Timer = UNTIMED
        if (activity := ACTIVITY.get()).observers:
            slices = _slices(views, written)
            step = Step(activity.op or library, "library", slices, detail=library, routine=routine)
            timer = timed_by(announce(step, self))
        with self._lock:
            buffers = self._claim_each([view.block for view in views], written, 1)
            command = LibraryCommand(routine, buffers, [view.offset for view in views])
            with timer:
                issue(self.driver, self.native, command)
        self.pace()

    def copy(self, target: Region, source: Region) -> None:
        """Queue a copy between contiguous views of as many bytes, neither empty nor overlapping."""
        if recorder := op_recorder():
            recorder.copy(target, source)
        ends = target.block.buffer, target.offset, source.block.buffer, source.offset
        nbytes = source.distinct_bytes()
        with self._lock:
            self._claim((source.block,), (target.block,))
            with self._observed("copy", nbytes, written=(True, False)):
                self.driver.copy(self.native, *ends, nbytes)
        self.pace()

    def _observed(self, kind: StepKind, nbytes: int, written: Sequence[bool]) -> Timer:
        """Tell the observers of a copy. `written` has an entry for each end on the device."""
        activity = ACTIVITY.get()
        if not activity.observers:
            return UNTIMED
        slices = tuple(Slice(Buffer("captured", nbytes), 0, nbytes, each) for each in written)
        return timed_by(announce(Step(activity.op or kind, kind, slices), self))

    def submit(
        self,
        work: Work,
        steps: int,
        blocks: Sequence[Block],
        written: Sequence[bool],
        report: tuple[int, Describe] | None = None,
    ) -> None:
        """Have `work` queue so many steps, and keep it alive until they end. Then call `pace`.

        `report` has the offset and the description of a slot to close, as by `close_report`.
        """
        with self._lock:
            try:
                buffers = self._claim_each(blocks, written, steps or 1)
            finally:  # before the work, so that a launch that fails does not lose the slot
                if report:
                    self._next.checks.append(Check(self._tick, *report))
            self._next.held.append(work)
            work(self.native, buffers)

    def write(self, target: Region, host: HostBytes) -> None:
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
            with self._observed("upload", host.size, written=(True,)):
                self._transfer(self.driver.upload, block, offset, host)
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
            with self._observed("download", host.size, written=(False,)):
                self._transfer(self.driver.download, block, offset, host)
            if then:
                self._next.callbacks.append(then)
        self.pace()

    def peek(self, source: Region, nbytes: int) -> HostBytes:
        """Queue a copy of one element to the host, which is no step of any op, and return that."""
        with self._lock:
            host = self._take_staging(nbytes)
            self._claim((source.block,), ())
            started = self.driver.download(self.native, source.block.buffer, source.offset, host)
            self._next.held.extend((host, started))
        return host

    def _transfer(
        self, start: Callable[..., object], block: Block, offset: int, host: HostBytes
    ) -> None:
        _note_unrepeatable()
        self._next.held.append(host)
        self._next.held.append(start(self.native, block.buffer, offset, host))
        self._next.staged_bytes += host.size
        self._unpaced_bytes += host.size

    def claim(self, reads: Iterable[Block], writes: Iterable[Block]) -> None:
        """Count what outsiders have queued on `native` so far as work that uses these blocks."""
        with self._lock:
            self._claim(reads, writes)

    def order_after_writer(self, block: Block) -> None:
        """Order later work after the last write to `block`, as reading it would."""
        with self._lock:
            self._claim((block,), ())

    def _claim(self, reads: Iterable[Block], writes: Iterable[Block], steps: int = 1) -> None:
        read, written = [*reads], [*writes]
        self._claim_each(read + written, [False] * len(read) + [True] * len(written), steps)

    def _claim_each(
        self, blocks: Sequence[Block], written: Sequence[bool], steps: int
    ) -> list[Any]:
        """Give the next work its tick, after the waits that its blocks call for. Return buffers."""
        if (pending := self.pool.pending) and (pending.arrays or pending.watchers):
            # Every write comes this way, so no pending expression can read an input too late.
            for block in compress(blocks, written):
                pending.before_write(block)
        if WATCHED:
            for block in compress(blocks, written):
                if watcher := WATCHED.get(block):
                    watcher.before_write(self)
        tick = self._tick = self._tick + steps
        buffers = []
        place = 0  # quicker than `zip`, and every small op comes this way
        for block in blocks:
            buffers.append(block.buffer)
            if written[place]:
                if block.writer is not self or len(block.uses) > 1:
                    self._take_over(block)
                block.written = tick
            elif block.writer is not self and block.writer is not None:
                self._order_after(block.writer, block.written)
            block.uses[self] = tick
            place += 1  # noqa: SIM113
        return buffers

    def _take_over(self, block: Block) -> None:
        """Become a block's writer, after every other queue's use of it."""
        for queue, used in block.uses.items():
            if queue is not self:
                self._order_after(queue, used)
        block.uses = {self: self._tick}
        block.writer, block.written = self, self._tick

    def order_after(self, mark: Mark) -> None:
        """Order later work after a mark. No driver can wait for another's, so the host does."""
        refuse_if_forked()
        refuse_if_recording("waits for an event", "Stream.wait")
        if mark.queue.driver is not self.driver:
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

    def flush(self) -> None:
        """Launch the elementwise work that is pending here."""
        self.pool.flush(self)

    def timed_mark(self) -> Mark:
        """Return a new mark that the device timestamps."""
        refuse_if_recording("makes an event", "Stream.record")
        self.flush()
        mark = self.mark(timed=True)
        self.pace()
        return mark

    # Errors found on the device

    def open_report(self) -> tuple[Block, int]:
        """Return the block and offset of a clean slot. The op must then call `close_report`."""
        while True:
            with self._lock:
                if self._reports is None or self._slots is None:
                    make = partial(Reports, self.driver, self.native, self._pinned.take)
                    reports = self.pool.with_room(make)
                    self._reports, self._slots = reports, Block(reports.buffer, reports.nbytes)
                if self._reports.free_offsets:
                    slot = self._slots, self._reports.free_offsets.pop()
                    if recorder := op_recorder():
                        recorder.opened_report(*slot)
                    return slot
                oldest = self._pending[0] if self._pending else self.mark()
            self.wait(oldest)

    def close_report(self, offset: int, describe: Describe, outputs: Sequence[Region]) -> None:
        """Have the slot read once the kernels queued so far have ended.

        The check counts as a write to the op's outputs, so whoever uses those is ordered after it.
        """
        with self._lock:
            try:
                self._claim_each([view.block for view in outputs], [True] * len(outputs), 1)
            finally:
                self._next.checks.append(Check(self._tick, offset, describe))
        if recorder := op_recorder():
            recorder.close_report(offset, describe, outputs)

    def check_slots(
        self, block: Block, offset: int, describes: Sequence[Describe], outputs: Iterable[Block]
    ) -> None:
        """Like `close_report`, for a row of slots that the caller owns and clears."""
        with self._lock:
            self._claim((block,), outputs)
            while describes:
                words = self._take_staging(len(describes) * SLOT_BYTES)
                self._transfer(self.driver.download, block, offset, words)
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


def _slices(views: Sequence[Region], written: Sequence[bool]) -> tuple[Slice, ...]:
    buffers = {view.block: Buffer("captured", view.block.nbytes) for view in views}
    return tuple(
        Slice(buffers[view.block], view.offset, view.distinct_bytes(), is_written)
        for view, is_written in zip(views, written, strict=True)
    )


def _note_unrepeatable() -> None:
    if recorder := op_recorder():
        recorder.refuse("involves the host")


def wait_and_take_errors(marks: Sequence[Mark]) -> list[Exception]:
    """Block until the marks have ended, and return the errors that the user has yet to see."""
    for mark in marks:
        mark.queue.wait(mark)
    return [error for mark in marks for error in mark.queue.take_errors(mark)]


def wait_and_raise(*marks: Mark, op: str = "") -> None:
    """Wait as a user does: raise the first error found on the device, with any others as notes."""
    refuse_if_recording("waits for the device", op)
    if errors := wait_and_take_errors(marks):
        for other in errors[1 : 1 + _MOST_NOTES]:
            errors[0].add_note(f"Another op failed too: {type(other).__name__}: {other}")
        if len(errors) > 1 + _MOST_NOTES:
            errors[0].add_note(f"So did at least {len(errors) - 1 - _MOST_NOTES} more.")
        raise errors[0]
