"""What a thread or task is doing: which op it is in, and who records or observes its steps."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from gpuhal.runtime.block import Block
from gpuhal.runtime.steps import Step, StepKind
from gpuhal.runtime.timeline import Timeline

Timer = AbstractContextManager[None]


class Observer(Protocol):
    """The one hook into running work. The profiler is an observer."""

    def observe(self, step: Step, queue: Timeline | None) -> Timer | None:
        """Learn of a step that is about to be queued or, with no queue, done by the host.

        To time the step, return a context manager. It is entered around that step alone, under the
        queue's lock. A schedule runs as a batch or a graph only if none of its steps is timed.
        """


class Recording(Protocol):
    """What the runtime needs of `gpuhal.dispatch.recorder.Recorder`."""

    is_plan: bool
    active: bool
    """False once it has ended, for a task that began meanwhile still sees it."""
    tables: set[Block]
    unguarded: str

    def queue_for(self, context: Any) -> Any:
        """Return what stands in for the queues of a device's context, while a plan is recorded."""

    def refuse(self, reason: str, op: str = "") -> None:
        """Note work that no schedule can repeat. For a plan, raise an error that gives the reason.

        `reason` follows the name of the running op, or else `op`.
        """

    # A queue tells an op's recorder of its work with these. They take the arguments of its own.

    def launch(self, kernel: Any, grid: Any, block: Any, views: Any, scalars: Any) -> Sequence[Any]:
        """Note a launch, and return its scalars as plain values."""

    def call(self, library: str, routine: Any, views: Any, written: Any) -> None: ...

    def copy(self, target: Any, source: Any) -> None: ...

    def opened_report(self, block: Block, offset: int) -> None:
        """Note the slot that `open_report` has given."""

    def close_report(self, offset: int, describe: Any, outputs: Any) -> None: ...


@dataclass(slots=True)
class Activity:
    """The value of `ACTIVITY`. Replace it with a changed copy, and never change it."""

    op: str = ""
    """The outermost op that is running. It is noted only for a recorder or an observer."""
    recorder: Recording | None = None
    observers: tuple[Observer, ...] = ()
    profiled: bool = False
    """Whether a profile is open, which must see even the work whose result is dropped."""

    def within(self, op: str) -> "Activity":
        """Return a copy in which this op is the running one."""
        return Activity(op, self.recorder, self.observers, self.profiled)


_Value = TypeVar("_Value")
_PROCESS = Activity()
ACTIVITY = ContextVar("gpuhal.activity", default=_PROCESS)
UNTIMED = nullcontext()


def observe_every_thread(observer: Observer) -> None:
    """Add an observer for the whole process, outside any profile or recording."""
    _PROCESS.observers += (observer,)


@contextmanager
def observing_every_thread(observer: Observer) -> Iterator[None]:
    """Do as `observe_every_thread` does, for a `with` block."""
    observe_every_thread(observer)
    try:
        yield
    finally:
        _PROCESS.observers = tuple(each for each in _PROCESS.observers if each is not observer)


@contextmanager
def setting(variable: ContextVar[_Value], value: _Value) -> Iterator[None]:
    """Give a context variable a value for a `with` block."""
    outer = variable.get()
    try:  # first, or Ctrl-C could leave it set
        variable.set(value)
        yield
    finally:
        variable.set(outer)


def named(op: str) -> AbstractContextManager[None]:
    """Have the steps of a `with` block belong to this op, whatever op is running."""
    return setting(ACTIVITY, ACTIVITY.get().within(op))


def recording() -> Recording | None:
    """Return the recorder of the plan that this thread or task is recording, if there is one."""
    recorder = ACTIVITY.get().recorder
    return recorder if recorder is not None and recorder.active and recorder.is_plan else None


def op_recorder() -> Recording | None:
    """Return the recorder of the op whose body this thread or task is in, if there is one."""
    recorder = ACTIVITY.get().recorder
    return recorder if recorder is not None and recorder.active and not recorder.is_plan else None


def refuse_if_recording(reason: str, op: str = "") -> None:
    """Call this before anything that a schedule could not repeat."""
    recorder = ACTIVITY.get().recorder
    if recorder is not None and recorder.active:
        recorder.refuse(reason, op)


def announce(step: Step, queue: Timeline | None) -> list[Timer]:
    """Tell the observers of a step, and return the timers of those that time it."""
    timers = (observer.observe(step, queue) for observer in ACTIVITY.get().observers)
    return [timer for timer in timers if timer is not None]


@contextmanager
def timed_by(timers: Iterable[Timer]) -> Iterator[None]:
    """Enter all the timers of a step."""
    with ExitStack() as stack:
        for timer in timers:
            stack.enter_context(timer)
        yield


def timed_on_host(kind: StepKind, detail: str) -> Timer:
    """Have the observers see a `with` block as a step that the host does for the running op."""
    activity = ACTIVITY.get()
    if not activity.observers:
        return UNTIMED
    return timed_by(announce(Step(activity.op or detail or kind, kind, detail=detail), None))
