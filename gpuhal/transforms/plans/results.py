"""Building a replay's return value, with the same structure as the recorded function's."""

from collections.abc import Callable, Sequence
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from gpuhal.arrays.array import Array, wrap
from gpuhal.dispatch.recorder import Recorder
from gpuhal.runtime.steps import Buffer
from gpuhal.runtime.text import printable
from gpuhal.runtime.view import View
from gpuhal.transforms import trees

_Maker = Callable[[Sequence[Array], Sequence[View]], Any]
"""Makes one leaf of the return value, from the arguments of `Results.build`."""

_IMMUTABLE = (type(None), Number, str, bytes, np.generic, np.dtype)


class Results:
    """The buffers that each replay must allocate, and the value to build around them."""

    def __init__(
        self,
        returned: object,
        recorder: Recorder,
        stand_ins: Sequence[Array],
        arguments: Sequence[Buffer],
    ) -> None:
        leaves: list[tuple[str, Any]] = []
        self._node = trees.split(returned, "result", leaves)
        self.buffers: list[Buffer] = []
        self._makers: list[_Maker] = []
        given = {id(array): place for place, array in enumerate(stand_ins)}
        places = {buffer: place for place, buffer in enumerate(arguments)}
        for name, leaf in leaves:
            if id(leaf) in given:
                self._makers.append(partial(_argument, given[id(leaf)]))
            elif isinstance(leaf, Array):
                view = leaf._view
                buffer, offset = recorder.locate(view)
                if buffer.role == "scratch":
                    buffer.role, buffer.name = "result", name
                    places[buffer] = len(places)
                    self.buffers.append(buffer)
                if buffer.role == "captured":
                    self._makers.append(partial(_same, leaf))
                else:
                    self._makers.append(_view_maker(places[buffer], offset, view))
            elif isinstance(leaf, np.ndarray):
                self._makers.append(partial(_copy, leaf.copy()))
            elif isinstance(leaf, _IMMUTABLE):
                self._makers.append(partial(_same, leaf))
            else:
                raise TypeError(
                    printable(f"cannot record {recorder.name}: {name} is a {type(leaf).__name__}")
                    + "; return arrays, in tuples, lists and dicts"
                )

    def build(self, arrays: Sequence[Array], views: Sequence[View]) -> Any:
        """Return a replay's value. `views` has those of the arguments, and then of `buffers`."""
        if self._node is None:
            return self._makers[0](arrays, views)
        return trees.join(self._node, (make(arrays, views) for make in self._makers))


def _argument(place: int, arrays: Sequence[Array], views: Sequence[View]) -> Array:
    return arrays[place]


def _same(value: object, *_: object) -> object:
    return value


def _copy(value: np.ndarray[Any, Any], *_: object) -> object:
    return value.copy()


def _view_maker(place: int, offset: int, like: View) -> _Maker:
    # The maker must not hold `like`, which would keep an argument of the recording alive.
    shape, strides, dtype, writable = like.shape, like.strides, like.dtype, like.writable

    def make(arrays: Sequence[Array], views: Sequence[View]) -> Array:
        view = views[place].arranged(shape, strides, offset, dtype)
        return wrap(view if writable else view.read_only())

    return make
