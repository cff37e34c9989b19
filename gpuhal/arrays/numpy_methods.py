"""The rest of the methods and attributes of NumPy's arrays, and CuPy's `get` and `set`."""

from __future__ import annotations

import pickle
from contextlib import nullcontext
from math import prod
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.arrays import host, orders
from gpuhal.arrays.layout_flags import Flags
from gpuhal.arrays.methods import Methods
from gpuhal.dispatch.op import methods_as_ops
from gpuhal.dispatch.registry import FUNCTIONS
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.dtypes import HostArray
from gpuhal.runtime.stream import Stream
from gpuhal.runtime.view import checked_shape


@methods_as_ops
class NumpyMethods(Methods):
    """A base of `Array`."""

    __slots__ = ()

    @property
    def flags(self) -> Flags:
        """Whether it is `c_contiguous`, `f_contiguous`, `writeable` and so on."""
        return Flags(self)

    def setflags(self, write: bool | None = None) -> None:
        """Allow or forbid writes through this array, and through later views of it."""
        if write is not None:
            self.flags.writeable = write

    @property
    def flat(self) -> Any:
        """The elements in C order, to iterate over, index or assign to."""
        return FUNCTIONS["numpy.flatiter"](self)

    @flat.setter
    def flat(self, value: Any) -> None:
        self.flat[...] = value

    @property
    def data(self) -> NoReturn:
        """Refused, since not every device's memory has an address."""
        raise AttributeError(
            "an Array has no .data or .ctypes, since the host cannot read device memory; use "
            "x.numpy() for the values, or gpuhal.interop.to_native for the device's own handle"
        )

    ctypes = data

    def __delitem__(self, key: Any) -> NoReturn:
        raise ValueError("cannot delete an array's elements; gpuhal.numpy.delete makes a new array")

    def put(self, indices: Any, values: Any, mode: str = "raise") -> None:
        """See `numpy.put`."""
        self._call("numpy.put", indices, values, mode)

    def choose(self, choices: Any, out: Self | None = None, mode: str = "raise") -> Self:
        """See `numpy.choose`."""
        return self._call("numpy.choose", choices, out, mode)

    def compress(self, condition: Any, axis: int | None = None, out: Self | None = None) -> Self:
        """See `numpy.compress`."""
        found: Self = FUNCTIONS["numpy.compress"](condition, self, axis, out)
        return found

    def partition(
        self, kth: Any, axis: int = -1, kind: str = "introselect", order: None = None
    ) -> None:
        """Partition in place; see `numpy.partition`."""
        along = layout.integer(axis, "partition: axis")
        self[...] = self._call("numpy.partition", kth, along, kind, order)

    def argpartition(
        self, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
    ) -> Self:
        """See `numpy.argpartition`."""
        return self._call("numpy.argpartition", kth, axis, kind, order)

    def trace(
        self,
        offset: int = 0,
        axis1: int = 0,
        axis2: int = 1,
        dtype: DTypeLike | None = None,
        out: Self | None = None,
    ) -> Self:
        """See `numpy.trace`."""
        return self._call("numpy.trace", offset, axis1, axis2, dtype, out)

    def resize(self, *new_shape: Any, refcheck: bool = True) -> None:
        """Change the shape in place, dropping elements at the end or adding zeros there.

        If the size changes, the array moves, and views that were taken before keep the old memory.
        """
        if not new_shape:
            return
        shape = checked_shape(new_shape[0] if len(new_shape) == 1 else new_shape, "resize")
        if not self.flags.forc:
            raise ValueError("resize: the array must be contiguous")
        order, flat = "F" if self.flags.fnc else "C", self.ravel("A")
        if prod(shape) != self.size:
            if self.base is not None:
                raise ValueError("resize: a view cannot change its size")
            kept, flat = (
                flat[: prod(shape)],
                FUNCTIONS["zeros"](prod(shape), self.dtype, self.device),
            )
            flat[: kept.size] = kept
        self._view = FUNCTIONS["numpy.reshape"](flat, shape, order)._view

    def byteswap(self, inplace: bool = False) -> Self:
        """Return the array with the bytes of each number, or of each complex part, reversed."""
        width = dtypes.real_of(self.dtype).itemsize
        vector: Any = self.ravel()
        swapped = vector.view("uint8").reshape(-1, width)[:, ::-1].flatten().view(self.dtype)
        found: Self = swapped.reshape(self.shape)._as_owner()
        if inplace:
            self[...] = found
        return self if inplace else found

    def getfield(self, dtype: DTypeLike, offset: int = 0) -> Self:
        """Return a view, as `dtype`, of the bytes that start at `offset` in each element."""
        kind = dtypes.supported(dtype, "getfield")
        if offset not in range(0, self.itemsize - kind.itemsize + 1, kind.itemsize):
            raise ValueError(f"getfield: {self.dtype} holds no aligned {kind} at offset {offset}")
        return self._viewed(self._view.arranged(self.shape, self.strides, offset, kind))

    def setfield(self, val: Any, /, dtype: DTypeLike, offset: int = 0) -> None:
        """Assign to what `getfield` returns."""
        self.getfield(dtype, offset)[...] = val

    def tobytes(self, order: str | None = "C") -> bytes:
        """Wait for its values, and return their bytes."""
        axes = orders.slowest_first(self._view, orders.checked(order, "CFA", "tobytes"))
        return host.downloaded(layout.permute(self._view, axes)).tobytes()

    def tofile(self, fid: Any, /, sep: str = "", format: str = "%s") -> None:
        """Wait for its values, and write them in C order, as text if there is a `sep`."""
        host.downloaded(self._view).tofile(fid, sep, format)

    def dumps(self) -> bytes:
        """Return its pickle."""
        return pickle.dumps(self)

    def dump(self, file: Any) -> None:
        """Write its pickle to a path or an open file."""
        if hasattr(file, "write"):
            file.write(self.dumps())
        else:
            Path(file).write_bytes(self.dumps())

    def get(
        self,
        stream: Stream | None = None,
        order: str = "C",
        out: HostArray | None = None,
        blocking: bool = True,
    ) -> HostArray:
        """Return its values in a NumPy array, as CuPy does. It waits, whatever `blocking` says."""
        axes = orders.slowest_first(self._view, orders.checked(order, "CFA", "get"))
        x: Any = self
        with stream or nullcontext():
            if out is not None:
                found: HostArray = x.numpy(out)
                return found
            return host.downloaded(layout.permute(self._view, axes)).transpose(orders.inverse(axes))

    def set(self, arr: HostArray, stream: Stream | None = None) -> None:
        """Copy a NumPy array of the same shape and dtype into this one, as CuPy does."""
        if not isinstance(arr, np.ndarray) or arr.dtype != self.dtype:
            given = arr.dtype if isinstance(arr, np.ndarray) else type(arr).__name__
            raise TypeError(f"set: arr must be a NumPy array of {self.dtype}, got {given}")
        if arr.shape != self.shape:
            raise ValueError(f"set: arr must have shape {self.shape}, got {arr.shape}")
        with stream or nullcontext():
            self[...] = arr
