"""A program loaded on a device, with the unchecked launch that ops use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from gpuhal.hal import CompileError, DeviceError, Dim3, Function, UnsupportedError
from gpuhal.kernels import background, cache, signature, source
from gpuhal.kernels.program import Program, group_size
from gpuhal.runtime.block import Routine
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import C_NAMES
from gpuhal.runtime.interrupts import interruptibly
from gpuhal.runtime.shutdown import awaited_at_exit
from gpuhal.runtime.view import View
from gpuhal.runtime.watchers import PROFILER, timed_on_host

MOST_VARIANTS = 256
"""How many variants of one kernel stay loaded."""

_CHUNKS_PER_CORE = 8  # enough to even out a core that starts late
_GROUPS_PER_UNIT = 1024
_LOOPING_THREADS_PER_UNIT = 8192

observers: list[Callable[[Program, Context], None]] = []
"""Each is called before a program is loaded, for progress displays and compile checks."""

Launch = tuple["Variant", Dim3, Dim3, Sequence[View], Sequence[Any]]


class Launches(Protocol):
    """A list, or the like."""

    def append(self, launch: Launch, /) -> None: ...


LAUNCHES: ContextVar[Launches | None] = ContextVar("gpuhal.launches", default=None)
"""While this is set, each launch in this thread or task is noted in it."""


def is_watched() -> bool:
    """Say whether launches are being noted or timed, and so must go through `Variant.launch`."""
    return LAUNCHES.get() is not None or PROFILER.get() is not None


def _load(program: Program, context: Context, buffer_count: int) -> Function:
    name, driver = program.signature.name, context.driver
    text = program.source(driver.compiler, context.capabilities)

    def load(image: bytes) -> Function:
        call = partial(driver.load, image, signature.symbol(name), buffer_count)
        return context.with_room(lambda: awaited_at_exit(call))

    try:
        image = interruptibly(partial(cache.binary, driver.compiler, text))
        try:
            return load(image)
        except (CompileError, DeviceError):  # a driver can change without changing its version
            return load(interruptibly(partial(cache.binary, driver.compiler, text, refresh=True)))
    except CompileError as error:
        raise compile_error(program, context.device.spec, error) from None


def compile_error(program: Program, where: str, error: CompileError) -> CompileError:
    """Put a compiler's log under a line that says which variant failed, and where."""
    types = {p.type: program.type_of(p) for p in program.signature.parameters if p.generic}
    given = "".join(f", {name} = {value}" for name, value in types.items())
    return CompileError(f"{program.signature.name} does not compile for {where}{given}:\n{error}")


