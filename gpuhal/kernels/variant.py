"""A program loaded on a device, with the unchecked launch that ops use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from gpuhal.hal import Dim3, LocalMemoryDriver, UnsupportedError
from gpuhal.kernels import assembly, background, signature, source, trials
from gpuhal.kernels.build import Build, finish_all
from gpuhal.kernels.program import Program, group_size
from gpuhal.runtime.activity import recording
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import C_NAMES
from gpuhal.runtime.process import refuse_if_forked
from gpuhal.runtime.view import View

MOST_VARIANTS = 256
"""How many variants of one kernel stay loaded."""

_CHUNKS_PER_CORE = 8  # enough to even out a core that starts late
_GROUPS_PER_UNIT = 1024
_LOOPING_THREADS_PER_UNIT = 8192

# A quick build's work is counted in the bytes that its launches move.
HOT_BYTES = 256 << 10
"""After this much work, the worker compiles the optimised build."""
LAUNCH_BYTES = 1 << 10
"""What a launch itself adds toward `HOT_BYTES`, so that a kernel gets hot on small arrays too."""
OVERDUE_BYTES = 64 << 20
"""This much work takes a quick build as long as the optimised one takes to compile."""
OVERDUE_AGAIN_BYTES = 4 << 20
"""The same for a quick build from the cache. Its program may always end before the worker does."""

_Key = tuple[object, ...]
_loaded: WeakValueDictionary[_Key, Variant] = WeakValueDictionary()
_quick: WeakValueDictionary[int, Variant] = WeakValueDictionary()
_awaited: dict[_Key, Build] = {}  # what `if_ready` has asked the worker for


def _key(program: Program, context: Context) -> _Key:
    return context, program.signature.body, program.by_user, tuple(program.defines.items())


def _build(program: Program, context: Context) -> Build:
    context.queue()  # refuses a forked child before the compiler can hang it
    guards = f"#define HAL_MOST_POLLS {trials.MOST_POLLS}\n" if trials.is_running() else ""
    if assembly.GUARD in context.driver.compiler.prelude and not _ASSEMBLY.passes(context):
        guards += f"#define {assembly.GUARD} 1\n"
    return Build(program, context, guards)


_ASSEMBLY = trials.Trial(
    "Inline assembly",
    assembly.text,
    lambda context: assembly.run(Variant(assembly.program(), context), context),
)


class Variant:
    """Launches a loaded program. Its caller answers for the arguments.

    A profile counts each array's bytes once. `passes` has other counts, by the pointer's name: 2
    for one that is updated, and 0 for a table of which little is read.
    """

    def __init__(self, program: Program, context: Context, passes: Mapping[str, int] = {}) -> None:
        capabilities, key = context.capabilities, _key(program, context)
        pointers = [each for each in program.signature.parameters if each.pointer]
        serial = program.is_serial(capabilities)
        build = _awaited.get(key) or _build(program, context)
        hurried = background.mode() != "wait" and serial and not build.is_ready()
        quick = build.load_quick() if hurried else None
        function = quick or build.load()

        self.program = program
        self.awaited = build if quick else None
        """The optimised build, for as long as a quick one stands in for it."""
        self.reuse = 1
        """How many times each byte counts toward a quick build's work, if it is read repeatedly."""
        self._launches = self._bytes_moved = 0
        most = min(function.max_group_size, capabilities.max_group_size)
        self.max_group_size = 1 if serial else most
        self.group_size = min(group_size(capabilities), self.max_group_size)
        self._context = context
        # These make it a `gpuhal.runtime.steps.LoadedKernel`.
        self.name, self.handle = program.signature.name, function.handle
        self.written = tuple(each.written for each in pointers)
        self.passes = tuple(passes.get(each.name, 1) for each in pointers)
        self.pack: Callable[..., bytes] = program.arguments()[0].pack
        self._on_cpu = capabilities.cpu_shape
        per_unit = _CHUNKS_PER_CORE if self._on_cpu else _GROUPS_PER_UNIT
        self._most_groups = min(
            capabilities.compute_units * per_unit,
            capabilities.max_grid[0],
            2**30 // capabilities.max_group_size,  # keeps a 32-bit HAL_FOR_AS from overflowing
        )
        _loaded[key] = self
        _awaited.pop(key, None)
        if quick:
            _quick[id(self)] = self

    def with_local_memory(self, nbytes: int) -> Variant:
        """Return a variant of a user's program whose launches give each group so many bytes."""
        driver, device = self._context.driver, self._context.device.spec
        if not isinstance(driver, LocalMemoryDriver):
            raise UnsupportedError(f"{self.name}: {device} cannot size local memory at a launch")
        room = self._context.capabilities.local_memory_bytes
        room -= driver.declared_local_bytes(self.handle)
        if nbytes > room:
            raise ValueError(
                f"{self.name}: the launch asks for {nbytes} bytes of local memory, and {device} "
                f"has {room} beside what the kernel declares"
            )
        sized = copy(self)
        sized.handle = driver.with_local_memory(self.handle, nbytes)
        return sized

    def count_launch(self, nbytes: int) -> None:
        """Count a launch that moves so many bytes, and replace a quick build when it is time."""
        if (build := self.awaited) is None:
            return
        self._launches += 1
        self._bytes_moved += nbytes * self.reuse
        overdue = OVERDUE_AGAIN_BYTES if build.quick_was_cached else OVERDUE_BYTES
        if self._bytes_moved >= overdue or build.is_ready():
            self.optimise()
        elif self._bytes_moved + self._launches * LAUNCH_BYTES >= HOT_BYTES:
            build.start(self._bytes_moved)

    def optimise(self) -> None:
        """Replace a quick build by the optimised one, waiting for the compiler if need be."""
        if build := self.awaited:
            self.handle = build.load().handle
            self.awaited = None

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
        self._context.queue().launch(self, grid, block, views, scalars)


