"""`gh.profile`: where the device's time goes."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Token
from dataclasses import dataclass, replace
from functools import cache
from os import PathLike
from pathlib import Path
from threading import Lock
from time import perf_counter
from typing import Any, Self

from gpuhal.dispatch.pending import flush_every_device
from gpuhal.hal import Driver
from gpuhal.runtime import text
from gpuhal.runtime.activity import ACTIVITY, Activity, Timer, refuse_if_recording
from gpuhal.runtime.sizes import readable
from gpuhal.runtime.steps import Step
from gpuhal.runtime.timeline import Timeline

_HOST = "host"
# Once more pairs of events than this are unread, the finished ones are read and released.
_MOST_UNREAD = 1024


@dataclass(frozen=True, slots=True)
class Span:
    """One piece of work. Times are in seconds, and `start` counts from the profile's."""

    op: str
    kind: str
    """`kernel`, `library`, `copy`, `upload`, `download`, `thunk`, `compile` or `emulated`."""
    detail: str
    """The kernel's or the library's name, or the plan that a thunk belongs to."""
    lane: str
    start: float = 0
    seconds: float = 0
    nbytes: int = 0


class _Collector:
    """The observer behind a profile."""

    def __init__(self) -> None:
        self.open = True
        self._began = perf_counter()
        self._origins: dict[Driver, tuple[Any, float]] = {}
        self._unread: deque[tuple[Span, Driver, Any, Any]] = deque()
        self._spans: list[Span] = []
        self._reading = Lock()

    def observe(self, step: Step, queue: Timeline | None) -> Timer | None:
        if not self.open:  # a task that began within the block may outlive it
            return None
        return self._on_host(step) if queue is None else self._on_device(step, queue)

    @contextmanager
    def _on_device(self, step: Step, queue: Timeline) -> Iterator[None]:
        driver = queue.driver
        if driver not in self._origins:
            self._origins[driver] = self._origin(driver)
        kind = "thunk" if step.plan else "kernel" if step.kernel else step.kind
        span = Span(step.op, kind, step.plan or step.detail, queue.label, nbytes=step.nbytes)
        start = driver.record(queue.native, True)
        yield
        self._unread.append((span, driver, start, driver.record(queue.native, True)))
        if len(self._unread) > _MOST_UNREAD:
            self._read(wait=False)

    @contextmanager
    def _on_host(self, step: Step) -> Iterator[None]:
        start = perf_counter()
        yield
        times = start - self._began, perf_counter() - start
        self._spans.append(Span(step.op, step.kind, step.detail, _HOST, *times))

    def _origin(self, driver: Any) -> tuple[Any, float]:
        """Tie the device's clock to the host's, with an event on a stream that nothing delays."""
        event = driver.record(_idle_stream(driver), True)
        driver.synchronize(event)
        return event, perf_counter() - self._began

    def _read(self, *, wait: bool) -> None:
        if not self._reading.acquire(blocking=wait):
            return
        try:
            while self._unread:
                span, driver, start, end = self._unread[0]
                origin, then = self._origins[driver]
                if wait:
                    driver.synchronize(end)
                elif not driver.is_done(end):
                    return
                began = then + driver.seconds_between(origin, start)
                seconds = max(driver.seconds_between(start, end), 0)
                self._spans.append(replace(span, start=began, seconds=seconds))
                self._unread.popleft()
        finally:
            self._reading.release()

    def spans(self) -> list[Span]:
        if self.open:
            flush_every_device()
        self._read(wait=True)
        return sorted(self._spans, key=lambda span: span.start)


@cache
def _idle_stream(driver: Any) -> Any:
    return driver.create_stream()


