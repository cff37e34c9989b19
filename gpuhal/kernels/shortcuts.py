"""Working a call out once, and then repeating its launches cheaply.

Checking arguments and choosing kernels cost several times more than a launch. For many functions
they depend only on the arrays' layouts and on the other arguments' values, so a call that matches
an earlier one in those can go straight to that call's launches.
"""

from collections.abc import Callable, Hashable
from functools import partial, wraps
from struct import Struct
from typing import Any, ParamSpec, TypeVar

import numpy as np

from gpuhal.kernels.learning import Notes
from gpuhal.kernels.script import Script
from gpuhal.kernels.variant import LAUNCHES
from gpuhal.runtime.block import Block
from gpuhal.runtime.view import DeviceArray
from gpuhal.runtime.watchers import RECORDING, recording

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_float_bits = Struct("d").pack
_MOST_SHORTCUTS = 256  # for each function


class _Novelties:
    """Learning costs about as much as a call, so where few repeat, it waits for one that does."""

    def __init__(self) -> None:
        self.abound = False
        self._met: set[Hashable] = set()

    def passes_over(self, key: Hashable) -> bool:
        if not self.abound or key in self._met:
            return False
        if len(self._met) >= _MOST_SHORTCUTS:
            self._met.clear()
        self._met.add(key)
        return True


def remembered(
    function: Callable[_Parameters, _Result],
    state: Callable[[], Hashable] = tuple,
    *,
    floats_travel: bool = False,
) -> Callable[_Parameters, _Result]:
    """Return `function`, with a shortcut for calls like an earlier one.

    What it does may depend on `state()`, on the arrays' layouts and on plain Python values, and on
    no more. A call gets the shortcut if it only allocates, launches and makes at most one check,
    and returns None, an argument, a new array or a tuple of such arrays. Any other runs as it is.

    `floats_travel` says that the positional Python numbers are the kernel's first scalars, and that
    a float's value decides nothing, so a new one can take the same shortcut.
    """
    scripts: dict[tuple[Hashable, ...], Script | None] = {}
    novelties = _Novelties()

    @wraps(function)
    def call(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> Any:
        key: list[Any] = [state()]
        values: tuple[Any, ...] = arguments
        if keywords:
            key += keywords
            values += (*keywords.values(),)
        arrays: list[DeviceArray] = []
        blocks: list[Block] = []
        moved = 0
        for value in values:
            if value is None:
                key.append(None)
            elif isinstance(value, DeviceArray):
                view = value._view
                if view.block not in blocks:
                    key.append(view.form or view.find_form())
                    arrays.append(value)
                    blocks.append(view.block)
                    moved |= view.offset
                elif arrays[place := blocks.index(view.block)] is value:
                    key.append((DeviceArray, place))
                else:  # whether the two overlap needs a closer look
                    return function(*arguments, **keywords)
            elif type(value) is int:
                key.append(value)
            elif floats_travel and type(value) is float and not keywords:
                key.append(float)
            elif type(value) is float:
                key.append(_float_bits(value))  # 1.0 == 1, and 0.0 == -0.0
            elif _is_option(value):
                key.append((type(value), value))
            else:
                return function(*arguments, **keywords)

        script = scripts.get(known := tuple(key))
        if RECORDING.get() is not None and recording():  # a plan lays out its own scratch
            return function(*arguments, **keywords)
        if script is None:
            if not arrays or known in scripts or LAUNCHES.get() is not None:
                return function(*arguments, **keywords)
            if novelties.passes_over(known):
                return function(*arguments, **keywords)
            notes = Notes(arrays)
            result = notes.watch(partial(function, *arguments, **keywords))
            if len(scripts) >= _MOST_SHORTCUTS:
                scripts.clear()
                novelties.abound = True
            scripts[known] = notes.script(result, arguments if float in key else ())
            return result
        try:
            scalars = script.scalars_for(arguments) if script.refills else None
        except OverflowError:
            return function(*arguments, **keywords)
        result = script.run(arrays, blocks, moved, scalars)
        # The call itself frees scratch as it goes, so it may fit where its script does not.
        return function(*arguments, **keywords) if result is NotImplemented else result

    return call


def _is_option(value: object) -> bool:
    """Say whether a value cannot change, and equals only those of its type that mean the same."""
    if type(value) is tuple:
        return {*map(type, value)} <= {int}
    return type(value) in (bool, str, type) or isinstance(value, np.dtype)