class Variant:
    """Launches a loaded program. Its caller answers for the arguments.

    A profile counts each array's bytes once. `passes` has other counts, by the pointer's name: 2
    for one that is updated, and 0 for a table of which little is read.
    """

    def __init__(self, program: Program, context: Context, passes: Mapping[str, int] = {}) -> None:
        context.queue()  # refuses a forked child before the compiler can hang it
        capabilities = context.capabilities
        pointers = [each for each in program.signature.parameters if each.pointer]
        program.require_room(capabilities, context.device.spec)
        for observer in observers:
            observer(program, context)
        with timed_on_host("compile", program.signature.name):
            function = _load(program, context, len(pointers))

        self.program = program
        self.max_group_size = min(function.max_group_size, capabilities.max_group_size)
        self.group_size = min(group_size(capabilities), self.max_group_size)
        self._context = context
        written = tuple(each.written for each in pointers)
        counts = tuple(passes.get(each.name, 1) for each in pointers)
        name = program.signature.name
        self.routine = Routine(name, function.handle, written, program.arguments()[0].pack, counts)
        self._on_cpu = capabilities.cpu_shape
        per_unit = _CHUNKS_PER_CORE if self._on_cpu else _GROUPS_PER_UNIT
        self._most_groups = min(
            capabilities.compute_units * per_unit,
            capabilities.max_grid[0],
            2**30 // capabilities.max_group_size,  # keeps a 32-bit HAL_FOR_AS from overflowing
        )

    def groups_for(self, work: int, grain: int = 1) -> int:
        """Return the groups for a `HAL_FOR` of `work` steps; a CPU's each get at least `grain`."""
        return min(-(-work // (grain if self._on_cpu else self.group_size)), self._most_groups)

    def looping(self, work: int) -> int:
        """Return the `work` to ask `over` for, if starting a GPU thread costs more than a step."""
        most = self._context.capabilities.compute_units * _LOOPING_THREADS_PER_UNIT
        return work if self._on_cpu else min(work, most)

    def over(self, work: int, grain: int, views: Sequence[View], *scalars: Any) -> None:
        """Launch a kernel whose `HAL_FOR` has `work` steps."""
        if work:
            grid = (self.groups_for(work, grain), 1, 1)
            self.launch(grid, (self.group_size, 1, 1), views, scalars)

    def exact_block(self, threads: int = 0) -> Dim3:
        """Return the block for groups of exactly so many threads, or else of `HAL_GROUP_SIZE`."""
        threads = threads or group_size(self._context.capabilities)
        if threads > self.max_group_size:
            raise UnsupportedError(
                f"{self.program.signature.name} needs groups of {threads} threads, and "
                f"{self._context.device.spec} can give it only {self.max_group_size}"
            )
        return threads, 1, 1

    def in_groups(self, groups: int, views: Sequence[View], *scalars: Any) -> None:
        """Launch a kernel that counts on groups of exactly `HAL_GROUP_SIZE` threads."""
        self.launch((groups, 1, 1), self.exact_block(), views, scalars)

    def launch(
        self, grid: Dim3, block: Dim3, views: Sequence[View], scalars: Sequence[Any]
    ) -> None:
        """Launch on the current queue, with a view for each pointer and then the other values.

        An integer parameter takes an int. Any other takes bytes: `tobytes()` of its NumPy value.
        """
        if (noted := LAUNCHES.get()) is not None:
            noted.append((self, grid, block, views, scalars))
        self._context.queue().launch(self.routine, grid, block, views, scalars)


def if_ready(program: Program, context: Context, passes: Mapping[str, int] = {}) -> Variant | None:
    """Return what `Variant` would if that needs no wait, and else have it compiled meanwhile.

    On None, the caller uses a general kernel that gives the same bits. Keep what depends on the
    answer in a `background.plan_cache`. While a plan is being recorded, this does wait.
    """
    return None if background.mode() == "general" else Variant(program, context, passes)


def define_text(value: object) -> str:
    """Spell a define's value in C: a dtype by its dialect name, a bool as 0 or 1."""
    if isinstance(value, np.dtype):
        return C_NAMES[value]
    return str(int(value) if isinstance(value, bool) else value)


class OpKernel:
    """A kernel of our own, in a file beside `module_file`, read on first use.

    `variant(context, **defines)` compiles it, once for each set of defines, and
    `if_ready(context, **defines)` is as the function of that name. `passes` is as for `Variant`.
    """

    def __init__(
        self, module_file: str, file: str, name: str, passes: Mapping[str, int] = {}
    ) -> None:
        self._path = Path(module_file).with_name(file)
        self._name = name
        self._passes = passes
        self.variant = lru_cache(MOST_VARIANTS)(self._build)
        self.if_ready = background.plan_cache(MOST_VARIANTS)(self._if_ready)

    @cached_property
    def _signature(self) -> signature.Signature:
        return signature.parse(source.read(self._path), self._name)

    def _build(self, context: Context, **defines: object) -> Variant:
        texts = {name: define_text(value) for name, value in defines.items()}
        return Variant(Program(self._signature, texts), context, self._passes)

    def _if_ready(self, context: Context, **defines: object) -> Variant | None:
        return None if background.mode() == "general" else self.variant(context, **defines)
