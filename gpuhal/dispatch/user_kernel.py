"""`gh.Kernel`: users' own kernels, with every argument checked."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from math import prod
from operator import index
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from gpuhal.dispatch import binding, guards, operands
from gpuhal.dispatch.checked_mode import is_checked
from gpuhal.dispatch.op import POSITIONAL, Op
from gpuhal.dispatch.registry import levels_to_user
from gpuhal.hal import Capabilities, Compiler, UnsupportedError
from gpuhal.kernels import check, geometry
from gpuhal.kernels.local_memory import LocalMemory
from gpuhal.kernels.program import group_size
from gpuhal.kernels.source import decoded
from gpuhal.kernels.user.definition import SLOT, THREADS, Call, Definition
from gpuhal.kernels.user.foreign import reading
from gpuhal.kernels.user.hazards import KernelWarning
from gpuhal.kernels.variant import MOST_VARIANTS, Variant, define_text
from gpuhal.runtime import dtypes, pickles, selection
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.device import Context, context_of
from gpuhal.runtime.dtypes import C_NAMES, DTYPES_BY_NAME
from gpuhal.runtime.view import FORM_ALIGNMENT, DeviceArray

_Folders = Iterable[str | PathLike[str]]


class Kernel:
    """A kernel in C, compiled for each device and dtype on first use.

    The source is in the dialect (docs/kernels.md), or is OpenCL C or CUDA C as it stands
    (docs/porting.md). `include_dirs` are searched for its headers.

    `name` picks one kernel from a source that has several. `defines` are macros; one whose value
    is a dtype fixes a type variable, which otherwise follows the arguments. Code whose result
    would depend on the device, such as a `return` inside `HAL_FOR`, gives a `KernelWarning`.

    >>> axpy = gh.Kernel('''
    ... HAL_KERNEL void axpy(HAL_GLOBAL T *y, HAL_GLOBAL const T *x, T a, i64 n) {
    ...     HAL_FOR(i, n) { y[i] += a * x[i]; }
    ... }''')
    >>> y = gh.full(3, 1, "float32")
    >>> axpy(y, [1, 2, 3], 2.0, y.size, size=y.size)
    >>> y.numpy()
    array([3., 5., 7.], dtype=float32)
    """

    def __init__(
        self,
        source: str,
        *,
        name: str | None = None,
        defines: Mapping[str, object] | None = None,
        include_dirs: _Folders = (),
    ) -> None:
        if not isinstance(source, str):
            raise TypeError(f"Kernel: the source must be a str, got {type(source).__name__}")
        self._set_up(read_source(source, None, defines or {}, include_dirs), name, defines or {})
        self._warn_once(self._definition.hazards)

    @classmethod
    def from_file(
        cls,
        path: str | PathLike[str],
        *,
        name: str | None = None,
        defines: Mapping[str, object] | None = None,
        include_dirs: _Folders = (),
    ) -> Self:
        """Read a kernel from a file, which may `#include "others.h"` relative to itself."""
        text = read_source(decoded(Path(path)), Path(path), defines or {}, include_dirs)
        return cls._of_text(text, name, defines or {})

    @classmethod
    def _of_text(cls, text: str, name: str | None, defines: Mapping[str, object]) -> Self:
        kernel = cls.__new__(cls)
        kernel._set_up(text, name, defines)
        kernel._warn_once(kernel._definition.hazards)
        return kernel

    def _set_up(self, text: str, name: str | None, defines: Mapping[str, object]) -> None:
        self._text = text
        self._defines = {key: _define(key, value) for key, value in defines.items()}
        self._asked_for = name
        if foreign := reading.translated(text, name):
            self._defines, defines = {}, {}  # the preprocessor has used them up
            self._definition = Definition(foreign.text, foreign.name, {}, foreign)
        else:
            self._definition = Definition(text, name, self._defines)
        self._without_float64: Definition | None = None
        self._widely_aligned = [
            (place, each)
            for place, each in enumerate(self._definition.parameters)
            if each.pointer and each.storage and each.storage.alignment > FORM_ALIGNMENT
        ]
        for parameter in self._definition.parameters:
            if parameter.type == "raw128":
                raise ValueError(
                    f"Kernel {self.name}: {parameter.name} is raw128, which no dtype is"
                )
            if parameter.generic and parameter.type in defines:
                what = f"Kernel {self.name}: defines[{parameter.type!r}]"
                self._defines[parameter.type] = _type_name(defines[parameter.type], what)
        self._warned: set[Callable[[], list[str]]] = set()
        self._variant = lru_cache(MOST_VARIANTS)(self._build)
        self._sized = lru_cache(MOST_VARIANTS)(Variant.with_local_memory)
        self._op = Op(self.name, self._launch, POSITIONAL, _classify)

    def _definition_on(self, capabilities: Capabilities) -> Definition:
        """A source in OpenCL C may ask its preprocessor whether the device has float64."""
        if capabilities.float64 or not self._definition.foreign:
            return self._definition
        if self._without_float64 is None:
            differs = reading.depends_on_float64(self._text)
            other = differs and reading.translated(self._text, self._asked_for, float64=False)
            self._without_float64 = (
                Definition(other.text, other.name, {}, other) if other else self._definition
            )
        return self._without_float64

    def _warn_once(self, describe: Callable[[], list[str]]) -> None:
        if describe not in self._warned:
            for message in describe():
                warnings.warn(message, KernelWarning, stacklevel=levels_to_user())
            self._warned.add(describe)  # only now: a filter may have made the warning an error

    @property
    def name(self) -> str:
        """The kernel's name in its source."""
        return self._definition.name

    def __reduce__(self) -> pickles.Reduced:
        name = self._asked_for or self.name  # a template's has its arguments
        return pickles.reduced("Kernel", source=self._text, name=name, defines=self._defines)

    def __repr__(self) -> str:
        return f"<Kernel {self.name}({', '.join(p.name for p in self._definition.parameters)})>"

    def __call__(
        self,
        *arguments: object,
        size: geometry.Extent | None = None,
        grid: geometry.Extent | None = None,
        block: geometry.Extent | None = None,
    ) -> None:
        """Queue the kernel on its arrays' device, and return without waiting.

        `size` is the length of the kernel's `HAL_FOR`; a kernel that uses its ids gets that many
        threads, in whole groups if it works with those. Or give `grid` groups of `block` threads,
        each of up to three axes. For OpenCL C and CUDA C, `size` is exactly the threads along
        each axis, and `block` must divide it.

        Arrays must be contiguous and of the parameter's dtype. One that is only read may be host
        data, and is copied first if it overlaps one that is written. A pointer that the kernel
        tests may be None. A scalar may be a 0-d array, and a struct is a NumPy structured scalar.
        """
        for place, parameter in self._widely_aligned:
            if place < len(arguments) and isinstance(array := arguments[place], DeviceArray):
                binding.require_aligned(parameter, array._view, f"{self.name}: {parameter.name}")
        call = self._op.run_body if is_checked() else self._op.call
        call(arguments, {"size": size, "grid": grid, "block": block})

    def _launch(self, *arguments: Any, size: Any, grid: Any, block: Any) -> None:
        context = operands.common_context(self.name, *arguments) or context_of(selection.device())
        capabilities = context.capabilities
        kernel = self._definition_on(capabilities)
        if kernel.foreign and kernel.foreign.takes_extern_shared:
            arguments = _with_local_memory_last(self.name, arguments)
        call = binding.classify(kernel, arguments)
        values = binding.flattened(kernel, call, binding.checked(kernel, call, arguments))
        variant = self._variant(context, call)
        views, scalars, local_bytes = binding.bind(context, variant.program, values)
        if local_bytes:
            variant = self._sized(variant, local_bytes)
        if kernel.foreign:
            block = block if block is not None else kernel.foreign.block
            if size is not None and grid is None:
                if block is None and kernel.foreign.counts_on_block:
                    raise TypeError(f"{self.name}: its threads work in groups, so give block=")
                size, (grid, block) = None, geometry.dividing(variant, capabilities, size, block)
        groups, threads = geometry.resolve(
            variant,
            capabilities,
            size,
            grid,
            block,
            loops=kernel.loops,
            one_dimensional=kernel.one_dimensional,
        )
        if kernel.foreign and kernel.foreign.block not in (None, threads):
            raise ValueError(
                f"{self.name}: its reqd_work_group_size is {kernel.foreign.block}, got {threads}"
            )
        if size is not None and kernel.loops and index(size) > kernel.longest_loop:
            raise ValueError(
                f"{self.name}: size={index(size)} is above {kernel.longest_loop}, the most that "
                "its HAL_FOR_AS can count to; use HAL_FOR"
            )
        if size is not None or prod(groups) > 1:
            self._warn_once(kernel.hazards_in_several_groups)
        if prod(threads) > max(group_size(capabilities), kernel.least_group_size):
            self._warn_once(kernel.hazards_in_larger_groups)
        if not all(groups):
            return
        last = variant.program.signature.parameters[-2:]
        if THREADS in last:
            scalars.append(2**63 - 1 if size is None else index(size))
        names = [each.name for each in variant.program.signature.parameters if each.pointer]
        if SLOT not in last:
            guards.launch(variant, groups, threads, views, scalars, names)
            return
        outputs = [view for view, written in zip(views, variant.written, strict=False) if written]
        with Checked(context, partial(binding.out_of_range, kernel, call), outputs) as slot:
            guards.launch(variant, groups, threads, [*views, slot], scalars, names[:-1])

    def check(self, platform: str, arch: str, /, **types: object) -> str:
        """Compile for a GPU that need not be present, and return the compiler's warnings, if any.

        The source and options are those of a launch there, and a fault raises `CompileError` with
        the author's line numbers. `types` gives each type variable a dtype, by default float32.

        `"cuda"` needs the extra `cuda12` or `cuda13`, and no driver. `"hip"` needs only ROCm's
        hiprtc library, in `ROCM_PATH` or a usual place. A missing one, or one that does not know
        `arch`, raises `PlatformUnavailableError` with the cure.

        >>> clear = gh.Kernel("HAL_KERNEL void clear(HAL_GLOBAL T *x) { *x = 0; }")
        >>> for gpu in ("cuda", "sm_90"), ("hip", "gfx942"):
        ...     try:
        ...         assert clear.check(*gpu, T="int64") == ""
        ...     except gh.PlatformUnavailableError:
        ...         pass  # this machine lacks that compiler
        """
        variables = [p.type for p in self._definition.parameters if p.generic]
        chosen = {name: dtypes.FLOAT32 for name in variables if name not in self._defines}
        for name, value in types.items():
            if name not in chosen:
                others = ", ".join(chosen) or "none"
                raise TypeError(
                    f"{self.name}: {name} is not an open type variable; it has {others}"
                )
            chosen[name] = DTYPES_BY_NAME[_type_name(value, f"{self.name}: {name}")]
        program = self._definition.program(Call((*chosen.items(),)))
        return check.check(program, platform, arch, partial(_require_carried, self._definition))

    def _build(self, context: Context, call: Call) -> Variant:
        definition = self._definition_on(context.capabilities)
        _require_carried(definition, context.driver.compiler)
        for name, dtype in definition.dtypes(call):
            if dtypes.needs_float64(dtype) and not context.capabilities.float64:
                raise UnsupportedError(
                    f"{self.name}: {name} is {dtype}, and {context.device.spec} has no "
                    "float64; gh.register_op can give the kernel a host fallback"
                )
        variant = Variant(definition.program(call), context)
        least = min(self._definition.least_group_size, variant.max_group_size)
        variant.group_size = max(variant.group_size, least)
        return variant


