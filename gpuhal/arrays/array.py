"""The array type."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays import casting, elementwise, host, layout, operands
from gpuhal.arrays.exchange import Exchange
from gpuhal.arrays.operators import Operators
from gpuhal.registry import FUNCTIONS
from gpuhal.runtime import dtypes, selection, transfer
from gpuhal.runtime.device import Device, context_of
from gpuhal.runtime.dtypes import PYTHON_SCALARS, DType, HostArray
from gpuhal.runtime.queue import wait_and_raise
from gpuhal.runtime.stream import Event
from gpuhal.runtime.view import (
    DeviceArray,
    View,
    allocate,
    checked_shape,
    common_context,
    writable_view,
)


class Array(Exchange, Operators):
    """A strided array on a device. Make one with `gh.asarray`, `gh.empty` and their kin.

    Basic indexing gives views, as in NumPy, and an integer index gives a 0-d view.

    >>> x = gh.asarray([[1, 2, 3], [4, 5, 6]], "int32")
    >>> x[:, ::-2] = 0
    >>> x.T.numpy().tolist()
    [[0, 0], [2, 5], [0, 0]]
    """

    __slots__ = ("__weakref__",)

    def __init__(self) -> None:
        raise TypeError("make an Array with gh.asarray, gh.empty, gh.zeros or gh.full")

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
        return self._view.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """The bytes between neighbours along each axis."""
        return self._view.strides

    @property
    def dtype(self) -> DType:
        """A NumPy dtype, in native byte order."""
        return self._view.dtype

    @property
    def device(self) -> Device:
        """Where it lives."""
        return self._view.context.device

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._view.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._view.size

    @property
    def itemsize(self) -> int:
        """The bytes in one element."""
        return self._view.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """`size` times `itemsize`."""
        return self._view.nbytes

    @property
    def T(self) -> Array:  # noqa: N802
        """A view with the axes reversed."""
        return wrap(layout.permute(self._view, range(self.ndim)[::-1]))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d Array has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Array:
        if layout.is_basic(key):
            return wrap(layout.index(self._view, key))
        found: Array = FUNCTIONS["getitem"](self, key)
        return found

    def __setitem__(self, key: Any, value: operands.Readable) -> None:
        if not layout.is_basic(key):
            FUNCTIONS["setitem"](self, key, value)
            return
        what = "Array assignment: the value"
        common_context("Array assignment", self, value)
        target = layout.index(writable_view(self, "Array assignment: the target"), key)
        checked = operands.source_like(_lowered(value, target.dtype), target.dtype, what)
        extra = max(len(checked.shape) - len(target.shape), 0)
        if extra and set(checked.shape[:extra]) == {1}:  # NumPy drops such axes
            first: Any = (0,) * extra + (...,)
            checked = layout.index(checked, first) if isinstance(checked, View) else checked[first]
        layout.require_broadcast(checked.shape, target.shape, what)
        if not isinstance(checked, View) and checked.size == target.size and target.contiguous:
            transfer.write(target, checked)
        else:
            casting.assign(
                target, operands.elementwise_operand(checked, target.context, self.dtype)
            )

    def reshape(self, *shape: Any) -> Array:
        """Return the elements, in C order, in a shape with at most one -1. A view if possible.

        >>> gh.zeros(6).reshape(2, -1).shape
        (2, 3)
        """
        given = shape[0] if len(shape) == 1 and np.iterable(shape[0]) else shape
        extents = [layout.integer(extent, "reshape: an extent") for extent in given]
        new = checked_shape(layout.inferred_shape(extents, self.size, "reshape"), "reshape")
        return wrap(layout.reshape(self._view, new) or elementwise.copied(self._view).dense(new))

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """Return a contiguous copy in another dtype; with `copy=False`, itself if it has that one.

        Casts are NumPy's. Where those are undefined, a float saturates to the integer's range and
        NaN gives 0.

        >>> gh.asarray([1.9, -1.9, 300], "float32").astype("int8").numpy().tolist()
        [1, -1, 127]
        """
        kind = dtypes.supported(dtype, "astype")
        if kind is self.dtype and not copy:
            return self
        result = allocate(self._view.context, self.shape, kind)
        casting.assign(result, self._view)
        return wrap(result)

    def to_device(self, device: Device | str, /) -> Array:
        """Return it on another device, by way of the host, or itself if it is there already."""
        context = context_of(selection.device(device))
        if context is self._view.context:
            return self
        return wrap(transfer.from_host(context, self.numpy(), self.dtype))

    def numpy(self, out: HostArray | None = None) -> HostArray:
        """Wait for its values and return them in a new NumPy array, or in `out`.

        Like any wait, this raises an error that earlier work found on the device.
        """
        if out is not None:
            self._check_host_target(out, "numpy: out")
        values = host.fetch(self._view, out)
        wait_and_raise(self._view.context.queue().mark())
        return values

    def item(self) -> Any:
        """Wait for its only element, and return it as a Python number."""
        if self.size != 1:
            raise ValueError(f"item: the array must have one element, and has shape {self.shape}")
        return self.numpy().item()

    def upload(self, host_array: HostArray, /) -> Event:
        """Start copying from a host array of this shape. Leave that alone until the event is done.

        On a GPU, an array that is not from `gh.pinned_empty` costs a further copy on the host.

        >>> x = gh.empty(2, "float32")
        >>> x.upload(np.array([1, 2], "float32")).synchronize()
        """
        target = writable_view(self, "upload: the array")
        if isinstance(host_array, DeviceArray):
            raise TypeError("upload: expected a host array, got a gh.Array; assign it instead")
        checked = operands.source_like(host_array, self.dtype, "upload")
        assert not isinstance(checked, View)
        if checked.shape != self.shape:
            raise ValueError(f"upload: expected shape {self.shape}, got {checked.shape}")
        host.start_upload(target, checked)
        return Event(target.context, target.context.queue())

    def download(self, host_array: HostArray, /) -> Event:
        """Start copying into a host array of this shape and dtype, in any layout.

        Leave that alone until the event is done.
        """
        self._check_host_target(host_array, "download: the host array")
        host.start_download(self._view, host_array)
        return Event(self._view.context, self._view.context.queue())

    def _check_host_target(self, target: object, what: str) -> None:
        if not isinstance(target, np.ndarray):
            raise TypeError(f"{what} must be a NumPy array, got {type(target).__name__}")
        if dtypes.supported(dtypes.host_array(target, what).dtype, what) is not self.dtype:
            raise TypeError(f"{what} must be {self.dtype}, got {target.dtype}")
        if target.shape != self.shape:
            raise ValueError(f"{what} must have shape {self.shape}, got {target.shape}")
        if not target.flags.writeable:
            raise ValueError(f"{what} is read-only")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("an Array cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    # NumPy's functions would download an Array silently. These two make them raise TypeError.
    __array_ufunc__ = None

    def __array_function__(self, *_: object) -> Any:
        return NotImplemented

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __copy__(self) -> Array:
        return self.astype(self.dtype)

    def __deepcopy__(self, memo: object) -> Array:
        return self.astype(self.dtype)

    def __repr__(self) -> str:
        return f"<Array {self.shape} of {self.dtype} on {self.device.spec}>"


def wrap(view: View) -> Array:
    """Return the array over a view."""
    array = Array.__new__(Array)
    array._view = view
    return array


def result(out: Array | None, view: View) -> Array:
    """Return what an op returns: the very `out` that it was given, or else a new array."""
    return wrap(view) if out is None else out


def _lowered(value: Any, dtype: DType) -> Any:
    """Let `mask[0] = 1` and `counts[0] = 2.0` through, which lose nothing."""
    if isinstance(value, np.integer | np.floating):
        value = value if value.dtype == dtype else value.item()
    if type(value) in PYTHON_SCALARS and dtype.kind in "biu" and value.imag == 0:
        if dtype.kind == "b":
            return bool(value) if value in (0, 1) else value
        if isinstance(value, float) and value.is_integer():
            return int(value)
    return value
