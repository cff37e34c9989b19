"""Running a translated kernel on the leaves of a call."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache, partial
from typing import Any

import numpy as np

from gpuhal.arrays import execution
from gpuhal.arrays.array import Array
from gpuhal.dispatch import binding, guards, operands, registry
from gpuhal.dispatch.checked_mode import is_checked
from gpuhal.dispatch.op import Op
from gpuhal.dispatch.scalars import converted, unwrapped
from gpuhal.hal import Capabilities, CompileError, UnsupportedError
from gpuhal.kernels import variant
from gpuhal.kernels.variant import Variant
from gpuhal.runtime import dtypes
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import FLOAT64, DType
from gpuhal.runtime.sharing import may_repeat
from gpuhal.runtime.view import View, allocate, dense_strides
from gpuhal.transforms.python_kernels import programs
from gpuhal.transforms.python_kernels.arguments import Generator
from gpuhal.transforms.python_kernels.bounds import Sizes, Symbol
from gpuhal.transforms.python_kernels.programs import Launch
from gpuhal.transforms.python_kernels.sharing import Loop
from gpuhal.transforms.python_kernels.translation import PRIVATE_PADDING, Translation

_loaded = lru_cache(variant.MOST_VARIANTS)(
    lambda launch, context: variant.loaded(launch.program, context)
)


class Runner:
    """Runs one translation. `on_host` takes the leaves and then the streams, on the host."""

    def __init__(self, translation: Translation, on_host: Any) -> None:
        self.translation, self._on_host = translation, on_host
        extents = [each for loop in translation.loops for each in loop.extents.values()]
        symbols = {symbol for each in extents for symbol in each.symbols()}
        self._sizing = sorted(place for place, axis in symbols if axis is None)
        """The places of the numbers that size a launch, and so are part of a schedule's key."""
        self._draws = [(loop, place) for loop in translation.loops for place in loop.streams]
        scalars = {place for place, _ in translation.scalars.values()} - {*self._sizing}
        self._op = Op(translation.name, self._body, scalars)
        self._emulated: dict[str, registry.Implementation] = {}

    def __call__(self, leaves: list[Any], generators: Sequence[int]) -> None:
        """Queue the kernel. `generators` has the places of the leaves that are such."""
        if self._draws:
            leaves += self._reserved_streams(leaves)
        for place in generators:
            leaves[place] = None
        call = self._op.run_body if is_checked() else self._op.call
        call(tuple(leaves), {})

    def _reserved_streams(self, leaves: list[Any]) -> list[Array]:
        context = operands.context_for(self.translation.name, *leaves)
        sizes, reserved = self.sizes(leaves, context.capabilities), []
        for loop, place in self._draws:
            if (size := loop.size(sizes)) is None:
                problem = (
                    "a loop that draws random numbers cannot take its size from an array's values"
                )
                raise CompileError(loop.line.describe(problem))
            generator: Generator = leaves[place]
            reserved.append(generator.streams(size, device=context.device))
        return reserved

    def sizes(self, leaves: Sequence[Any], capabilities: Capabilities) -> Sizes:
        """Return what a call's layouts and its loops' lengths decide."""
        values: dict[Symbol, int] = {}
        for place in self._sizing:
            if isinstance(leaves[place], int | np.integer):
                values[place, None] = int(leaves[place])
        self_overlapping, summable = set(), set()
        for memory in self.translation.arrays:
            assert memory.place is not None
            array = leaves[memory.place]
            values |= {(memory.place, axis): n for axis, n in enumerate(array.shape)}
            if isinstance(array, Array) and memory.place in self.translation.written:
                if not array._view.contiguous and may_repeat(array._view):
                    self_overlapping.add(memory.place)
                elif array._view.contiguous and capabilities.cpu_shape:
                    summable.add(memory.place)
        return Sizes(
            values, frozenset(self_overlapping), frozenset(summable), capabilities.compute_units
        )

    def launches(self, leaves: Sequence[Any], capabilities: Capabilities) -> list[Launch]:
        """Return the kernel of each loop, for a call on such a device."""
        sizes = self.sizes(leaves, capabilities)
        return [programs.launch_for(self.translation, x, sizes) for x in self.translation.loops]

    def _body(self, *leaves: Any) -> None:
        translation = self.translation
        context = operands.context_for(translation.name, *leaves)
        sizes = self.sizes(leaves, context.capabilities)
        self._require_separate_outputs(leaves)
        for loop in translation.loops:
            for race in loop.races(sizes):
                raise CompileError(race)
        if registry.current_mode() == "force":
            self._emulate(context, leaves)
            return
        launches = [programs.launch_for(translation, each, sizes) for each in translation.loops]
        float64 = next((each.float64 for each in launches if each.float64), "")
        if float64 and not context.capabilities.float64:
            self._admit(context, float64)
            self._emulate(context, leaves)
            return
        views = self._views(context, leaves)
        streams = dict(zip(self._draws, leaves[len(leaves) - len(self._draws) :], strict=True))
        for loop, launch in zip(translation.loops, launches, strict=True):
            own = [streams[loop, place]._view for place in launch.streams]
            self._launch(_loaded(launch, context), launch, loop, context, sizes, views, own, leaves)

    def _admit(self, context: Context, where: str) -> None:
        """Warn or raise as an op does on a device with no float64."""
        name = f"{self.translation.name}, which computes in float64 at {where},"
        new = registry.Implementation(name, self._body, self._on_host)
        execution.admit(self._emulated.setdefault(name, new), FLOAT64, context)  # it warns once

    def _require_separate_outputs(self, leaves: Sequence[Any]) -> None:
        name = self.translation.name
        outputs = [x for x in self.translation.arrays if x.place in self.translation.written]
        views = [operands.writable(leaves[x.place or 0], f"{name}: {x.label}") for x in outputs]
        for a, b in operands.overlapping(views):
            raise ValueError(
                f"{name}: {outputs[a].label} and {outputs[b].label} overlap, and it writes both, "
                "so its iterations would race"
            )

    def _views(self, context: Context, leaves: Sequence[Any]) -> dict[int, View]:
        """Return each array on the device. An input that overlaps an output is copied first."""
        name, written = self.translation.name, self.translation.written
        places = [each.place for each in self.translation.arrays if each.place is not None]
        views = {place: operands.view(leaves[place], context, name) for place in places}
        for place, view in views.items():
            if any(stride % view.dtype.itemsize for stride in view.strides):
                raise UnsupportedError(f"{name}: an array's strides are not whole elements")
            if place not in written and any(view.overlaps(views[each]) for each in written):
                views[place] = binding.private_copy(view)
        return views

    def _launch(
        self,
        kernel: Variant,
        launch: Launch,
        loop: Loop,
        context: Context,
        sizes: Sizes,
        views: dict[int, View],
        streams: list[View],
        leaves: Sequence[Any],
    ) -> None:
        translation, size = self.translation, loop.size(sizes)
        if size == 0 and not launch.reports:
            return
        if size is not None and size >= 2**63:
            raise ValueError(loop.line.describe(f"{size} iterations are more than 2^63"))
        arrays = [views[each.place or 0] for each in launch.arrays]
        outputs = [view for view, written in zip(arrays, kernel.written, strict=False) if written]
        groups = kernel.groups_for(kernel.looping(2**62) if size is None else max(size, 1))
        for memory in launch.totals:
            groups = sizes.threads
            elements = groups * (views[memory.place or 0].size + PRIVATE_PADDING)
            arrays.append(allocate(context, (elements,), memory.dtype))
        scalars = [
            converted(leaves[place], partial(_as_argument, dtype, translation.name))
            for place, dtype in launch.scalars
        ]
        layouts = [_entry(views[place], part, axis) for place, part, axis in translation.layouts]
        scalars.append(b"".join(x.to_bytes(8, "little", signed=True) for x in [*layouts, 0]))

        def describe(code: int, value: int) -> Exception:
            return translation.faults[code - 1].error(value, sizes)

        with Checked(context, describe, outputs) if launch.reports else nullcontext() as slot:
            pointers = [*arrays, *streams, *([slot] if slot else [])]
            names = [each.label for each in launch.arrays]
            guards.launch(
                kernel, (groups, 1, 1), (kernel.group_size, 1, 1), pointers, scalars, names
            )

    def _emulate(self, context: Context, leaves: Sequence[Any]) -> None:
        given = [x._view if isinstance(x, Array) else unwrapped(x) for x in leaves]
        if not (written := dict.fromkeys(self.translation.written, True)):
            written = {len(given): True}  # only to give the errors a stream
        given.append(allocate(context, (0,), dtypes.UINT8))
        execution.emulate(lambda *values: self._on_host(values[:-1]), given, written, {})


def _as_argument(dtype: DType, what: str, number: Any) -> int | bytes:
    scalar: Any = dtypes.scalar(number, dtype, f"{what}: an argument")
    return int(scalar) if dtype.kind in "iu" else bytes(scalar.tobytes())


def _entry(view: View, part: str, axis: int) -> int:
    if part == "shape":
        return view.shape[axis]
    strides = dense_strides(view.shape, view.dtype.itemsize) if view.contiguous else view.strides
    return strides[axis] // view.dtype.itemsize
