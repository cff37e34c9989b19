"""What a plan is made of: buffers, slices of them, and thunks that work on the slices."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from gpuhal.hal import Dim3, Driver
from gpuhal.hal.driver import Command, CopyCommand, LaunchCommand
from gpuhal.runtime.block import Block, Routine
from gpuhal.runtime.view import View
from gpuhal.transforms.plans.naming import printable

Role = Literal["argument", "result", "captured", "constant", "scratch"]


@dataclass(eq=False, slots=True)
class Buffer:
    """Memory as a plan knows it. Only an argument's and a result's differ between replays."""

    role: Role
    nbytes: int
    name: str = ""
    start: int = 0
    """Where a constant lies among the constants, and a temporary in the scratch arena."""
    written: bool = False
    views: list[View] = field(default_factory=list, repr=False)
    """The parts of a captured buffer that are used, which keeps it alive."""


Places = Mapping[Buffer, tuple[Block, int]]
"""The block and the offset at which each buffer lies."""


@dataclass(frozen=True, slots=True)
class Slice:
    """An array in a buffer: the offset of its first element, and the bytes of its elements."""

    buffer: Buffer
    offset: int
    nbytes: int
    written: bool

    def __str__(self) -> str:
        return self.buffer.name + (f"{self.offset:+}" if self.offset else "")


@dataclass(frozen=True, slots=True, repr=False)
class Thunk:
    """One step of a plan: a kernel launch, a fill or a copy, on behalf of the op named `op`."""

    op: str
    kind: Literal["kernel", "fill", "copy"]
    slices: tuple[Slice, ...]
    """A kernel's pointers, or a copy's target and source."""
    routine: Routine | None = None
    grid: Dim3 = (1, 1, 1)
    block: Dim3 = (1, 1, 1)
    scalars: tuple[Any, ...] = ()

    @property
    def nbytes(self) -> int:
        """The bytes that it moves."""
        if self.routine is None:
            return 2 * self.slices[0].nbytes
        return self.routine.traffic((each.buffer, each.offset, each.nbytes) for each in self.slices)

    def command(self, places: Places) -> Command:
        """Return what the driver must do, with the buffers in these places."""
        buffers, offsets = [], []
        for each in self.slices:
            block, start = places[each.buffer]
            buffers.append(block.buffer)
            offsets.append(start + each.offset)
        if self.routine is None:
            return CopyCommand(
                buffers[0], offsets[0], buffers[1], offsets[1], self.slices[0].nbytes
            )
        arguments = self.routine.pack(*offsets, *self.scalars)
        return LaunchCommand(self.routine.handle, self.grid, self.block, buffers, arguments)

    def run(self, driver: Driver, stream: Any, places: Places) -> None:
        """Queue it alone on a driver's stream."""
        issuer(driver, command := self.command(places))(stream, *command)

    def flow(self) -> str:
        """Return what it writes and what it reads, as text."""
        written = ", ".join(str(each) for each in self.slices if each.written)
        read = ", ".join(str(each) for each in self.slices if not each.written)
        return f"{written} <- {read}" if read else written

    def __repr__(self) -> str:
        return printable(f"<Thunk {self.op} ({self.kind}): {self.flow()}>")


def issuer(driver: Driver, command: Command) -> Callable[..., None]:
    """Return the driver's method that takes a stream and then the command's fields."""
    return driver.copy if isinstance(command, CopyCommand) else driver.launch
