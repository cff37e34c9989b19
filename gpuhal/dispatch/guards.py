"""The launch of a user's kernel, which under `gh.checked()` has guard bytes around its arrays.

A view has neighbours where its guards must go, so the kernel gets a padded copy of each array, with
the same strides and alignment. Every step is queued on the device, so streams and plans need no
more than they do for any op.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np

from gpuhal.dispatch.checked_mode import await_at_end, is_checked
from gpuhal.hal import Dim3
from gpuhal.kernels.variant import OpKernel, Variant
from gpuhal.runtime import sanitizing
from gpuhal.runtime.activity import op_recorder, recording
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT8
from gpuhal.runtime.view import View, allocate

_LEAST_GUARD, _MOST_GUARD = 16 << 10, 1 << 20  # between these, a guard is as long as its array
_ALIGNMENT = 256
_MOST_AXES = 4  # in one launch, with the one that runs over the bytes of an element
_FARTHEST = (1 << 30) - 1  # the greatest distance that a report can hold
_POISON = -1
_GRAIN = 1 << 16

_Step = IntEnum("_Step", "FILL COPY_IN COPY_OUT VERIFY")
_Side = IntEnum("_Side", "AFTER BEFORE BETWEEN", start=0)
_DEFINES: dict[str, object] = {each.name: each.value for each in chain[IntEnum](_Step, _Side)}
_DEFINES |= {"MOST_AXES": _MOST_AXES, "FARTHEST": _FARTHEST, "POISON": f"({_POISON})"}
_KERNEL = OpKernel(__file__, "guards.h", "guard")


@dataclass(frozen=True)
class _Argument:
    place: int
    name: str
    view: View
    written: bool


def launch(
    variant: Variant,
    grid: Dim3,
    block: Dim3,
    views: Sequence[View],
    scalars: Sequence[Any],
    names: Sequence[str],
) -> None:
    """Launch a user's kernel. `names` has the author's names for the first of the views.

    While `is_checked()`, the caller must not run from a schedule, which would have no guards.
    """
    if not (names and is_checked()):
        if names and (plan := recording()):
            plan.unguarded = variant.name
        variant.launch(grid, block, views, scalars)
        return
    if recorder := op_recorder():
        recorder.refuse("is checked")
    context, given = views[0].context, list(views)
    arguments = list(map(_Argument, range(len(names)), names, views, variant.written))
    groups = filter(_needs_guards, _sharing_memory(arguments))
    copies = [_PaddedCopy(context, group) for group in groups]
    with context.lock:  # or another thread's update could fall between a copy and its return
        for copy in copies:
            for argument in copy.arguments:
                given[argument.place] = copy.moved(argument.view)
            copy.fill()
        variant.launch(grid, block, given, scalars)
        for copy in copies:
            copy.finish(variant.name, [each.view for each in arguments if each.written])
    await_at_end(context.queue())


def poisoned(view: View) -> View:
    """Return a new contiguous view, whose bytes under `gh.checked()` are now all 0xFF."""
    if is_checked() and not sanitizing.is_on():  # the tool itself sees what was never written
        _run(_Step.FILL, view, view, _POISON, view.nbytes)
    return view


def _run(
    step: _Step,
    target: View,
    source: View,
    seed: int,
    count: int,
    places: tuple[int, int, int, int] = (0, 0, 0, 0),
    axes: Sequence[tuple[int, int]] = (),
) -> None:
    """Launch guards.h. `places` are its `start`, `stop`, `skipped` and `first`."""
    tables = np.zeros((_MOST_AXES, 2), np.int64)
    tables[: len(axes)] = np.reshape(axes, (-1, 2))[::-1]
    scalars = int(step), seed, count, *places, len(axes), *(each.tobytes() for each in tables.T)
    _KERNEL.variant(target.context, **_DEFINES).over(count, _GRAIN, [target, source], *scalars)


def _sharing_memory(arguments: list[_Argument]) -> list[list[_Argument]]:
    """Group the arguments, so that a write through one still shows through the others."""
    groups: list[list[_Argument]] = []
    for new in arguments:
        met = [group for group in groups if any(_alias(new, each) for each in group)]
        groups = [group for group in groups if not any(group is each for each in met)]
        groups.append([*chain.from_iterable(met), new])
    return groups


def _alias(a: _Argument, b: _Argument) -> bool:
    if not ((a.written or b.written) and a.view.overlaps(b.view)):
        return False
    if a.view.allocation is not b.view.allocation and (plan := recording()):  # a replay's may not
        plan.refuse(f"is checked, and its {b.name} and {a.name} are two arguments that overlap")
    return True


def _needs_guards(group: list[_Argument]) -> bool:
    """A sanitizer knows where a block ends, but not where a view does. A copy would blind it."""
    return not sanitizing.is_on() or all(
        each.written and each.view.contiguous and each.view.nbytes < each.view.block.nbytes
        for each in group
    )


def _span(view: View) -> tuple[int, int]:
    return view.span() if view.size else (view.offset, view.offset)


class _PaddedCopy:
    """Arguments that share memory, with guard bytes at both ends and between their elements."""

    def __init__(self, context: Context, arguments: list[_Argument]) -> None:
        self.arguments = arguments
        self._written = [each for each in arguments if each.written]
        self._seed = self._written[0].place if self._written else _POISON
        spans = [_span(each.view) for each in arguments]
        low, high = min(start for start, _ in spans), max(stop for _, stop in spans)
        guard = min(max(high - low, _LEAST_GUARD), _MOST_GUARD) // _ALIGNMENT * _ALIGNMENT
        if sanitizing.is_oclgrind(context.device.driver):  # it is slow, and reports the rest itself
            guard = _ALIGNMENT
        self._start = guard + low % _ALIGNMENT
        self._stop = self._start + high - low
        self._shift = self._start - low
        self._bytes = allocate(context, (self._stop + guard,), UINT8)
        self._is_dense = len(set(spans)) == 1 and all(each.view.contiguous for each in arguments)
        self._skipped = high - low if self._is_dense else 0
        _KERNEL.variant(context, **_DEFINES)  # compiled now, before the device is locked

    def moved(self, view: View) -> View:
        """Return where an argument lies in the copy."""
        return self._bytes.arranged(view.shape, view.strides, view.offset + self._shift, view.dtype)

    def fill(self) -> None:
        """Write the guards and the elements."""
        self._on_guards(_Step.FILL, self._bytes)
        for each in self.arguments:
            self._on_elements(_Step.COPY_IN, each.view)

    def finish(self, kernel: str, outputs: Sequence[View]) -> None:
        """Return what was written, and have a changed guard reported to the users of `outputs`."""
        if not self._written:
            return
        for each in self._written:
            self._on_elements(_Step.COPY_OUT, each.view)
        for each in () if self._is_dense else self.arguments:
            self._on_elements(_Step.FILL, each.view)  # so that every byte is now a guard
        view = self._written[0].view
        first = view.offset + self._shift
        name = " or ".join(each.name for each in self._written)
        layout = _Layout(name, view.size, view.dtype.itemsize, view.contiguous)
        describe = partial(_stray_write, kernel, layout, self._start - first, self._stop - first)
        with Checked(view.context, describe, outputs) as slot:
            self._on_guards(_Step.VERIFY, slot)

    def _on_guards(self, step: _Step, target: View) -> None:
        places = self._start, self._stop, self._skipped, 0
        _run(step, target, self._bytes, self._seed, self._bytes.size - self._skipped, places)

    def _on_elements(self, step: _Step, view: View) -> None:
        if not view.size:
            return
        if self._is_dense:
            ends = (view, self.moved(view)) if step is _Step.COPY_OUT else (self.moved(view), view)
            view.context.queue().copy(*ends)
            return
        for part in _in_few_axes(view.distinct()):
            target = part if step is _Step.COPY_OUT else self._bytes
            source = part if step is _Step.COPY_IN else self._bytes
            axes = [*zip(part.shape, part.strides, strict=True), (part.dtype.itemsize, 1)]
            places = self._start, self._stop, 0, part.offset + self._shift
            _run(step, target, source, self._seed, part.nbytes, places, axes)


def _in_few_axes(view: View) -> Iterator[View]:
    """Split a view into parts that have only its longest axes, as many as a launch can walk."""
    axes = sorted(zip(view.shape, view.strides, strict=True))
    outer, inner = axes[: 1 - _MOST_AXES], axes[1 - _MOST_AXES :]
    shape, strides = tuple(n for n, _ in inner), tuple(stride for _, stride in inner)
    for shifts in product(*([i * stride for i in range(n)] for n, stride in outer)):
        yield view.arranged(shape, strides, sum(shifts))


@dataclass(frozen=True)
class _Layout:
    """What an error says of an array, which it must not keep alive."""

    name: str
    size: int
    itemsize: int
    contiguous: bool


def _stray_write(
    kernel: str, array: _Layout, start: int, stop: int, code: int, _value: int
) -> Exception:
    """Describe a `stray_code`. `start` and `stop` are in bytes from the array's first element."""
    distance, side = divmod(~code & 0xFFFFFFFF, 4)
    where, byte = [
        ("past the end", stop + distance),
        ("before the start", start - 1 - distance),
        ("between the elements", start + distance),
    ][side]
    pointer = array.name.partition(" ")[0]
    beyond = " or beyond" if distance == _FARTHEST else ""
    count = f"{array.size} element{'s' * (array.size != 1)}"
    message = (
        f"{kernel} wrote {where} of {array.name}, at {pointer}[{byte // array.itemsize}]{beyond}; "
        f"{pointer} has {count}{'' if array.contiguous else ', and is not contiguous'}"
    )
    sanitizing.note_fault(message)
    return IndexError(message)
