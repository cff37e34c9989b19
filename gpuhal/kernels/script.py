"""The launches of one call, worked out so that they can be repeated on other arrays."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from operator import add, attrgetter, itemgetter
from typing import Any, NamedTuple

from gpuhal.hal import Dim3, OutOfMemoryError
from gpuhal.kernels.variant import Variant, is_watched
from gpuhal.runtime.block import Block, Ready
from gpuhal.runtime.checks import Checked
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.reports import Describe
from gpuhal.runtime.view import DeviceArray, Form, Shape

SLOT = -1
"""The place of the check's slot. The arguments come first, and then the new arrays."""

_blank = object.__new__
_offset = attrgetter("_view.offset")


class Pointer(NamedTuple):
    """A kernel's window on the array in some place."""

    place: int
    shape: Shape
    strides: Shape
    shift: int
    dtype: DType


class Step(NamedTuple):
    """A launch."""

    variant: Variant
    grid: Dim3
    block: Dim3
    pointers: tuple[Pointer, ...]
    scalars: Sequence[Any]


class Refill(NamedTuple):
    """A float that goes from the call straight to the one step's kernel."""

    argument: int
    scalar: int
    pack: Callable[[Any], bytes]


def picker(places: Sequence[int]) -> Callable[[Sequence[Any]], Any]:
    """Return a quick function from a list to the sequence of what is in these places."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1 or None) if places else slice(0))


class Script:
    """A call of `given` arrays. `new` has its results and scratch, and `result` picks the former.

    If the call makes a check, `describe` is its own, and `checked` has the places of its outputs.
    """

    def __init__(
        self,
        context: Context,
        given: int,
        new: Sequence[tuple[type[DeviceArray], Form]],
        steps: Sequence[Step],
        result: Callable[[list[DeviceArray]], object],
        refills: Sequence[Refill],
        describe: Describe | None,
        checked: Sequence[int],
    ) -> None:
        self.refills = refills
        self._context, self._new, self._steps, self._result = context, new, steps, result
        self._describe, self._checked = describe, picker(checked)
        written = {
            pointer.place
            for step in steps
            for pointer, writes in zip(step.pointers, step.variant.routine.written, strict=True)
            if writes
        }
        count = given + len(new)
        self._written = [place in written or place in checked for place in range(count + 1)]
        self._zeros = (0,) * count
        self._unpacked = list(map(_unpacked, steps))
        self._at_start = self._packed((*self._zeros, 0), None)

    def scalars_for(self, arguments: Sequence[Any]) -> list[Any]:
        """Return the one step's scalars with a call's floats, or raise `OverflowError`."""
        scalars = [*self._steps[0].scalars]
        for argument, scalar, pack in self.refills:
            scalars[scalar] = pack(arguments[argument])
        return scalars

    def run(
        self, arrays: list[DeviceArray], blocks: list[Block], moved: int, scalars: list[Any] | None
    ) -> Any:
        """Repeat the call, adding to both lists. `moved` is 0 if every array's offset is.

        If there is no room for all its arrays at once, do nothing and return `NotImplemented`.
        """
        queue = self._context.queue()
        try:
            for kind, form in self._new:
                made = _blank(kind)
                made._view = view = form.allocate(queue)
                arrays.append(made)
                blocks.append(view.block)
        except OutOfMemoryError:
            arrays.clear()
            blocks.clear()
            return NotImplemented
        offsets = [*map(_offset, arrays)] if moved else self._zeros
        if is_watched():
            self._run_openly(arrays, scalars)
        elif self._describe is None:
            ready = self._packed(offsets, scalars) if moved or scalars else self._at_start
            queue.repeat(ready, blocks, self._written)
        else:
            slot, offset = queue.open_report()
            blocks.append(slot)
            ready = self._packed((*offsets, offset), scalars)
            queue.repeat(ready, blocks, self._written, (offset, self._describe))
        return self._result(arrays)

    def _packed(self, offsets: Sequence[int], scalars: list[Any] | None) -> list[Ready]:
        ready = []
        for handle, grid, block, pick, pack, shifts, own in self._unpacked:
            starts = map(add, pick(offsets), shifts) if shifts else pick(offsets)
            ready.append((handle, grid, block, pick, pack(*starts, *(scalars or own))))
        return ready

    def _run_openly(self, arrays: list[DeviceArray], scalars: list[Any] | None) -> None:
        """Launch as the call itself did, with views, for whatever is watching."""
        views = [array._view for array in arrays]
        check = self._describe and Checked(self._context, self._describe, self._checked(views))
        with check or nullcontext() as slot, self._context.lock:
            views += [slot] if slot else []
            for variant, grid, block, pointers, own in self._steps:
                windows = [views[pointer.place].arranged(*pointer[1:]) for pointer in pointers]
                variant.launch(grid, block, windows, scalars or own)


def _unpacked(step: Step) -> tuple[Any, ...]:
    """Return a step as `_packed` reads it."""
    routine, shifts = step.variant.routine, [each.shift for each in step.pointers]
    pick = picker([each.place for each in step.pointers])
    rest = routine.pack, shifts if any(shifts) else (), step.scalars
    return routine.handle, step.grid, step.block, pick, *rest
