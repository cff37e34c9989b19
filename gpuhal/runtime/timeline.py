"""A stream's timeline: what keeps asynchronous work in program order.

Each piece of work gets the queue's next *tick*. A `Block` of memory remembers the tick of its last
write and of each queue's last use, and work that conflicts with another queue's first waits for a
*mark* there: a native event, with all that must happen once it ends. A queue's *clock* says how far
into the other queues its work is already ordered. That spares repeated waits, and tells which
errors a wait on the host must raise.

Ctrl-C can strike at the start of any function and after any call to C. So here and in the pools,
changes that belong together have no call between them, and a record goes once it is dealt with.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import RLock
from typing import Any

from gpuhal.hal import Driver
from gpuhal.runtime.process import refuse_if_forked
from gpuhal.runtime.reports import Check, Reports
from gpuhal.runtime.waiting import wait_for

_MOST_ERRORS_KEPT = 4096


@dataclass(slots=True, eq=False)
class Mark:
    """A point in a queue that the host or another queue can wait for."""

    queue: Timeline
    tick: int
    clock: dict[Timeline, int]
    event: Any = None
    held: list[object] = field(default_factory=list)
    staged_bytes: int = 0
    checks: list[Check] = field(default_factory=list)
    callbacks: list[Callable[[], None]] = field(default_factory=list)


class Timeline:
    """A native stream's marks and errors. A device's streams share a lock, released for a wait."""

    def __init__(self, driver: Driver, lock: RLock, kind: str, label: str) -> None:
        self.label = label
        """What a profile calls it."""
        self.driver = driver
        self._on_cpu = kind == "cpu"
        self._lock = lock
        self.native = driver.create_stream()
        """The driver's own stream."""
        self._tick = 0
        self._clock: dict[Timeline, int] = {}  # replaced, never changed: marks share it
        self._next = Mark(self, 0, {})  # gathers what the next mark will carry
        self._pending: deque[Mark] = deque()
        self._latest = self._ended = Mark(self, 0, {})
        self._reports: Reports | None = None
        self._errors: list[tuple[int, Exception]] = []

    def hold(self, tick: int, thing: object) -> None:
        """Keep `thing` alive until the work up to a tick ends. Finalisers call it: no lock."""
        if self._ended.tick < tick:
            coming, latest = self._next, self._latest
            (latest if latest.tick >= tick else coming).held.append(thing)

    def _order_after(self, other: Timeline, tick: int) -> None:
        if self._clock.get(other, 0) < tick:
            self._join(other.mark_reaching(tick))

    def _join(self, mark: Mark) -> None:
        if mark.tick > mark.queue._ended.tick:
            self.driver.wait(self.native, mark.event)
        clock = dict(self._clock)
        for queue, tick in (*mark.clock.items(), (mark.queue, mark.tick)):
            if queue is not self and clock.get(queue, 0) < tick:
                clock[queue] = tick
        self._clock = clock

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
            mark.event = self.driver.record(self.native, timed)
            mark.tick, mark.clock = self._tick, self._clock
            self._next = Mark(self, 0, {})
            self._latest = mark
            self._pending.append(mark)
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
            wait_for(self.driver, mark.event, on_cpu=self._on_cpu)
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
        while self._pending and self.driver.is_done(self._pending[0].event):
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
                while mark.callbacks:
                    try:
                        mark.callbacks[0]()
                    except Exception as error:  # raised from here, it would fail every later wait
                        self._keep(mark.tick, error)
                    del mark.callbacks[0]
                while mark.checks:
                    self._read_report(mark.checks)
                self._ended = mark
                del self._pending[0]
                mark.held = []

    def _read_report(self, checks: list[Check]) -> None:
        assert self._reports
        check = checks[-1]
        if error := self._reports.read(check):
            self._tick += 1
            self._next.held.append(self._reports.clear(check.offset))
            self._keep(check.tick, error)
        del checks[-1]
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
