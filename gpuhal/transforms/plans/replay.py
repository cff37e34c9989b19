"""`gh.plan`: record a function's work on the device once, and replay it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np

from gpuhal.dispatch import operands
from gpuhal.dispatch.checked_mode import await_at_end, is_checked
from gpuhal.dispatch.recorder import Recorder
from gpuhal.dispatch.schedule import Schedule
from gpuhal.hal import UnsupportedError
from gpuhal.runtime import text
from gpuhal.runtime.activity import recording
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT8
from gpuhal.runtime.queue import Queue
from gpuhal.runtime.sizes import readable
from gpuhal.runtime.steps import Buffer, Step
from gpuhal.runtime.view import Form, View
from gpuhal.transforms.plans import probe, state
from gpuhal.transforms.plans.arguments import Arguments
from gpuhal.transforms.plans.memory import PlanMemory
from gpuhal.transforms.plans.recording import Call, Recording
from gpuhal.transforms.plans.results import Results

_Result = TypeVar("_Result")


def plan(fn: Callable[..., _Result], /, *arrays: Any) -> Plan[_Result]:
    """Record what `fn(*arrays)` does on the device, and return a `Plan` that repeats it cheaply.

    `fn` is called once, and its ops are noted and not run, so no array changes. Each argument is a
    `gh.Array`, or lists, tuples and dicts of them. Arrays that `fn` closes over are kept alive and
    used in place, and generators draw fresh numbers on each replay. Python's numbers and host
    arrays are fixed as they were. Whatever needs the host, such as a download, a mask or an
    emulated op, raises `UnsupportedError` with its name.

    If `fn` keeps an array that it makes or is given, it is called up to twice more, and is refused
    if those calls go on from that array.

    >>> total = gh.zeros(2, "float32")
    >>> step = gh.plan(lambda x: ops.relu(ops.add_(total, x)), gh.empty(2, "float32"))
    >>> x = gh.asarray([1, -2], "float32")
    >>> step(x).numpy(), step(x).numpy()
    (array([1., 0.], dtype=float32), array([2., 0.], dtype=float32))
    """
    if not callable(fn):
        raise TypeError(f"plan: fn must be callable, got {type(fn).__name__}")
    _refuse_nesting(f"recording plan {text.name_of(fn)}")
    call = Call(fn, arrays)
    planned, made = _planned(call)
    state.require_stateless(call, made)
    return planned


def _planned(call: Call) -> tuple[Plan[Any], state.Made]:
    """Return a call's plan and what it made. Whatever outlives this, the function has kept."""
    others = state.OtherThreads()
    recorded = Recording(call)
    recorder, buffers = recorded.recorder, recorded.buffers
    others.warn_of_writes(recorded)
    made = state.made_by(recorded)
    results = Results(recorded.returned, recorder, recorded.stand_ins, buffers)
    for check in recorder.at_end:
        check()
    context = recorder.context or operands.context_for("plan")
    memory = PlanMemory(recorder, context)
    views = [each._view for each in recorded.stand_ins]
    arguments = Arguments(call.name, call.nodes, views, buffers, memory.captured)
    return Plan(context, recorder, memory, arguments, buffers, results), made


def _refuse_nesting(what: str) -> None:
    if recording():
        raise UnsupportedError(
            text.printable(f"{what} cannot be part of another plan; call its function there")
        )


class Plan(Generic[_Result]):
    """Work that `gh.plan` recorded. Call it as you would the function; print it to see its thunks.

    It takes any arrays of the recorded shapes, dtypes and strides that overlap no more than those
    did. It runs on the current stream, and its results are new arrays each time.

    >>> ordered = gh.plan(lambda x: gh.sort(ops.exp(x) + 1), gh.zeros(64, "float32"))
    >>> [thunk.op for thunk in ordered.thunks], ordered.scratch_bytes
    (['fused exp, add', 'sort'], 256)
    """

    def __init__(
        self,
        context: Context,
        recorder: Recorder,
        memory: PlanMemory,
        arguments: Arguments,
        buffers: Sequence[Buffer],
        results: Results,
    ) -> None:
        self._context = context
        self._name = recorder.name
        self._memory = memory
        self._arguments = arguments
        self._results = results
        self._checks, self._slots = tuple(recorder.checks), recorder.slots
        self._unguarded = recorder.unguarded
        self._feeds: list[tuple[View, Callable[[], bytes]]] = []
        for feed in recorder.feeds.values():
            start = recorder.locate(feed.view)[0].start
            self._feeds.append((memory.scratch.dense((feed.view.nbytes,), start), feed.source))
        new = {each: Form(context, (each.nbytes,), (1,), UINT8) for each in results.buffers}
        self._schedule = Schedule(context, memory.steps, buffers, new, memory.places)
        self._schedule.bind(probe.working_graphs(context) if memory.steps else None)

    @property
    def thunks(self) -> tuple[Step, ...]:
        """Its steps in order, each with its `op`, its `kind` and its `slices` of buffers."""
        return self._schedule.steps

    @property
    def scratch_bytes(self) -> int:
        """The size of the arena that its temporaries share, which it holds for its life."""
        return self._memory.scratch_bytes

    def __call__(self, *arrays: Any) -> _Result:
        """Queue the recorded work on these arrays, and return without waiting."""
        _refuse_nesting(self._name)
        if self._unguarded and is_checked():
            raise UnsupportedError(
                text.printable(
                    f"{self._name} was recorded outside gh.checked(), so its kernel "
                    f"{self._unguarded} has no guards; record it inside"
                )
            )
        given, views, misaligned = self._arguments.match(arrays)
        count = len(views)
        queue = self._schedule.prepare(views)
        if misaligned:
            moved = self._arguments.realigned(views[:count], misaligned)
            self._run(queue, moved + views[count:])
            self._arguments.write_back(views[:count], moved)
        else:
            self._run(queue, views)
        result: _Result = self._results.build(given, views)
        return result

    def _run(self, queue: Queue, views: list[View]) -> None:
        with self._context.lock:  # every replay uses the one arena
            for view, source in self._feeds:
                queue.write(view, np.frombuffer(source(), UINT8))
            self._schedule.run(queue, [x.block for x in views], [x.offset for x in views])
            if self._checks:
                arena, outputs = self._memory.scratch.block, self._schedule.written_blocks(views)
                queue.check_slots(arena, self._slots.start, self._checks, outputs)
                await_at_end(queue)
        queue.pace()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Plan cannot be copied or pickled; record another")

    def __repr__(self) -> str:
        sizes = f"{len(self.thunks)} thunks, {readable(self.scratch_bytes)} of scratch"
        return text.printable(f"<{self._name} on {self._context.device.spec}: {sizes}>")

    def __str__(self) -> str:
        steps = [[str(n), t.op, t.kind, t.flow()] for n, t in enumerate(self.thunks)]
        sharing: dict[tuple[str, str], list[Buffer]] = {}
        for buffer in self._memory.buffers:
            sharing.setdefault((buffer.role, buffer.name), []).append(buffer)
        buffers = [
            [
                name,
                role,
                readable(max(each.nbytes for each in group)),
                f"at {group[0].start}, for {len(group)} of the temporaries" * (role == "scratch"),
            ]
            for (role, name), group in sorted(sharing.items(), key=lambda item: item[0][0])
        ]
        return "\n\n".join(
            [
                repr(self),
                text.columns([["", "op", "kind", "writes <- reads"], *steps], range(1)),
                text.columns([["buffer", "role", "size", ""], *buffers], range(2, 3)),
            ]
        )
