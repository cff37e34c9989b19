"""A strided window on device memory: what an `Array` is, without the conveniences."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from math import prod
from typing import Any, SupportsIndex

import numpy as np

from gpuhal.hal import Window
from gpuhal.runtime.block import Block
from gpuhal.runtime.device import Context
from gpuhal.runtime.dtypes import UINT8, DType, HostArray
from gpuhal.runtime.pool import Allocation
from gpuhal.runtime.queue import Queue

Shape = tuple[int, ...]
ShapeLike = SupportsIndex | Iterable[SupportsIndex]

MAX_RANK = 32
FORM_ALIGNMENT = 16
"""A form holds a view's offset modulo this, so kernels and schedules are chosen by that."""
_MAX_SIZE = 2**59  # so that any dtype's byte count fits in 63 bits
_blank = object.__new__


def checked_shape(shape: ShapeLike, what: str) -> Shape:
    """Return an integer or a sequence of them as a shape."""
    given: Any = shape
    try:
        listed = islice(given, MAX_RANK + 1) if np.iterable(given) else (given,)  # it may not end
        extents = tuple(map(operator.index, listed))
    except TypeError:
        raise TypeError(f"{what}: a shape is an int or a sequence of ints, got {shape!r}") from None
    if len(extents) > MAX_RANK:
        rank = len(given) if isinstance(given, tuple | list) else f"{MAX_RANK + 1} or more"
        raise ValueError(f"{what}: rank {rank} is above the limit of {MAX_RANK}")
    if min(extents, default=0) < 0:
        raise ValueError(f"{what}: shape {extents} has a negative extent")
    if prod(filter(None, extents)) >= _MAX_SIZE:
        raise ValueError(f"{what}: shape {extents} is above the limit of 2^59 elements")
    return extents


@lru_cache(1024)
def dense_strides(shape: Shape, itemsize: int) -> Shape:
    """Return the strides of a C-contiguous array."""
    strides = []
    for extent in reversed(shape):
        strides.append(itemsize)
        itemsize *= max(extent, 1)
    return tuple(reversed(strides))


@lru_cache(1024)
def _size_and_contiguity(shape: Shape, strides: Shape, itemsize: int) -> tuple[int, bool]:
    if len(shape) > MAX_RANK:
        raise ValueError(f"rank {len(shape)} is above the limit of {MAX_RANK}")
    size = prod(shape)
    axes = zip(shape, strides, dense_strides(shape, itemsize), strict=True)
    return size, not size or all(extent == 1 or own == dense for extent, own, dense in axes)


class Form:
    """A layout, worked out once. It compares by identity, which is quick."""

    __slots__ = (
        "context",
        "contiguous",
        "dtype",
        "nbytes",
        "shape",
        "size",
        "start",
        "stop",
        "strides",
        "writable",
    )

    def __init__(
        self,
        context: Context,
        shape: Shape,
        strides: Shape,
        dtype: DType,
        misalignment: int = 0,
        writable: bool = True,
    ) -> None:
        self.writable = writable
        self.context, self.shape, self.strides, self.dtype = context, shape, strides, dtype
        self.size, self.contiguous = _size_and_contiguity(shape, strides, dtype.itemsize)
        self.nbytes = self.size * dtype.itemsize
        self.start, self.stop = _extent(shape, strides, dtype.itemsize) if self.size else (0, 0)
        """The first byte that it touches and the one after its last, from its first element's."""

    def allocate(self, queue: Queue) -> View:
        """Do as `allocate` does, with nothing left to work out, for the form of its result."""
        return self.over(queue.pool.allocate(self.nbytes, queue), 0)

    def over(self, allocation: Allocation, offset: int) -> View:
        """Return the view of this form at an offset that has its alignment."""
        view = _blank(View)
        view.allocation, view.block, view.offset = allocation, allocation.block, offset
        view.context, view.dtype, view.form = self.context, self.dtype, self
        view.shape, view.strides, view.writable = self.shape, self.strides, self.writable
        view.size, view.contiguous = self.size, self.contiguous
        return view


form_of = lru_cache(4096)(Form)
"""Returns the one `Form` of these values."""


