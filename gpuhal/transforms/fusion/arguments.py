"""The arguments that a fused function gets, and the changes that it makes to their containers."""

import warnings
from collections.abc import Callable, Iterator
from operator import is_
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array
from gpuhal.transforms.fusion.trace import Trace
from gpuhal.transforms.fusion.tracer import Tracer
from gpuhal.transforms.trees import sequence_like

_MISSING = object()


class Arguments:
    """Puts tracers in place of arrays.

    A container that holds arrays is copied for that, since other threads may be reading it. What
    the function changes in a copy is then changed in the original.
    """

    __slots__ = ("_copies", "_originals", "_trace")

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        # By the original's id: it, its copy, and the items of both when the call began.
        self._copies: dict[int, tuple[Any, Any, Any, Any]] = {}
        # By the id of a stand-in within a container: the original, and the stand-in to keep its id.
        self._originals: dict[int, tuple[Any, Any]] = {}

    def traced(self, value: Any) -> Any:
        """Return an argument with tracers for its arrays. A list of numbers is an array."""
        trace = self._trace
        if isinstance(value, Array):
            return Tracer(trace, trace.read(value))
        if isinstance(value, tuple):
            return sequence_like(type(value), [self._item(each) for each in value])
        if type(value) is dict or (isinstance(value, list) and _holds_arrays(value)):
            return self._copied(value)
        if isinstance(value, np.ndarray | list):
            return Tracer(trace, trace.read(trace.upload(value, "fuse: an argument")))
        trace.given.append(value)
        return value

    def _item(self, value: Any) -> Any:
        if (stand_in := self.traced(value)) is not value:
            self._originals[id(stand_in)] = value, stand_in
        return stand_in

    def _copied(self, original: Any) -> Any:
        if id(original) not in self._copies:
            copy: Any
            if isinstance(before := original.copy(), dict):
                copy = {key: self._item(each) for key, each in before.items()}
            else:
                copy = [self._item(each) for each in before]
            if _same(copy, before) and not _holds_arrays(before):
                return original
            self._copies[id(original)] = original, copy, before, copy.copy()
            self._originals[id(copy)] = original, copy
        return self._copies[id(original)][1]

    def stored(self) -> list[Tracer]:
        """Return the computed values that the function has put in the containers."""
        found: dict[int, Tracer] = {}
        for original, copy, before, given in self._copies.values():
            if not _same(original, before):
                warnings.warn(
                    f"fuse: a {type(original).__name__} among the arguments was changed under "
                    "another name during the call, and the function saw it as it was before; "
                    "change it through the argument",
                    RuntimeWarning,
                    stacklevel=4,
                )
            if not _same(copy, given):
                found |= {id(each): each for each in self._computed(_items(copy))}
        return list(found.values())

    def _computed(self, values: Any) -> Iterator[Tracer]:
        for value in values:
            if id(value) in self._originals:
                continue
            if type(value) is Tracer:
                yield value
            elif isinstance(value, dict | list | tuple):
                yield from self._computed(_items(value))

    def write_back(self, array_of: Callable[[Tracer], Any]) -> None:
        """Change the originals as the copies were. `array_of` gives what replaces a `stored`."""
        for original, copy, _, given in self._copies.values():
            if _same(copy, given):
                continue
            if isinstance(copy, list):
                original[:] = [self._restored(each, array_of) for each in copy]
                continue
            for key in given.keys() - copy.keys():
                original.pop(key, None)
            for key, value in copy.items():
                if value is not given.get(key, _MISSING):
                    original[key] = self._restored(value, array_of)

    def _restored(self, value: Any, array_of: Callable[[Tracer], Any]) -> Any:
        if id(value) in self._originals:
            return self._originals[id(value)][0]
        if type(value) is Tracer:
            return array_of(value)
        if isinstance(value, tuple):
            items = [self._restored(each, array_of) for each in value]
            return value if _same(items, value) else sequence_like(type(value), items)
        if isinstance(value, dict | list):
            for key in list(value) if isinstance(value, dict) else range(len(value)):
                value[key] = self._restored(value[key], array_of)
        return value


def _items(container: Any) -> Any:
    return container.values() if isinstance(container, dict) else container


def _holds_arrays(container: Any) -> bool:
    return any(
        isinstance(each, Array | Tracer)
        or (isinstance(each, dict | list | tuple) and _holds_arrays(each))
        for each in _items(container)
    )


def _same(a: Any, b: Any) -> bool:
    """Say whether two containers hold the very same items, under the same keys."""
    if len(a) != len(b) or (isinstance(a, dict) and [*a] != [*b]):
        return False
    return all(map(is_, _items(a), _items(b)))