def loaded(program: Program, context: Context, passes: Mapping[str, int] = {}) -> Variant:
    """Return a program's variant, waiting for the compiler unless one is loaded already."""
    return _loaded.get(_key(program, context)) or Variant(program, context, passes)


def if_ready(program: Program, context: Context, passes: Mapping[str, int] = {}) -> Variant | None:
    """Return what `Variant` would if that needs no wait, and else have it compiled meanwhile.

    On None, the caller uses a general kernel that gives the same bits. Keep what depends on the
    answer in a `background.plan_cache`. While a plan is being recorded, this does wait.
    """
    mode, key = "wait" if trials.is_running() else background.mode(), _key(program, context)
    if mode == "general":
        return None
    if variant := _loaded.get(key):
        return variant
    if mode == "auto" and not recording():
        refuse_if_forked()
        build = _awaited.get(key) or _awaited.setdefault(key, _build(program, context))
        if not build.is_ready() and build.start():
            background.counts.missing += 1
            return None
    return Variant(program, context, passes)


def finish_compiling() -> None:
    """Wait until every kernel that has been used so far is compiled for full speed.

    A first call of an op may use a general or unoptimised kernel, which gives the same bits, while
    a faster one compiles in the background. Call this after a warm-up and before a timing. It
    raises `CompileError` if one of those compiles fails, and does not wait for the device.

    >>> x = gh.asarray([1.0, 2.0], "float32")
    >>> warm_up = x * x
    >>> gh.finish_compiling()
    >>> (x * x).numpy()
    array([1., 4.], dtype=float32)
    """
    refuse_if_forked()
    variants = [reference() for reference in _quick.valuerefs()]  # a copy, as threads may add more
    quick = [(each, build) for each in variants if each and (build := each.awaited)]
    for _, build in quick[:-1]:  # so that the worker and this process share them
        build.start()
    for variant, _ in reversed(quick):
        variant.optimise()
    finish_all()


def define_text(value: object) -> str:
    """Spell a define's value in C: a dtype by its dialect name, a bool as 0 or 1."""
    if isinstance(value, np.dtype):
        return C_NAMES[value]
    return str(int(value) if isinstance(value, bool) else value)


class OpKernel:
    """A kernel of our own, in a file beside `module_file`, read on first use.

    `variant(context, **defines)` compiles it, once for each set of defines, and
    `if_ready(context, **defines)` is as the function of that name. `passes` is as for `Variant`.
    `fill` turns the file's text into the source, if the file is a template.
    """

    def __init__(
        self,
        module_file: str,
        file: str,
        name: str,
        passes: Mapping[str, int] = {},
        fill: Callable[[str], str] = str,
    ) -> None:
        self._fill = fill
        self._path = Path(module_file).with_name(file)
        self._name = name
        self._passes = passes
        self.variant = lru_cache(MOST_VARIANTS)(self._variant)
        self.if_ready = background.plan_cache(MOST_VARIANTS)(self._if_ready)

    @cached_property
    def _signature(self) -> signature.Signature:
        text = source.read(self._path, [source.SHARED_HEADERS])
        return signature.parse(self._fill(text), self._name)

    def text(self) -> str:
        """Return its source, with what that includes."""
        return self._signature.body

    def _program(self, defines: Mapping[str, object]) -> Program:
        texts = {name: define_text(value) for name, value in defines.items()}
        return Program(self._signature, texts)

    def _variant(self, context: Context, **defines: object) -> Variant:
        return loaded(self._program(defines), context, self._passes)

    def _if_ready(self, context: Context, **defines: object) -> Variant | None:
        return if_ready(self._program(defines), context, self._passes)
