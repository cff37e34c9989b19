"""Watching a call, and making a `Script` of it if a script can do all that it did."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from struct import Struct
from typing import Any
from weakref import ref

from gpuhal.kernels.script import SLOT, Pointer, Refill, Script, Step, picker
from gpuhal.kernels.variant import LAUNCHES, Launch
from gpuhal.runtime.dtypes import UINT8
from gpuhal.runtime.pool import Allocation
from gpuhal.runtime.reports import Describe
from gpuhal.runtime.sizes import size_class
from gpuhal.runtime.view import DeviceArray, Form, View
from gpuhal.runtime.watchers import LEARNER

# A script holds all its scratch at once, and larger calls hide the host's time anyway.
_MOST_SCRATCH = 64 << 20
# Only with a byte order does `struct` refuse a value that overflows.
_PACKERS: dict[str, Callable[[float], bytes]] = {
    "f16": Struct("<e").pack,
    "f32": Struct("<f").pack,
    "f64": Struct("d").pack,
    "c64": Struct("<f4x").pack,
    "c128": Struct("d8x").pack,
}


class _Unrepeatable(Exception):  # noqa: N818
    """The call did what no script can."""


class Notes:
    """What one call does with `arrays`. It keeps none of the call's own memory alive."""

    def __init__(self, arrays: list[DeviceArray]) -> None:
        self._arrays = arrays
        self._context = arrays[0]._view.context
        self._places = {ref(array._view.allocation): place for place, array in enumerate(arrays)}
        self._new: list[tuple[type[DeviceArray], Form]] = []
        self._steps: list[Step] = []
        self._slot: ref[Allocation] | None = None
        self._slot_offset = 0
        self._describe: Describe | None = None
        self._checked: list[int] = []
        self._repeatable = True

    def watch(self, call: Callable[[], Any]) -> Any:
        """Return `call()`. Nothing else may be noting launches."""
        try:  # first, or Ctrl-C could leave these set
            LAUNCHES.set(self)
            LEARNER.set(self)
            return call()
        finally:
            try:
                LAUNCHES.set(None)
            finally:
                LEARNER.set(None)

    def append(self, launch: Launch) -> None:
        """Note a launch."""
        variant, grid, block, views, scalars = launch
        pointers = tuple(map(self._pointer, views))
        self._steps.append(Step(variant, grid, block, pointers, tuple(scalars)))

    def check(self, slot: View, describe: Describe, outputs: Sequence[View]) -> None:
        """See `gpuhal.runtime.watchers.Learner`."""
        self._repeatable &= self._slot is None
        self._slot, self._slot_offset = ref(slot.allocation), slot.offset
        self._describe, self._checked = describe, [self._pointer(each).place for each in outputs]

    def other_work(self) -> None:
        """See `gpuhal.runtime.watchers.Learner`."""
        self._repeatable = False

    def _pointer(self, view: View) -> Pointer:
        memory = ref(view.allocation)
        if memory is self._slot:
            place, start = SLOT, self._slot_offset
        else:
            place = self._places.setdefault(memory, len(self._places))
            start = self._arrays[place]._view.offset if place < len(self._arrays) else 0
            if place == len(self._arrays) + len(self._new):
                scratch = Form(self._context, (view.block.nbytes,), (1,), UINT8)
                self._new.append((DeviceArray, scratch))
        return Pointer(place, view.shape, view.strides, view.offset - start, view.dtype)

    def script(self, result: object, travellers: Sequence[object]) -> Script | None:
        """Return the script, if there is one. `travellers` are the arguments, if floats travel."""
        if not (self._repeatable and self._steps):
            return None
        returned = result if isinstance(result, tuple) else () if result is None else (result,)
        try:
            places = list(map(self._returned, returned))
            self._require_scratch(places)
            refills = self._refills(travellers)
        except _Unrepeatable:
            return None
        return Script(
            self._context,
            len(self._arrays),
            self._new,
            self._steps,
            _tuple_of(type(result), places) if returned is result else _one_of(places),
            refills,
            self._describe,
            self._checked,
        )

    def _returned(self, array: object) -> int:
        """Return the place of an argument, or of a new array that fills its memory."""
        if not isinstance(array, DeviceArray):
            raise _Unrepeatable
        view = array._view
        place = self._pointer(view).place
        if place < len(self._arrays):
            if array is not self._arrays[place]:
                raise _Unrepeatable
            return place
        fills = not view.offset and (not view.size or view.span() == (0, view.nbytes))
        kind, _ = self._new[place - len(self._arrays)]
        fits = view.block.nbytes <= size_class(view.nbytes)
        if not (fills and fits and view.writable) or kind is not DeviceArray:  # or returned twice
            raise _Unrepeatable
        self._new[place - len(self._arrays)] = type(array), view.find_form()
        return place

    def _require_scratch(self, returned: list[int]) -> None:
        """Memory that outlives the call and is not returned holds state, so it is not scratch."""
        given, nbytes = len(self._arrays), 0
        for memory, place in self._places.items():
            if place >= given and place not in returned:
                nbytes += self._new[place - given][1].nbytes
                if memory() is not None or nbytes > _MOST_SCRATCH:
                    raise _Unrepeatable

    def _refills(self, travellers: Sequence[object]) -> list[Refill]:
        if not travellers:
            return []
        if len(self._steps) > 1:
            raise _Unrepeatable
        program, scalars = self._steps[0].variant.program, self._steps[0].scalars
        types = [program.type_of(p) for p in program.signature.parameters if not p.pointer]
        numbers = [each for each in enumerate(travellers) if isinstance(each[1], int | float)]
        refills = []
        for scalar, (argument, value) in enumerate(numbers):
            if type(value) is float:
                pack = _PACKERS.get(types[scalar])
                if pack is None or pack(value) != scalars[scalar]:
                    raise _Unrepeatable
                refills.append(Refill(argument, scalar, pack))
        return refills


def _one_of(places: list[int]) -> Callable[[list[DeviceArray]], object]:
    return itemgetter(places[0]) if places else lambda _: None


def _tuple_of(kind: Any, places: list[int]) -> Callable[[list[DeviceArray]], object]:
    pick = picker(places)
    return lambda arrays: tuple.__new__(kind, pick(arrays))
