"""The recorder, which notes the steps of an op's body or of a planned function.

For a plan it stands in for the device's queues and its pool, so nothing runs. An op's steps run as
well, and the queue tells the recorder of them: a signal handler or a finaliser may call ops in the
middle of a body, and its work must be done.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn
from weakref import ref

from gpuhal.dispatch.scalars import Scalar
from gpuhal.hal import Dim3, HostBytes, Routine, UnsupportedError
from gpuhal.runtime.activity import ACTIVITY, Activity
from gpuhal.runtime.block import Block
from gpuhal.runtime.device import Context
from gpuhal.runtime.pool import Allocation
from gpuhal.runtime.reports import SLOT_BYTES, Describe
from gpuhal.runtime.steps import Buffer, LoadedKernel, Slice, Step, StepKind
from gpuhal.runtime.text import printable
from gpuhal.runtime.view import View


class _Unplaced(Block):
    """Memory that was asked for while recording. It has no buffer, so no driver can touch it."""

    __slots__ = ("recording",)

    def __init__(self, nbytes: int, recording: str) -> None:
        super().__init__(None, nbytes)
        del self.buffer
        self.shared = True  # so that no op on it is deferred, and each fails at its call
        self.recording = recording

    def __getattr__(self, name: str) -> NoReturn:
        if name != "buffer":
            raise AttributeError(name)
        raise self.error()

    def error(self) -> ValueError:
        return ValueError(
            f"this array was made while recording {printable(self.recording)}, so it has no "
            "values; return it from the function, and use what the plan returns"
        )


class StandIn(Allocation):
    """An argument's real block, so that ops see what it overlaps, under an identity of its own."""

    __slots__ = ("original",)

    def __init__(self, original: Allocation) -> None:
        super().__init__(original.block)
        self.original = original


@dataclass(frozen=True, slots=True)
class Feed:
    """Bytes that the host gives each replay of a plan, such as a generator's counter."""

    view: View
    source: Callable[[], bytes]


