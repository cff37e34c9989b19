"""`gh.plan`: record a function's work on the device once, and replay it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np

from gpuhal.arrays import operands
from gpuhal.arrays.array import Array, wrap
from gpuhal.hal import UnsupportedError
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT8
from gpuhal.runtime.queue import Queue
from gpuhal.runtime.sizes import readable
from gpuhal.runtime.view import Form, View, common_context
from gpuhal.runtime.watchers import PROFILER, RECORDING, recording, timed_on_device
from gpuhal.transforms.plans import naming, probe, trees
from gpuhal.transforms.plans.arguments import Arguments, parameter_names
from gpuhal.transforms.plans.layout import Layout
from gpuhal.transforms.plans.recorder import Recorder
from gpuhal.transforms.plans.results import Results
from gpuhal.transforms.plans.running import Runner
from gpuhal.transforms.plans.thunks import Buffer, Places, Thunk

_Result = TypeVar("_Result")


def plan(fn: Callable[..., _Result], /, *arrays: Any) -> Plan[_Result]:
    """Record what `fn(*arrays)` does on the device, and return a `Plan` that repeats it cheaply.

    `fn` is called once, and its ops are noted and not run, so no array changes. Each argument is a
    `gh.Array`, or lists, tuples and dicts of them. Arrays that `fn` closes over are kept alive and
    used in place, and generators draw fresh numbers on each replay. Python's numbers and host
    arrays are fixed as they were. Whatever needs the host, such as a download, a mask or an
    emulated op, raises `UnsupportedError` with its name.

    >>> total = gh.zeros(2, "float32")
    >>> step = gh.plan(lambda x: ops.relu(ops.add_(total, x)), gh.empty(2, "float32"))
    >>> x = gh.asarray([1, -2], "float32")
    >>> step(x).numpy(), step(x).numpy()
    (array([1., 0.], dtype=float32), array([2., 0.], dtype=float32))
    """
    if not callable(fn):
        raise TypeError(f"plan: fn must be callable, got {type(fn).__name__}")
    name = f"plan {naming.name_of(fn)}"
    _refuse_nesting(f"recording {name}")
    leaves: list[tuple[str, Any]] = []
    named = zip(parameter_names(fn, len(arrays)), arrays, strict=True)
    nodes = {key: trees.split(value, key, leaves) for key, value in named}
    for key, leaf in leaves:
        if not isinstance(leaf, Array):
            raise TypeError(
                naming.printable(f"{name}: {key} must be a gh.Array, got {type(leaf).__name__}")
                + "; close over what is fixed, and make what changes an array, 0-d if need be"
            )

    recorder = Recorder(name, common_context("plan", *(leaf for _, leaf in leaves)))
    pairs = [recorder.stand_in(leaf._view, key) for key, leaf in leaves]
    stand_ins, buffers = [wrap(view) for view, _ in pairs], [buffer for _, buffer in pairs]
    remaining = iter(stand_ins)
    given = [trees.join(node, remaining) for node in nodes.values()]
    try:
        RECORDING.set(recorder)  # within the block, or Ctrl-C could leave it recording for ever
        returned = fn(*given)
    finally:
        recorder.active = False
        RECORDING.set(None)
    _require_unchanged(name, nodes, given, stand_ins)
    results = Results(returned, recorder, stand_ins, buffers)
    for check in recorder.at_end:
        check()

    context = recorder.context or operands.context_for("plan")
    layout = Layout(recorder, context)
    arguments = Arguments(name, nodes, [view for view, _ in pairs], buffers, layout.captured)
    return Plan(context, recorder, layout, arguments, buffers, results)


def _refuse_nesting(what: str) -> None:
    if recording():
        raise UnsupportedError(
            naming.printable(f"{what} cannot be part of another plan; call its function there")
        )


def _require_unchanged(
    name: str, nodes: dict[str, trees.Node | None], given: list[Any], stand_ins: list[Array]
) -> None:
    """`weights[0] = weights[0] - step` changes only a list, which no replay would do again."""
    remaining = iter(stand_ins)
    for (key, node), value in zip(nodes.items(), given, strict=True):
        leaves: list[tuple[str, Any]] = []
        same = trees.split(value, key, leaves) == node
        if not (same and all(leaf is next(remaining) for _, leaf in leaves)):
            raise UnsupportedError(
                naming.printable(f"cannot record {name}: it changes which arrays {key} holds")
                + "; write into the arrays, or return new ones"
            )


class Plan(Generic[_Result]):
    """Work that `gh.plan` recorded. Call it as you would the function; print it to see its thunks.

    It takes any arrays of the recorded shapes, dtypes and strides that overlap no more than those
    did. It runs on the current stream, and its results are new arrays each time.

    >>> twice = gh.plan(lambda x: ops.exp(ops.exp(x)), gh.zeros(64, "float32"))
    >>> [thunk.op for thunk in twice.thunks], twice.scratch_bytes
    (['exp', 'exp'], 256)
    """

    def __init__(
        self,
        context: Context,
        recorder: Recorder,
        layout: Layout,
        arguments: Arguments,
        buffers: Sequence[Buffer],
        results: Results,
    ) -> None:
        self._context = context
        self._name = recorder.name
        self._layout = layout
        self._arguments = arguments
        self._results = results
        self._new = [Form(context, (each.nbytes,), (1,), UINT8) for each in results.buffers]
        self._written = [each.written for each in buffers] + [True] * len(self._new)
        self._checks, self._slots = tuple(recorder.checks), recorder.slots
        self._errors = tuple(recorder.errors)
        self._feeds = [
            (
                layout.scratch.dense((feed.view.nbytes,), recorder.locate(feed.view)[0].start),
                feed.source,
            )
            for feed in recorder.feeds.values()
        ]
        graphs = probe.working_graphs(context) if layout.thunks else None
        moving = [*buffers, *results.buffers]
        self._runner = Runner(context.driver, graphs, layout.thunks, layout.places, moving)

    @property
    def thunks(self) -> tuple[Thunk, ...]:
        """Its steps in order, each with its `op`, its `kind` and its `slices` of buffers."""
        return self._layout.thunks

    @property
    def scratch_bytes(self) -> int:
        """The size of the arena that its temporaries share, which it holds for its life."""
        return self._layout.scratch_bytes

    def __call__(self, *arrays: Any) -> _Result:
        """Queue the recorded work on these arrays, and return without waiting."""
        if RECORDING.get() is not None:
            _refuse_nesting(self._name)
        queue = self._context.queue()
        given, views, misaligned = self._arguments.match(arrays)
        new = [form.allocate(queue) for form in self._new]
        if misaligned:
            moved = self._arguments.realigned(views, misaligned)
            self._run(queue, moved + new)
            self._arguments.write_back(views, moved)
        else:
            self._run(queue, views + new)
        result: _Result = self._results.build(given, views + new)
        return result

    def _run(self, queue: Queue, views: list[View]) -> None:
        layout = self._layout
        reads, writes = list(layout.reads), list(layout.writes)
        for view, written in zip(views, self._written, strict=True):
            (writes if written else reads).append(view.block)
        with self._context.lock:  # every replay uses the one arena
            if PROFILER.get() is None:
                work = self._runner.work(views)
            else:
                work = partial(self._run_timed, queue, self._runner.places(views))
            for view, source in self._feeds:
                queue.write(view, np.frombuffer(source(), UINT8))
            queue.submit(work, len(layout.thunks), reads, writes)
            if self._checks:
                queue.check_slots(layout.scratch.block, self._slots.start, self._checks, writes)
            for error in self._errors:
                queue.defer(copy.copy(error), writes)
        queue.pace()

    def _run_timed(self, queue: Queue, places: Places, stream: Any) -> None:
        for thunk in self.thunks:
            with timed_on_device(queue, "thunk", thunk.nbytes, thunk.op, self._name):
                thunk.run(self._context.driver, stream, places)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Plan cannot be copied or pickled; record another")

    def __repr__(self) -> str:
        sizes = f"{len(self.thunks)} thunks, {readable(self.scratch_bytes)} of scratch"
        return naming.printable(f"<{self._name} on {self._context.device.spec}: {sizes}>")

    def __str__(self) -> str:
        steps = [[str(n), t.op, t.kind, t.flow()] for n, t in enumerate(self.thunks)]
        sharing: dict[tuple[str, str], list[Buffer]] = {}
        for buffer in self._layout.buffers:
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
                naming.columns([["", "op", "kind", "writes <- reads"], *steps], range(1)),
                naming.columns([["buffer", "role", "size", ""], *buffers], range(2, 3)),
            ]
        )
