"""Working a launch out once, and then repeating it cheaply.

Checking arguments and choosing a kernel cost several times more than the launch. For many
functions they depend only on the arrays' layouts and on the other arguments' values, so a call
that matches an earlier one in those can go straight to that call's launch.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import wraps
from operator import itemgetter
from struct import Struct
from typing import Any, ParamSpec, TypeVar

from gpuhal.hal import Dim3
from gpuhal.kernel.variant import LAUNCHES, Launch, Variant
from gpuhal.runtime.queue import Block
from gpuhal.runtime.view import DeviceArray, Form, View

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_float_bits = Struct("d").pack
_MOST_SHORTCUTS = 256  # for each function
# Only with a byte order does `struct` refuse a value that overflows.
_PACKERS: dict[str, Callable[[float], bytes]] = {
    "f16": Struct("<e").pack,
    "f32": Struct("<f").pack,
    "f64": _float_bits,
    "c64": Struct("<f4x").pack,
    "c128": Struct("d8x").pack,
}
_Refill = tuple[int, int, Callable[[float], bytes]]


@dataclass(frozen=True, slots=True)
class _Shortcut:
    variant: Variant
    grid: Dim3
    block: Dim3
    scalars: tuple[Any, ...]
    pointers: Callable[[list[View]], Sequence[View]]
    """Picks the kernel's views from those of the array arguments, which a new result follows."""
    returned: int | None
    """The result's place among those, if there is a result."""
    new: tuple[type[DeviceArray], Form] | None
    refills: tuple[_Refill, ...]
    """For each float that travels: its place in the call and in `scalars`, and its packer."""


def remembered(
    function: Callable[_Parameters, _Result],
    state: Callable[[], Hashable] = tuple,
    *,
    floats_travel: bool = False,
) -> Callable[_Parameters, _Result]:
    """Return `function`, with a shortcut for repeated calls that are just one launch.

    It must do nothing but launch and return None, an argument or a new contiguous array. What it
    launches may depend on `state()`, on the arrays' layouts and on Python scalars, and on no more.

    `floats_travel` says that the positional Python numbers are the kernel's first scalars, and that
    a float's value decides nothing, so a new one can take the same shortcut.
    """
    shortcuts: dict[tuple[Hashable, ...], _Shortcut | None] = {}

    @wraps(function)
    def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> Any:
        key: list[Any] = [state(), *keywords]
        arrays: list[DeviceArray] = []
        views: list[View] = []
        blocks: list[Block] = []
        for value in (*arguments, *keywords.values()) if keywords else arguments:
            if isinstance(value, DeviceArray):
                view = value._view
                if view.block not in blocks:
                    key.append(view.form or view.find_form())
                    arrays.append(value)
                    views.append(view)
                    blocks.append(view.block)
                elif arrays[place := blocks.index(view.block)] is value:
                    key.append(("again", place))
                else:  # whether the two overlap needs a closer look
                    return function(*arguments, **keywords)
            elif type(value) is int or value is None:
                key.append(value)
            elif floats_travel and type(value) is float and not keywords:
                key.append(float)
            elif type(value) is float or type(value) is bool:
                key.append((type(value), _float_bits(value)))  # 1.0 == True, and 0.0 == -0.0
            else:
                return function(*arguments, **keywords)

        shortcut = shortcuts.get(known := tuple(key))
        if shortcut is None:
            if not views or known in shortcuts:
                return function(*arguments, **keywords)
            launches: list[Launch] = []
            outer = LAUNCHES.get()
            try:
                LAUNCHES.set(launches)  # within the block, or Ctrl-C could leave it set
                result = function(*arguments, **keywords)
            finally:
                LAUNCHES.set(outer)
                if outer is not None:
                    outer += launches
            if len(shortcuts) >= _MOST_SHORTCUTS:
                shortcuts.clear()
            shortcuts[known] = _learn(views, launches, result, arguments if float in key else ())
            return result

        scalars: Any = shortcut.scalars
        if shortcut.refills:
            scalars = list(scalars)
            try:
                for place, slot, pack in shortcut.refills:
                    scalars[slot] = pack(arguments[place])  # type: ignore[arg-type]
            except OverflowError:
                return function(*arguments, **keywords)
        if shortcut.new:
            kind, form = shortcut.new
            made = kind.__new__(kind)
            made._view = form.allocate(form.context.queue())
            arrays.append(made)
            views.append(made._view)
        chosen = shortcut.pointers(views)
        shortcut.variant.launch(shortcut.grid, shortcut.block, chosen, scalars)
        return None if shortcut.returned is None else arrays[shortcut.returned]

    return call


def _learn(
    views: list[View], launches: list[Launch], result: object, travellers: Sequence[object]
) -> _Shortcut | None:
    new = returned = None
    if isinstance(result, DeviceArray):
        if result._view not in views:
            new = type(result), result._view.find_form()
            views = [*views, result._view]
        returned = views.index(result._view)
    if len(launches) != 1:
        return None
    variant, grid, block, pointed, scalars = launches[0]
    if not pointed or not all(view in views for view in pointed):
        return None
    places = list(map(views.index, pointed))
    pointers = (
        itemgetter(*places) if len(places) > 1 else itemgetter(slice(places[0], places[0] + 1))
    )
    numbers = [place for place, value in enumerate(travellers) if isinstance(value, int | float)]
    types = [
        variant.program.type_of(p) for p in variant.program.signature.parameters if not p.pointer
    ]
    refills = []
    for slot, place in enumerate(numbers):
        if type(value := travellers[place]) is float:
            pack = _PACKERS.get(types[slot])
            if pack is None or pack(value) != scalars[slot]:
                return None
            refills.append((place, slot, pack))
    return _Shortcut(variant, grid, block, tuple(scalars), pointers, returned, new, tuple(refills))