class Recorder:
    """Notes the work of the op or the plan called `name`, in order, whatever its stream."""

    def __init__(self, name: str, context: Context | None, *, is_plan: bool) -> None:
        self.name = name
        self.is_plan = is_plan
        self.active = True
        self.repeatable = True
        """False once an op has done something that no schedule can."""
        self.context = context
        """None until the first op, for a function of no arrays."""
        self.pending: Any = None
        """A plan's `gpuhal.dispatch.pending.PendingWork`, once it has any."""
        self.steps: list[Step] = []
        self.scalars: list[Scalar] = []
        """The numbers that each run takes from its call. `Step.variables` refers to these."""
        self.constants: dict[Buffer, bytes] = {}
        self.feeds: dict[Hashable, Feed] = {}
        self.checks: list[Describe] = []
        self.unguarded = ""
        """The name of a user's kernel that a plan launches with no guards, if there is one."""
        self.at_end: list[Callable[[], None]] = []
        """Called once a plan's function has returned. Each may refuse the recording."""
        self.buffers: dict[Block, Buffer] = {}
        """A plan's buffers, but for those of its arguments."""
        self.captured: defaultdict[Block, list[View]] = defaultdict(list)
        """The arrays that a plan uses, and that were neither given nor made while recording."""
        self.tables: set[Block] = set()
        """Those of them that an op caches for itself, and may have had to fill meanwhile."""
        self.allocations: dict[ref[Allocation], Buffer] = {}
        """An op's buffers, but for those of its arguments. This keeps none of them alive."""
        self.made: list[ref[Allocation]] = []
        """The memory of a plan's arguments and of the arrays that its function has made."""
        self.block_serials: dict[Buffer, int] = {}
        self._arguments: dict[Allocation, tuple[Buffer, int]] = {}
        self._slots, self._first_slot = self._unplaced(0), 0
        self.slots = self.buffers[self._slots]
        """A slot for each of `checks` to report its error in."""

    def record(
        self, function: Callable[..., Any], arguments: Iterable[Any], keywords: Mapping[str, Any]
    ) -> Any:
        """Return what a function returns, having noted its steps."""
        outer = ACTIVITY.get()
        op = "" if self.is_plan else outer.op or self.name
        try:  # first, or Ctrl-C could leave it recording for ever
            ACTIVITY.set(Activity(op, self, outer.observers, outer.profiled and not self.is_plan))
            return function(*arguments, **keywords)
        finally:
            self.active = False
            ACTIVITY.set(outer)

    def queue_for(self, context: Context) -> Recorder:
        """See `gpuhal.runtime.activity.Recording`."""
        self.context = self.context or context
        if context is not self.context:
            specs = f"{context.device.spec}, and the plan on {self.context.device.spec}"
            self.refuse(f"runs on {specs}")
        return self

    def refuse(self, reason: str, op: str = "") -> None:
        """See `gpuhal.runtime.activity.Recording`."""
        self.repeatable = False
        if self.is_plan:
            op = ACTIVITY.get().op or op or "the function"
            raise UnsupportedError(printable(f"cannot record {self.name}: {op} {reason}"))

    # Memory

    @property
    def pool(self) -> Recorder:
        return self

    def stand_in(self, view: View, name: str = "") -> tuple[View, Buffer]:
        """Return the view that the function gets for an argument, and its buffer."""
        if isinstance(view.block, _Unplaced):
            raise view.block.error()
        allocation = StandIn(view.allocation)
        buffer = Buffer("argument", view.distinct_bytes(), name)
        self._arguments[allocation] = buffer, view.offset
        self.made.append(ref(allocation))
        layout = view.offset, view.shape, view.strides, view.dtype, view.writable
        return View(view.context, allocation, *layout), buffer

    def allocate(self, nbytes: int, queue: object) -> Allocation:
        """See `Pool.allocate`."""
        allocation = Allocation(self._unplaced(nbytes))
        self.made.append(ref(allocation))
        return allocation

    def inherit(self, allocation: Allocation) -> Buffer:
        """Let the function use what it made in an earlier recording, and return its buffer."""
        buffer = Buffer("scratch", allocation.block.nbytes)
        self._arguments[allocation] = buffer, 0
        return buffer

    def could_hold(self, nbytes: int) -> bool:
        """See `Pool.could_hold`."""
        return True

    def _unplaced(self, nbytes: int) -> Block:
        block = _Unplaced(nbytes, self.name)
        self.buffers[block] = Buffer("scratch", nbytes)
        return block

    def locate(self, view: View) -> tuple[Buffer, int]:
        """Return the buffer that a view lies in, and its offset there."""
        if argument := self._arguments.get(view.allocation):
            return argument[0], view.offset - argument[1]
        if view.block is self._slots:
            return self.slots, view.offset - self._first_slot
        if not self.is_plan:
            self.repeatable &= view.context is self.context
            made = Buffer("scratch", view.block.nbytes)
            made = self.allocations.setdefault(ref(view.allocation), made)
            self.block_serials[made] = view.block.serial
            return made, view.offset
        if (buffer := self.buffers.get(view.block)) is None:
            if isinstance(view.block, _Unplaced):
                raise view.block.error()
            buffer = self.buffers[view.block] = Buffer("captured", view.block.nbytes)
        return buffer, view.offset

    def _slice(self, view: View, written: bool) -> Slice:
        if written and self.pending:
            self.pending.before_write(view.block)
        buffer, offset = self.locate(view)
        buffer.written |= written
        if buffer.role == "captured":
            self.captured[view.block].append(view)
        return Slice(buffer, offset, view.distinct_bytes(), written)

    def constant(self, data: bytes) -> Slice:
        """Return memory that will hold `data` for a plan's life."""
        buffer = Buffer("constant", len(data))
        self.constants[buffer] = data
        return Slice(buffer, 0, len(data), False)

    # As a `Queue`

    def _add(self, kind: StepKind, slices: Iterable[Slice], default_op: str) -> Step:
        op = (not self.is_plan and self.name) or ACTIVITY.get().op or default_op
        self.steps.append(Step(op, kind, tuple(slices), plan=self.name if self.is_plan else ""))
        return self.steps[-1]

    def launch(
        self,
        kernel: LoadedKernel,
        grid: Dim3,
        block: Dim3,
        views: Sequence[View],
        scalars: Sequence[Any],
    ) -> Sequence[Any]:
        if not all(grid):
            return ()
        kind: StepKind = "fill" if kernel.name.startswith("copy_") and len(views) == 1 else "kernel"
        step = self._add(kind, map(self._slice, views, kernel.written), kernel.name)
        step.kernel, step.grid, step.block, step.detail = kernel, grid, block, kernel.name
        step.scalars = tuple(each.value if type(each) is Scalar else each for each in scalars)
        for place, each in enumerate(scalars):
            if type(each) is Scalar:
                step.variables += ((place, len(self.scalars)),)
                self.scalars.append(each)
        return step.scalars

    def call(
        self, library: str, routine: Routine, views: Sequence[View], written: Sequence[bool]
    ) -> None:
        step = self._add("library", map(self._slice, views, written), library)
        step.routine, step.detail = routine, library

    def copy(self, target: View, source: View) -> None:
        self._add("copy", (self._slice(target, True), self._slice(source, False)), "copy")

    def write(self, target: View, host: HostBytes) -> None:
        self._add("copy", (self._slice(target, True), self.constant(host.tobytes())), "upload")

    def upload(self, *_: object) -> None:
        self.refuse("reads host memory later; pass a gh.Array as an argument instead")

    stage = upload

    def open_report(self) -> tuple[Block, int]:
        self.slots.nbytes += SLOT_BYTES
        self.checks.append(_unclosed)
        return self._slots, self.slots.nbytes - SLOT_BYTES

    def opened_report(self, block: Block, offset: int) -> None:
        """See `gpuhal.runtime.activity.Recording`."""
        self.repeatable &= not self.checks  # an op's schedule borrows only one slot
        self._slots, self._first_slot, self.checks = block, offset, [_unclosed]

    def close_report(self, offset: int, describe: Describe, outputs: Iterable[View]) -> None:
        self.checks[offset // SLOT_BYTES if self.is_plan else 0] = describe
        for view in outputs:
            self._slice(view, True)

    def __getattr__(self, name: str) -> None:
        """All else that a queue offers involves the host or another library."""
        if name.startswith("__"):
            raise AttributeError(name)
        self.refuse(
            "needs the device's values on the host, as a download or a mask does, and a replay "
            "cannot wait for them"
        )


def _unclosed(code: int, value: int) -> Exception:
    raise AssertionError("an op opened a report and did not close it")
