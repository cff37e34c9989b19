"""The array type."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from types import GenericAlias, ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays import casting, copies, orders
from gpuhal.arrays.exchange import Exchange
from gpuhal.arrays.host_access import HostAccess
from gpuhal.arrays.numpy_methods import NumpyMethods
from gpuhal.arrays.operators import InPlaceOperators
from gpuhal.dispatch import aliases, operands
from gpuhal.dispatch.op import methods_as_ops, op, unscheduled_op
from gpuhal.dispatch.pending import PendingView
from gpuhal.dispatch.registry import FUNCTIONS
from gpuhal.engines import elementwise
from gpuhal.runtime import dtypes, layout, selection, transfer
from gpuhal.runtime.block import WATCHED
from gpuhal.runtime.device import Device, context_of
from gpuhal.runtime.stream import Stream
from gpuhal.runtime.view import View, allocate, checked_shape

_ufunc: Callable[[str], Any] = FUNCTIONS.__getitem__

_blank = object.__new__

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


@methods_as_ops
class Array(HostAccess, Exchange, NumpyMethods, InPlaceOperators):
    """A strided array on a device. Make one with `gh.asarray`, `gh.empty` and their kin.

    Operators, indexing and methods are NumPy's. Where NumPy gives a scalar, this gives a 0-d
    array, and an integer index gives a 0-d view.

    >>> x = gh.asarray([[1, 2, 3], [4, 5, 6]], "int32")
    >>> x[:, ::-2] = 0
    >>> x.T.numpy().tolist()
    [[0, 0], [2, 5], [0, 0]]
    """

    __slots__ = ("__weakref__",)

    __array_priority__ = 100.0  # above NumPy's: Dask takes its functions from the higher operand

    def __init__(
        self, shape: Any = None, dtype: DTypeLike | None = None, *, order: str | None = None
    ) -> None:
        """Allocate an uninitialised array, as `numpy.ndarray` does. The argument is its shape."""
        if shape is None:
            raise TypeError("make an Array with gh.asarray, gh.empty, gh.zeros or gh.full")
        self._view, self._base = FUNCTIONS["numpy.empty"](shape, dtype, order)._view, None

    __class_getitem__: Any = classmethod(GenericAlias)

    @property
    def T(self) -> Array:  # noqa: N802
        """A view with the axes reversed."""
        return self._viewed(layout.permute(self._view, range(self.ndim)[::-1]))

    @property
    def mT(self) -> Array:  # noqa: N802
        """A view with the last two axes swapped."""
        if self.ndim < 2:
            raise ValueError(f"a matrix transpose needs two axes, and the shape is {self.shape}")
        return self._viewed(layout.permute(self._view, [*range(self.ndim - 2), -1, -2]))

    @property
    def real(self) -> Array:
        """A view of the real parts."""
        return self._viewed(layout.real_part(self._view)) if self.dtype.kind == "c" else self

    @real.setter
    @unscheduled_op
    def real(self, value: operands.Readable) -> None:
        self.real[...] = value

    @property
    @unscheduled_op
    def imag(self) -> Array:
        """A view of the imaginary parts; for a real array, read-only zeros."""
        if self.dtype.kind == "c":
            return self._viewed(layout.imaginary_part(self._view))
        zero = allocate(self._view.context, (), self.dtype)
        elementwise.copy(zero, self.dtype.type(0))
        return wrap(layout.broadcast(zero, self.shape))

    @imag.setter
    @unscheduled_op
    def imag(self, value: operands.Readable) -> None:
        self.imag[...] = value

    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d Array has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Array:
        if (view := layout.index_if_basic(self._view, key)) is None:
            found: Array = FUNCTIONS["getitem"](self, key)
            return found
        found = _blank(Array)  # as `wrap` does; a loop over rows would notice the call
        found._view = view
        found._base = self if self._base is None else self._base
        if not view.shape and ... not in (key if isinstance(key, tuple) else (key,)):
            aliases.watch(found)
        return found

    def __setitem__(self, key: Any, value: operands.Readable) -> None:
        if copies.MISTAKABLE:
            copies.check_assignment(self)
        if (target := layout.index_if_basic(self._view, key)) is None:
            FUNCTIONS["setitem"](self, key, value)
            return
        if not target.writable:
            operands.writable(self, "Array assignment: the target")
        if WATCHED and aliases.is_watched(target):
            aliases.release(self)
            with aliases.writing(target):
                self._store(target, value)
        else:
            self._store(target, value)

    def _store(self, target: View, value: operands.Readable) -> None:
        if isinstance(value, Array):
            given = value._view
            if type(given) is PendingView:
                if _ufunc("ASSIGN").deferred((value,), wrap(target), None, True) is not None:
                    return
            elif given.form is target.form and _same_place(given, target):
                return  # the end of `x[key] += y`
            operands.common_context("Array assignment", self, value)
        _assign(wrap(target), value)

    def reshape(self, *shape: Any, copy: bool | None = None, order: str | None = "C") -> Array:
        """Return the elements, read and placed in `order`, in a shape with at most one -1.

        It is a view if strides allow, unless `copy` is true. `copy=False` refuses to copy.

        >>> gh.zeros(6).reshape(2, -1).shape
        (2, 3)
        """
        lone = len(shape) == 1 and np.iterable(shape[0])
        given = layout.listed(shape[0], "reshape: the shape") if lone else shape
        extents = [layout.integer(extent, "reshape: an extent") for extent in given]
        new = checked_shape(layout.inferred_shape(extents, self.size, "reshape"), "reshape")
        if order != "C":
            axes = orders.slowest_first(self._view, orders.checked(order, "CFA", "reshape"))
            if order in ("F", "f") or axes != sorted(axes):
                return self.T.reshape(new[::-1], copy=copy).T
        view = None if copy else layout.reshape(self._view, new)
        if view is None and copy is False:
            raise ValueError(f"reshape: copy=False, but strides {self.strides} cannot give {new}")
        return self._viewed(view) if view else wrap(elementwise.copied(self._view).dense(new))

    def view(self, dtype: DTypeLike | None = None) -> Array:
        """Return the same memory as another dtype. If its size differs, so does the last extent.

        >>> gh.asarray([1.0], "float32").view("uint32").numpy()
        array([1065353216], dtype=uint32)
        """
        kind = self.dtype if dtype is None else dtypes.supported(dtype, "view")
        return self._viewed(layout.reinterpret(self._view, kind))

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
        """Return a read-only view of a diagonal of two axes, as the last axis."""
        axes = layout.checked_axes((axis1, axis2), self.ndim, "diagonal: axes")
        above = layout.integer(offset, "diagonal: offset")
        return self._viewed(layout.diagonal(self._view, above, *axes).read_only())

    def astype(
        self,
        dtype: DTypeLike,
        *,
        copy: bool = True,
        order: str | None = None,
        casting: Any = "unsafe",
        subok: bool = True,
    ) -> Array:
        """Return a copy in another dtype; with `copy=False`, itself if it has that one.

        The copy is C-contiguous unless `order` says otherwise.

        Casts are NumPy's. Where those are undefined, a float saturates to the integer's range and
        NaN gives 0.

        >>> gh.asarray([1.9, -1.9, 300], "float32").astype("int8").numpy().tolist()
        [1, -1, 127]
        """
        kind = dtypes.supported(dtype, "astype")
        if casting != "unsafe" and not np.can_cast(self.dtype, kind, casting):
            raise TypeError(
                f"astype: cannot cast {self.dtype} to {kind} under the rule {casting!r}"
            )
        order = order and orders.checked(order, "KACF", "astype")
        if kind is self.dtype and not copy and orders.satisfies(self._view, order or "K"):
            return self
        if order and (axes := orders.slowest_first(self._view, order)) != sorted(axes):
            return self.transpose(axes).astype(kind).transpose(orders.inverse(axes))._as_owner()
        deferred: Array | None = _ufunc("ASTYPE").deferred((self,), None, kind)
        return _converted(self, kind) if deferred is None else deferred

    def to_device(self, device: Device | str, /, *, stream: Stream | None = None) -> Array:
        """Return it on another device, by way of the host, or itself if it is there already.

        `stream`, of either device, takes that device's half of the copy.
        """
        if stream is not None:
            if not isinstance(stream, Stream):
                raise TypeError(f"to_device: stream must be a gh.Stream or None, got {stream!r}")
            with stream:
                return self.to_device(device)
        context = context_of(selection.device(device))
        if context is self._view.context:
            return self
        return wrap(transfer.from_host(context, self.numpy(), self.dtype))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        return FUNCTIONS["numpy.ufunc"](ufunc, method, inputs, keywords)

    def __array_function__(
        self,
        func: Callable[..., Any],
        types: Collection[type],
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
    ) -> Any:
        return FUNCTIONS["numpy.function"](self, func, types, args, kwargs)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *API_VERSIONS):
            raise ValueError(f"api_version must be one of {API_VERSIONS}, got {api_version!r}")
        return sys.modules["gpuhal"]

    def __copy__(self) -> Array:
        return self.astype(self.dtype)

    def __deepcopy__(self, memo: object) -> Array:
        return self.astype(self.dtype)


@op(name="setitem", scalars=("value",))
def _assign(array: Array, value: operands.Readable) -> None:
    target, what = array._view, "Array assignment: the value"
    checked = casting.assigned(value, target.dtype, what)
    checked = operands.without_leading_ones(checked, len(target.shape))
    layout.require_broadcast(checked.shape, target.shape, what)
    if not isinstance(checked, View) and checked.size == target.size and target.contiguous:
        transfer.write(target, checked)
    else:
        casting.assign(target, casting.for_kernel(checked, target.dtype, target.context))


@op(name="astype")
def _converted(x: Array, dtype: dtypes.DType) -> Array:
    made = allocate(x._view.context, x.shape, dtype)
    casting.assign(made, x._view)
    return wrap(made)


def _same_place(a: View, b: View) -> bool:
    return a.offset == b.offset and a.allocation is b.allocation


def wrap(view: View) -> Array:
    """Return the array over a view."""
    array = _blank(Array)
    array._view, array._base = view, None
    return array


def result(out: Array | None, view: View) -> Array:
    """Return what an op returns: the very `out` that it was given, or else a new array."""
    return wrap(view) if out is None else out
