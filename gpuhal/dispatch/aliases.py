"""Noticing when a 0-d array that would be a scalar in NumPy is changed under another name.

`x[0]` is a view here, and a copy there. So each such element is watched while it lives. After a
write that may have changed it, its array gets a `_Suspect` view, and the next use of that warns.

A write through a known view is judged by overlap. Any other, such as a scatter or a kernel, is seen
by the queue, which knows only the block. There the element's bytes are saved first, and the next
use compares them.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import ref

from gpuhal.dispatch.registry import levels_to_user
from gpuhal.runtime.activity import recording
from gpuhal.runtime.block import WATCHED, Block
from gpuhal.runtime.queue import Queue
from gpuhal.runtime.view import DeviceArray, View

_OVERWRITTEN = (
    "this reads an element such as x[0] that has been overwritten since it was taken; it is a view "
    "and has the new value, where NumPy's would keep the old one. Take x[0].copy(), or x[0, ...] "
    "if a view is meant"
)
_UPDATED = (
    "this reads a 0-d result that an operator such as += has changed under another name, where "
    "NumPy's scalar would keep its value. Keep a .copy() of it, or write a = a + b"
)
_MOST_COMPARED = 64  # elements of a block that each write is held against; more go by their bytes
_blank = object.__new__


class _Elements(dict[int, ref[DeviceArray]]):
    """The live elements of one block, by `id`."""

    __slots__ = ("known_writes",)

    known_writes: int
    """How many writes through known views are under way."""

    def arrays(self) -> list[DeviceArray]:
        return [array for each in self.copy().values() if (array := each()) is not None]

    def before_write(self, queue: Queue) -> None:
        if not self.known_writes:
            for array in self.arrays():
                view = array._view
                before = queue.peek(view, view.nbytes)
                release(array)
                _suspect(array, _OVERWRITTEN, before)


def watch(element: DeviceArray) -> None:
    """Have an element warn if it is read after it is overwritten."""
    block, key = element._view.block, id(element)
    elements: Any = WATCHED.get(block)
    if elements is None:
        elements = _Elements()
        elements.known_writes = 0
        WATCHED[block] = elements
    elements[key] = ref(element, lambda _, forget=_forget: forget(block, key))  # type: ignore[misc]


def _forget(block: Block, key: int, watched: dict[Block, Any] = WATCHED) -> bool:
    """This may run while the interpreter exits, when globals are gone."""
    elements = watched.get(block)
    if elements is None or elements.pop(key, None) is None:
        return False
    if not elements:
        watched.pop(block, None)
    return True


def release(array: object) -> bool:
    """Stop watching what is written under its own name. Say whether it was a watched element."""
    if not isinstance(array, DeviceArray) or type(view := array._view) is not View:
        return False
    return not view.shape and _forget(view.block, id(array))


def warn_if_count(factor: object) -> None:
    """Warn if a sequence is multiplied by what in NumPy is an integer, and so would repeat it."""
    if not isinstance(factor, DeviceArray) or factor._view.shape:
        return
    watchers: list[Any] = [*WATCHED.values()]
    is_scalar = hasattr(factor, "_is_scalar") or any(id(factor) in each for each in watchers)
    if is_scalar and factor._view.dtype.kind in "iu":
        warnings.warn(
            "this multiplies each item of a sequence by a 0-d array, where NumPy's integer would "
            "repeat the sequence. Write int(n) to repeat it, or make the sequence an array",
            stacklevel=levels_to_user(),
        )


def is_watched(target: View) -> bool:
    """Say whether a view's block has live elements."""
    return type(target) is View and target.block in WATCHED


@contextmanager
def writing(target: View) -> Iterator[None]:
    """Enclose a write to all of a view, and to nothing else in its block."""
    elements: Any = WATCHED.get(target.block)
    if elements is None or len(elements) > _MOST_COMPARED:
        yield
        return
    elements.known_writes += 1
    try:
        yield
    finally:
        elements.known_writes -= 1
    for array in elements.arrays():
        if target.overlaps(array._view) and release(array):
            _suspect(array, _OVERWRITTEN)


def renamed(scalar: DeviceArray) -> DeviceArray:
    """Return a new array for a result that was updated in place. The old one warns if read."""
    fresh = _blank(type(scalar))
    fresh._view, fresh._base, fresh._is_scalar = scalar._view, scalar._base, True
    _suspect(scalar, _UPDATED)
    return fresh


def _suspect(array: DeviceArray, message: str, before: Any = None) -> None:
    """Replace an array's view. An op that is under way keeps the plain one that it has."""
    real, view = array._view, _blank(_Suspect)
    view.context, view.dtype, view.writable = real.context, real.dtype, real.writable
    view.shape, view.strides, view.size, view.contiguous = (), (), 1, True
    view.node = real, message, before, ref(array)
    array._view = view


def _on_use(name: str) -> Any:
    def get(view: View) -> Any:
        _use(view)
        return getattr(view, name)

    return property(get)


class _Suspect(View):
    """A 0-d view that becomes a plain one, and may warn, when its memory is next used."""

    __slots__ = ()

    allocation, block = _on_use("allocation"), _on_use("block")
    offset, form = _on_use("offset"), _on_use("form")


def _use(view: View) -> None:
    if (doubt := view.node) is None:  # another thread has just done it
        return
    real, message, before, owner = doubt
    for name in "allocation", "block", "offset", "form":
        vars(View)[name].__set__(view, getattr(real, name))
    view.__class__ = View  # last, as another thread may be reading
    view.node = None
    if before is not None:
        if recording():  # there are no values to compare
            return
        queue = view.context.queue()
        now = queue.peek(view, view.nbytes)
        queue.wait(queue.mark())
        if now.tobytes() == before.tobytes():
            if (element := owner()) is not None:
                watch(element)
            return
    warnings.warn(message, stacklevel=levels_to_user())