class Profile:
    """What `gh.profile` measures. Reading it waits for the work, and raises none of its errors."""

    def __init__(self) -> None:
        self._collector: _Collector | None = None
        self._token: Token[Activity] | None = None

    def __enter__(self) -> Self:
        refuse_if_recording("opens a profile; profile the plan's replays instead")
        if self._collector:
            raise ValueError("profile: it has been used; call gh.profile() again")
        flush_every_device()  # earlier work is no part of it
        self._collector = _Collector()
        outer = ACTIVITY.get()
        self._token = ACTIVITY.set(
            replace(outer, observers=(*outer.observers, self._collector), profiled=True)
        )
        return self

    def __exit__(self, *_: object) -> None:
        if self._collector and self._token:
            try:
                flush_every_device()
            finally:
                self._collector.open = False
                ACTIVITY.reset(self._token)

    @property
    def spans(self) -> list[Span]:
        """Each piece of work by its start, with `op`, `kind`, `lane`, `seconds` and `nbytes`."""
        return self._collector.spans() if self._collector else []

    def table(self) -> str:
        """Return a row for each op, and for each op of each plan, the slowest first."""
        groups: defaultdict[tuple[str, str], list[Span]] = defaultdict(list)
        for span in self.spans:
            groups[span.op, span.detail if span.kind == "thunk" else ""].append(span)
        rows = sorted((_row(*key, spans) for key, spans in groups.items()), key=lambda row: -row[0])
        heading = ["op", "launches", "device time", "bytes", "GB/s", "notes"]
        return text.columns([heading, *(row for _, row in rows)], range(1, 5))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a Chrome trace, which ui.perfetto.dev opens, with a lane for each stream."""
        spans = self.spans
        lanes = {lane: tid for tid, lane in enumerate(sorted({span.lane for span in spans}), 1)}
        first = min((span.start for span in spans), default=0)
        events: list[dict[str, object]] = [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": tid, "args": {"name": lane}}
            for lane, tid in lanes.items()
        ]
        reached = dict.fromkeys(lanes, 0.0)
        for span in spans:
            # A device's timestamps are coarse, and viewers drop slices that overlap in part.
            start = max(1e6 * (span.start - first), reached[span.lane])
            reached[span.lane] = start + 1e6 * span.seconds
            details = {"detail": span.detail, "bytes": span.nbytes}
            events.append(
                {"ph": "X", "name": span.op, "cat": span.kind, "pid": 1, "tid": lanes[span.lane]}
                | {"ts": start, "dur": 1e6 * span.seconds}
                | {"args": details | {"GB/s": _rate(span.nbytes, span.seconds)}}
            )
        Path(path).write_text(json.dumps({"traceEvents": events}), "ascii")

    def __str__(self) -> str:
        return self.table()


def _rate(nbytes: int, seconds: float) -> float:
    return nbytes / seconds / 1e9 if seconds else 0.0


def _duration(seconds: float) -> str:
    return f"{1e3 * seconds:.3f} ms"


def _row(op: str, plan: str, spans: list[Span]) -> tuple[float, list[str]]:
    """Return a row's device time, and its cells."""
    work = [span for span in spans if span.lane != _HOST]
    seconds, nbytes = sum(span.seconds for span in work), sum(span.nbytes for span in work)
    notes = [f"in {plan}"] if plan else []
    notes += dict.fromkeys(f"by {span.detail}" for span in work if span.kind == "library")
    for kind, label in ("emulated", "emulated on the host"), ("compile", "compile"):
        if times := [span.seconds for span in spans if span.kind == kind]:
            notes.append(f"{label} {_duration(sum(times))}")
    figures = str(len(work)), _duration(seconds), readable(nbytes), f"{_rate(nbytes, seconds):.2f}"
    return seconds, [op, *figures, ", ".join(notes)]


def profile() -> Profile:
    """Time each op, copy and thunk that this thread or task queues within a `with` block.

    The result has `table()`, and `save(path)` for a Chrome trace. Compile time and emulated ops
    are marked. Each launch is timed between two events, so small ones seem some microseconds
    slower than they are, and a plan runs thunk by thunk.

    >>> x = gh.zeros(1000, "float32")
    >>> with gh.profile() as measured:
    ...     y = ops.relu(x)
    >>> [(span.op, span.nbytes) for span in measured.spans if span.kind == "kernel"]
    [('relu', 8000)]
    """
    return Profile()
