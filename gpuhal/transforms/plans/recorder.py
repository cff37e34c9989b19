"""The queue that ops are given while a plan is recorded: it notes their work, and runs none."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, cast

from gpuhal.hal import Dim3, HostBytes, UnsupportedError
from gpuhal.runtime.block import Block, Routine
from gpuhal.runtime.device import Context
from gpuhal.runtime.pool import Allocation
from gpuhal.runtime.queue import Queue
from gpuhal.runtime.reports import SLOT_BYTES, Describe
from gpuhal.runtime.view import View
from gpuhal.transforms.plans.naming import printable, running_op
from gpuhal.transforms.plans.thunks import Buffer, Slice, Thunk


class _Unplaced(Block):
    """Memory that was asked for while recording. It has no buffer, so no driver can touch it."""

    __slots__ = ("plan",)

    def __init__(self, nbytes: int, plan: str) -> None:
        super().__init__(None, nbytes)
        del self.buffer
        self.plan = plan

    def __getattr__(self, name: str) -> NoReturn:
        if name != "buffer":
            raise AttributeError(name)
        raise self.error()

    def error(self) -> ValueError:
        return ValueError(
            f"this array was made while recording {self.plan}, so it has no values; "
            "return it from the function, and use what the plan returns"
        )


class _StandIn(Allocation):
    """An argument's real block, so that ops see what it overlaps, under an identity of its own."""

    __slots__ = ("_original",)

    def __init__(self, original: Allocation) -> None:
        super().__init__(original.block)
        self._original = original


@dataclass(frozen=True, slots=True)
class Feed:
    """Bytes that the host gives each replay, such as a generator's counter."""

    view: View
    source: Callable[[], bytes]


class Recorder:
    """Stands in for a device's queues and for its pool. Work on any stream is noted in order."""

    def __init__(self, name: str, context: Context | None) -> None:
        self.name = name
        self.active = True
        self.context = context
        """None until the first op, for a function of no arrays."""
        self.thunks: list[Thunk] = []
        self.constants: dict[Buffer, bytes] = {}
        self.feeds: dict[Hashable, Feed] = {}
        self.checks: list[Describe] = []
        self.errors: list[Exception] = []
        self.at_end: list[Callable[[], None]] = []
        """Called once the function has returned. Each may refuse the recording."""
        self.buffers: dict[Block, Buffer] = {}
        self._arguments: dict[Allocation, tuple[Buffer, int]] = {}
        self._slots = self._unplaced(0)
        self.slots = self.buffers[self._slots]

    # As a `gpuhal.runtime.watchers.Recording`

    def queue_for(self, context: Context) -> Queue:
        self.context = self.context or context
        if context is not self.context:
            specs = f"{context.device.spec}, and the plan on {self.context.device.spec}"
            self.refuse(f"runs on {specs}")
        return cast(Queue, self)

    def refuse(self, reason: str) -> NoReturn:
        op = running_op("the function")
        raise UnsupportedError(printable(f"cannot record {self.name}: {op} {reason}"))

    # Memory

    @property
    def pool(self) -> Recorder:
        return self

    def stand_in(self, view: View, name: str) -> tuple[View, Buffer]:
        """Return the view that the function gets for an argument, and its buffer."""
        if isinstance(view.block, _Unplaced):
            raise view.block.error()
        allocation = _StandIn(view.allocation)
        buffer = Buffer("argument", view.distinct_bytes(), name)
        self._arguments[allocation] = buffer, view.offset
        layout = view.offset, view.shape, view.strides, view.dtype, view.writable
        return View(view.context, allocation, *layout), buffer

    def allocate(self, nbytes: int, queue: Queue) -> Allocation:
        """See `Pool.allocate`."""
        return Allocation(self._unplaced(nbytes))

    def _unplaced(self, nbytes: int) -> Block:
        block = _Unplaced(nbytes, printable(self.name))
        self.buffers[block] = Buffer("scratch", nbytes)
        return block

    def locate(self, view: View) -> tuple[Buffer, int]:
        """Return the buffer that a view lies in, and its offset there."""
        if argument := self._arguments.get(view.allocation):
            return argument[0], view.offset - argument[1]
        if (buffer := self.buffers.get(view.block)) is None:
            if isinstance(view.block, _Unplaced):
                raise view.block.error()
            buffer = self.buffers[view.block] = Buffer("captured", view.block.nbytes)
        return buffer, view.offset

    def _slice(self, view: View, written: bool) -> Slice:
        buffer, offset = self.locate(view)
        buffer.written |= written
        if buffer.role == "captured":
            buffer.views.append(view)
        return Slice(buffer, offset, view.distinct_bytes(), written)

    def constant(self, data: bytes) -> Slice:
        """Return memory that will hold `data` for the plan's life."""
        buffer = Buffer("constant", len(data))
        self.constants[buffer] = data
        return Slice(buffer, 0, len(data), False)

    # As a `Queue`

    def launch(
        self,
        routine: Routine,
        grid: Dim3,
        block: Dim3,
        views: Sequence[View],
        scalars: Sequence[Any],
    ) -> None:
        if all(grid):
            slices = tuple(map(self._slice, views, routine.written))
            fills = routine.name.startswith("copy_") and len(views) == 1
            launch = routine, grid, block, tuple(scalars)
            op = running_op(routine.name)
            self.thunks.append(Thunk(op, "fill" if fills else "kernel", slices, *launch))

    def copy(self, target: View, source: View) -> None:
        slices = self._slice(target, True), self._slice(source, False)
        self.thunks.append(Thunk(running_op("copy"), "copy", slices))

    def write(self, target: View, host: HostBytes) -> None:
        slices = self._slice(target, True), self.constant(host.tobytes())
        self.thunks.append(Thunk(running_op("upload"), "copy", slices))

    def upload(self, *_: object) -> NoReturn:
        self.refuse("reads host memory later; pass a gh.Array as an argument instead")

    stage = upload

    def open_report(self) -> tuple[Block, int]:
        self.slots.nbytes += SLOT_BYTES
        self.checks.append(_unclosed)
        return self._slots, self.slots.nbytes - SLOT_BYTES

    def close_report(self, offset: int, describe: Describe, outputs: Iterable[Block]) -> None:
        self.checks[offset // SLOT_BYTES] = describe

    def defer(self, error: Exception, outputs: Iterable[Block]) -> None:
        self.errors.append(error)

    def __getattr__(self, name: str) -> NoReturn:
        """All else that a queue offers involves the host or another library."""
        if name.startswith("__"):
            raise AttributeError(name)
        self.refuse(
            "needs the device's values on the host, as a download or a mask does, and a replay "
            "cannot wait for them"
        )


def _unclosed(code: int, value: int) -> Exception:
    raise AssertionError("an op opened a report and did not close it")
