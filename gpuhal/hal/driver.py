"""What a platform must provide.

Pooling, ordering, caching and argument checks are written once, above this interface. Its
conformance suite is `tests/platforms/test_driver.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from gpuhal.hal.capabilities import Capabilities

Dim3 = tuple[int, int, int]
HostBytes = NDArray[np.uint8]
"""Host memory: one-dimensional, contiguous and never empty."""


@dataclass(frozen=True)
class Binary:
    """A compiled kernel, and what the compiler said about it."""

    image: bytes
    log: str = ""


@dataclass(frozen=True)
class Function:
    """A loaded kernel."""

    handle: Any
    max_group_size: int
    """May be less than the device's, for a kernel that needs many registers."""


class Compiler(Protocol):
    """Turns source in the dialect into binaries for one architecture."""

    @property
    def prelude(self) -> str:
        """The platform's `prelude.h`."""

    @property
    def identity(self) -> str:
        """All that shapes a binary besides its source: versions, architecture and options."""

    def compile(self, source: str) -> Binary:
        """Compile a whole program, prelude included, or raise `CompileError` with the log."""


@runtime_checkable
class TieredCompiler(Protocol):
    """Optional, for a `Compiler` that can spare a first run some of its waiting."""

    @property
    def quick(self) -> Compiler | None:
        """A compiler that defines `HAL_QUICK` and does not optimise, if that saves much time."""

    @property
    def recipe(self) -> Callable[[], Compiler] | None:
        """A picklable function that makes the same compiler in a background process."""


class Driver(Protocol):
    """One open device. Buffers, streams and events are handles that only it understands.

    Work given to one stream runs in order; different streams are unordered until `wait`. Methods
    that take a stream return without waiting for it, except where host memory is not pinned.

    Any thread may call, but the runtime never makes two calls that take a stream at once. Failures
    are `OutOfMemoryError` or `DeviceError`, never the vendor's exception. Once queued work has
    failed, the device is lost: every later wait must raise `DeviceError` too.
    """

    @property
    def compiler(self) -> Compiler:
        """The compiler for this device."""

    def allocate(self, nbytes: int) -> Any:
        """Return an uninitialised buffer, aligned to at least 64 bytes."""

    def free(self, buffer: Any) -> None:
        """Release a buffer that no unfinished work uses."""

    def pin(self, nbytes: int) -> HostBytes:
        """Return host memory for asynchronous copies, valid until `unpin`."""

    def unpin(self, host: HostBytes) -> None:
        """Release the very array that `pin` returned, once no unfinished work uses it."""

    def upload(self, stream: Any, buffer: Any, offset: int, host: HostBytes) -> object:
        """Queue a copy of `host`. The caller keeps `host` and the result alive until it ends."""

    def download(self, stream: Any, buffer: Any, offset: int, host: HostBytes) -> object:
        """Queue a copy into `host`. The caller keeps `host` and the result alive until it ends."""

    def copy(
        self,
        stream: Any,
        target: Any,
        target_offset: int,
        source: Any,
        source_offset: int,
        nbytes: int,
    ) -> None:
        """Queue a copy between byte ranges that do not overlap."""

    def create_stream(self) -> Any:
        """Return a new stream. The runtime reuses streams, and never destroys them."""

    def record(self, stream: Any, timed: bool) -> Any:
        """Return an event that ends, with no further call, after the work queued so far."""

    def wait(self, stream: Any, event: Any) -> None:
        """Hold the stream's later work until the event. The event may be dropped on return."""

    def is_done(self, event: Any) -> bool:
        """Say whether the event has ended, without waiting."""

    def synchronize(self, event: Any) -> None:
        """Block until the event has ended, letting other Python threads run."""

    def seconds_between(self, start: Any, end: Any) -> float:
        """Return the device time between two timed events that have ended."""

    def load(self, image: bytes, name: str, buffer_count: int) -> Function:
        """Load a kernel whose parameters are `buffer_count` pointers and then one struct."""

    def launch(
        self,
        stream: Any,
        function: Any,
        grid: Dim3,
        block: Dim3,
        buffers: Sequence[Any],
        arguments: bytes,
    ) -> None:
        """Queue `grid` groups of `block` threads. `arguments` is the struct, copied on the spot."""


@runtime_checkable
class LocalMemoryDriver(Protocol):
    """Optional, for a driver whose kernels can have local memory that is sized at the launch.

    Such a kernel's parameters end with `HAL_LAUNCH_MEMORY_PARAMETER`, and its body starts with
    `HAL_LAUNCH_MEMORY`. See `gpuhal/kernels/user/additions.h`.
    """

    def declared_local_bytes(self, function: Any) -> int:
        """Return how much local memory a loaded kernel's own declarations take."""

    def with_local_memory(self, function: Any, nbytes: int) -> Any:
        """Return another handle of a kernel, each launch of which gives a group `nbytes` more.

        It serves wherever a handle does, so in batches and graphs too. `nbytes` is not 0.
        """


class LaunchCommand(NamedTuple):
    """The arguments of `Driver.launch`, but for the stream. The grid is not empty."""

    function: Any
    grid: Dim3
    block: Dim3
    buffers: Sequence[Any]
    arguments: bytes


class CopyCommand(NamedTuple):
    """The arguments of `Driver.copy`, but for the stream."""

    target: Any
    target_offset: int
    source: Any
    source_offset: int
    nbytes: int


Command = LaunchCommand | CopyCommand


class Batch(Protocol):
    """Commands with their arguments bound. The runtime never makes two calls to one at once."""

    def rebind(self, place: int, command: Command) -> None:
        """Give one command other buffers and offsets. Runs that are queued keep the old ones."""

    def __call__(self, stream: Any, start: int, stop: int) -> None:
        """Queue the commands from `start` up to `stop`, in order."""


@runtime_checkable
class BatchDriver(Protocol):
    """Optional, for a driver that launches more quickly with arguments that are already bound."""

    def batch(self, commands: Sequence[Command]) -> Batch:
        """Bind the commands' arguments, and run nothing."""


@runtime_checkable
class GraphDriver(Protocol):
    """Optional, for a driver with native graphs. Plans use them if a probe shows that they work."""

    def graph(self, commands: Sequence[Command]) -> Callable[[Any], None] | None:
        """Return a function that queues all the commands on a stream, or None if that fails.

        Nothing runs now. The caller keeps the function alive until its runs have ended.
        """


@dataclass(frozen=True)
class DeviceInfo:
    """A device that a platform found and has not yet opened."""

    name: str
    driver: str
    """The driver's name and version, for people."""
    capabilities: Capabilities
    open: Callable[[], Driver]


@dataclass(frozen=True)
class Discovery:
    """A platform's usable devices, best first, and why any others were left out."""

    devices: tuple[DeviceInfo, ...] = ()
    problems: tuple[str, ...] = ()
    """Each a cause with its cure. There is at least one if there is no device."""


@dataclass(frozen=True)
class Target:
    """An architecture to compile for, whether or not such a device is present."""

    capabilities: Capabilities
    compiler: Compiler


class Platform(Protocol):
    """A package under `gpuhal.platforms`, or an entry point in the group of that name."""

    def discover(self) -> Discovery:
        """List the devices. A missing library or driver is a problem to report, not to raise."""

    def target(self, arch: str) -> Target:
        """Return a compiler that needs no device, or raise `PlatformUnavailableError`."""