def read_source(
    text: str, path: Path | None, defines: Mapping[str, object], include_dirs: _Folders
) -> str:
    """Return a source with all that it includes, as a `Kernel` keeps it."""
    if isinstance(include_dirs, str | PathLike):
        raise TypeError(f"Kernel: include_dirs must be a list of folders, got {include_dirs!r}")
    macros = {key: _define(key, value) for key, value in defines.items()}
    return reading.read(text, path, macros, [Path(each) for each in include_dirs])


def _require_carried(definition: Definition, compiler: Compiler) -> None:
    """Refuse a kernel that cannot be carried over to a compiler's platform."""
    for guard, reason in definition.foreign.refusals.items() if definition.foreign else ():
        if f"#define {guard} " in compiler.prelude:
            raise UnsupportedError(f"Kernel {definition.name}: {reason}")


def _with_local_memory_last(name: str, arguments: Sequence[object]) -> tuple[object, ...]:
    sizes = [each for each in arguments if isinstance(each, LocalMemory)]
    if len(sizes) != 1:
        raise TypeError(
            f"{name}: it has `extern __shared__` memory, so give one gh.LocalMemory(bytes) among "
            f"its arguments; got {len(sizes)}"
        )
    return (*(each for each in arguments if each is not sizes[0]), *sizes)