class View:
    """Never changed once it is in use. The offset and strides are in bytes."""

    __slots__ = (
        "__weakref__",
        "allocation",
        "block",
        "context",
        "contiguous",
        "dtype",
        "form",
        "node",
        "offset",
        "shape",
        "size",
        "strides",
        "writable",
    )

    node: Any
    """Only a `gpuhal.dispatch.pending.PendingView` needs this: the expression of its values."""

    def __init__(
        self,
        context: Context,
        allocation: Allocation,
        offset: int,
        shape: Shape,
        strides: Shape,
        dtype: DType,
        writable: bool,
    ) -> None:
        self.context = context
        self.allocation = allocation
        self.block = allocation.block
        self.offset = offset
        self.shape = shape
        self.strides = strides
        self.dtype = dtype
        self.writable = writable
        self.size, self.contiguous = _size_and_contiguity(shape, strides, dtype.itemsize)
        self.form: Form | None = None
        """What `find_form` returns, once it has been called."""

    def find_form(self) -> Form:
        """Return an object that only views alike in all but their memory have in common."""
        self.form = form_of(
            self.context,
            self.shape,
            self.strides,
            self.dtype,
            self.offset % FORM_ALIGNMENT,
            self.writable,
        )
        return self.form

    def settle(self) -> Block:
        """Return its block. Like any use of its memory, that launches values that are pending."""
        return self.block

    @property
    def nbytes(self) -> int:
        """The bytes that its elements would take if contiguous."""
        return self.size * self.dtype.itemsize

    def distinct_bytes(self) -> int:
        """Return `nbytes`, counting each element that a broadcast repeats once."""
        axes = zip(self.shape, self.strides, strict=True)
        return self.size and prod(n for n, stride in axes if stride) * self.dtype.itemsize

    def distinct(self) -> View:
        """Return the view with an extent of 1 along each axis on which a broadcast repeats it."""
        axes = zip(self.shape, self.strides, strict=True)
        return self.arranged(tuple(n if stride else min(n, 1) for n, stride in axes), self.strides)

    def arranged(
        self, shape: Shape, strides: Shape, shift: int = 0, dtype: DType | None = None
    ) -> View:
        """Return another window on the same memory, starting `shift` bytes further on."""
        dtype = self.dtype if dtype is None else dtype
        offset = self.offset + shift
        return View(self.context, self.allocation, offset, shape, strides, dtype, self.writable)

    def dense(self, shape: Shape, shift: int = 0, dtype: DType | None = None) -> View:
        """Like `arranged`, with C-contiguous strides."""
        itemsize = (self.dtype if dtype is None else dtype).itemsize
        return self.arranged(shape, dense_strides(shape, itemsize), shift, dtype)

    def read_only(self) -> View:
        """Return the same window, which refuses writes."""
        view = self.arranged(self.shape, self.strides)
        view.writable = False
        return view

    def span(self) -> tuple[int, int]:
        """Return the first byte that a non-empty view touches, and the byte after its last."""
        return span(self)

    def span_bytes(self) -> View:
        """Return all the bytes of its `span`, those between its elements too."""
        start, stop = self.span()
        return self.dense((stop - start,), start - self.offset, UINT8)

    def outline(self, base: int = 4096) -> HostArray:
        """Return a NumPy array of this layout, as if its block were at `base`. Never read it."""
        outline = np.asarray(_Outline(self, base))  # in which bfloat16 is two plain bytes
        return outline if outline.dtype == self.dtype else outline.view(self.dtype)

    def distance(self, other: View) -> int | None:
        """Return how far it lies ahead of another view of its block, if their spans meet."""
        return self.distance_to(other.offset, other.form or other.find_form())

    def distance_to(self, offset: int, form: Form) -> int | None:
        """Like `distance`, for the view of a form at an offset."""
        own, ahead = self.form or self.find_form(), self.offset - offset
        return None if ahead + own.start >= form.stop or ahead + own.stop <= form.start else ahead

    def overlaps(self, other: View) -> bool:
        """Say whether two views share a byte. If that is very hard to tell, the answer is yes."""
        if self.block is not other.block or not (self.size and other.size):
            return False
        return self.distance(other) is not None and may_overlap(self.outline(), other.outline())


def may_overlap(a: HostArray, b: HostArray) -> bool:
    """Do as `View.overlaps` does, for NumPy's arrays."""
    try:
        return np.shares_memory(a, b, max_work=10_000)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def span(window: View | Window) -> tuple[int, int]:
    """Return the offsets of a non-empty window's first byte, and of the one after its last."""
    start, stop = _extent(window.shape, window.strides, window.dtype.itemsize)
    return window.offset + start, window.offset + stop


def _extent(shape: Shape, strides: Shape, itemsize: int) -> tuple[int, int]:
    jumps = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
    below = sum(jump for jump in jumps if jump < 0)
    return below, sum(jumps) - below + itemsize


class _Outline:
    def __init__(self, view: View, base: int) -> None:
        self.__array_interface__ = {
            "version": 3,
            "data": (base + view.offset, True),
            "shape": view.shape,
            "strides": view.strides,
            "typestr": view.dtype.str,
        }


def dense_form(context: Context, shape: Shape, dtype: DType) -> Form:
    """Return the form of what `allocate` returns."""
    return form_of(context, shape, dense_strides(shape, dtype.itemsize), dtype, 0, True)


def allocate(context: Context, shape: Shape, dtype: DType) -> View:
    """Return a new contiguous view, uninitialised."""
    queue = context.queue()
    allocation = queue.pool.allocate(prod(shape) * dtype.itemsize, queue)
    strides = dense_strides(shape, dtype.itemsize)
    return View(context, allocation, 0, shape, strides, dtype, True)


class DeviceArray:
    """What the layers below `Array` know of it."""

    __slots__ = ("_base", "_is_scalar", "_view")
    _view: View
    _base: Any
    """The array that it is a view of, or None."""
    _is_scalar: bool
    """Set only on a 0-d result of arithmetic or of a reduction, which in NumPy is a scalar."""


def array_over(view: View, kind: type[DeviceArray] = DeviceArray) -> DeviceArray:
    """Return an array of this class over a view. Hot paths have these lines inline."""
    array = _blank(kind)
    array._view, array._base = view, None
    return array
