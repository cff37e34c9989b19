"""A step is one piece of work, as a schedule keeps it and as an observer sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from gpuhal.hal import Command, CopyCommand, Dim3, Driver, LaunchCommand, Routine
from gpuhal.runtime.block import Block
from gpuhal.runtime.text import printable
from gpuhal.runtime.waiting import wait_for

StepKind = Literal["kernel", "library", "fill", "copy", "upload", "download", "compile", "emulated"]
Role = Literal["argument", "result", "captured", "constant", "scratch"]


class LoadedKernel(Protocol):
    """What a launch needs of `gpuhal.kernels.variant.Variant`."""

    name: str
    handle: Any
    written: tuple[bool, ...]
    """For each pointer, whether the kernel may write through it."""
    passes: tuple[int, ...]
    """For each pointer, how many times its array's bytes count as moved."""
    pack: Callable[..., bytes]
    """Makes the argument struct of each pointer's offset and then the other values."""

    @property
    def awaited(self) -> object:
        """True for as long as a quick build stands in. Each launch must then be counted."""

    def count_launch(self, nbytes: int) -> None:
        """Count a launch that moves so many bytes. That may replace `handle`."""


class LibraryCommand(NamedTuple):
    """A call of a library's routine. No driver's batch or graph takes one."""

    routine: Routine
    buffers: Sequence[Any]
    offsets: Sequence[int]


def issue(driver: Driver, stream: Any, command: Command | LibraryCommand) -> None:
    """Give one command to a driver's stream."""
    if isinstance(command, CopyCommand):
        driver.copy(stream, *command)
    elif isinstance(command, LibraryCommand):
        if command.routine.on_host:
            wait_for(driver, driver.record(stream, False), on_cpu=True)
        command.routine(stream, command.buffers, command.offsets)
    else:
        driver.launch(stream, *command)


@dataclass(eq=False, slots=True)
class Buffer:
    """Memory as steps refer to it, which may be another block each time that they run."""

    role: Role
    nbytes: int
    name: str = ""
    start: int = 0
    """Where a plan's constant lies among its constants, or its temporary in its arena."""
    written: bool = False


Places = Mapping[Buffer, tuple[Block, int]]
"""The block and the offset at which each buffer lies."""


@dataclass(slots=True, unsafe_hash=True)  # a frozen one takes three times as long to make
class Slice:
    """An array in a buffer: the offset of its first element, and the bytes of its elements."""

    buffer: Buffer
    offset: int
    nbytes: int
    written: bool

    def __str__(self) -> str:
        return self.buffer.name + (f"{self.offset:+}" if self.offset else "")


@dataclass(eq=False, slots=True, repr=False)
class Step:
    """A launch, a copy, a library's call, or work on the host, on behalf of the op named `op`."""

    op: str
    kind: StepKind
    slices: tuple[Slice, ...] = ()
    """A kernel's pointers, a library's operands, or a copy's target and source."""
    kernel: LoadedKernel | None = None
    grid: Dim3 = (1, 1, 1)
    block: Dim3 = (1, 1, 1)
    scalars: tuple[Any, ...] = ()
    variables: tuple[tuple[int, int], ...] = ()
    """For each of `scalars` that a run replaces, its place there and among the run's numbers."""
    detail: str = ""
    """The name of the kernel that is launched or compiled, or of the library."""
    plan: str = ""
    """The name of the plan that it belongs to, if any."""
    routine: Routine | None = None

    @property
    def nbytes(self) -> int:
        """The bytes that it moves. An array that a kernel gets twice in one role counts once."""
        passes = self.kernel.passes if self.kernel else [1] * len(self.slices)
        pairs = zip(self.slices, passes, strict=True)
        distinct = {(s.buffer, s.offset, s.written, count * s.nbytes) for s, count in pairs}
        return sum(nbytes for *_, nbytes in distinct)

    def scalars_with(self, numbers: Sequence[Any]) -> list[Any]:
        """Return its scalars for a run that is given these numbers."""
        scalars = list(self.scalars)
        for place, number in self.variables:
            scalars[place] = numbers[number]
        return scalars

    def command(self, places: Places, numbers: Sequence[Any] = ()) -> Command | LibraryCommand:
        """Return what the driver must do, with the buffers in these places."""
        buffers = [places[each.buffer][0].buffer for each in self.slices]
        offsets = [places[each.buffer][1] + each.offset for each in self.slices]
        if self.routine:
            return LibraryCommand(self.routine, buffers, offsets)
        if self.kernel is None:
            return CopyCommand(
                buffers[0], offsets[0], buffers[1], offsets[1], self.slices[0].nbytes
            )
        arguments = self.kernel.pack(*offsets, *self.scalars_with(numbers))
        return LaunchCommand(self.kernel.handle, self.grid, self.block, buffers, arguments)

    def flow(self) -> str:
        """Return what it writes and what it reads, as text."""
        written = ", ".join(str(each) for each in self.slices if each.written)
        read = ", ".join(str(each) for each in self.slices if not each.written)
        return f"{written} <- {read}" if read else written

    def __repr__(self) -> str:
        return printable(
            f"<{'Thunk' if self.plan else 'Step'} {self.op} ({self.kind}): {self.flow()}>"
        )