def _classify(number: object) -> object:
    """Return what decides a number's dtype, if no array does: its type, and for an int its size."""
    return (int, -(2**63) <= number < 2**63) if type(number) is int else type(number)


def _type_name(value: Any, what: str) -> str:
    # Dialect names come first: to NumPy, "i8" is eight bytes.
    if isinstance(value, str) and value in DTYPES_BY_NAME:
        return value
    if isinstance(value, str) and value in ("float", "int"):
        return f"{value[0]}32"
    return C_NAMES[dtypes.supported(value, what)]


@pickles.reads("Kernel", 1)
def _restored(state: pickles.State) -> Kernel:
    return _kernel(state["source"], state["name"], tuple(state["defines"].items()))


@lru_cache(64)  # a worker gets the kernel anew with each task, and should load it once
def _kernel(text: str, name: str, defines: tuple[tuple[str, str], ...]) -> Kernel:
    kernel = Kernel.__new__(Kernel)
    kernel._set_up(text, name, dict(defines))
    return kernel


def _define(name: str, value: object) -> str:
    what = f"Kernel: defines[{name!r}]"
    if not (isinstance(name, str) and re.fullmatch(r"(?!HAL_|hal_)[A-Za-z_]\w*", name, re.ASCII)):
        raise ValueError(f"{what}: the name must be an identifier that does not start with HAL_")
    if isinstance(value, np.dtype | type):
        return _type_name(value, what)
    if isinstance(value, float) or (isinstance(value, np.generic) and dtypes.is_float(value.dtype)):
        if not np.isfinite(value):
            return "HAL_NAN" if np.isnan(value) else f"({'-' * (float(value) < 0)}HAL_INFINITY)"
        return f"({float(value)!r}{'' if isinstance(value, float) else 'f'})"
    if isinstance(value, np.integer | np.bool_):
        value = int(value)
    if not isinstance(value, int | str) or re.search(r"[\r\n\0]|\\$", str(value)):
        raise TypeError(f"{what}: expected a number, a dtype or one line of text, got {value!r}")
    return define_text(value)
