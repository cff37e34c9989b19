"""The properties of an array that describe it, and need no work on its device."""

from typing import Any, Self

from gpuhal.dispatch import operands
from gpuhal.runtime import layout
from gpuhal.runtime.device import Device
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import DeviceArray, View, checked_shape


class Attributes(DeviceArray):
    """A base of `Array`."""

    __slots__ = ()

    @property
    def base(self) -> Self | None:
        """The array that it is a view of, and that is itself no view; or None."""
        base: Self | None = self._base
        return base

    def _viewed(self, view: View) -> Self:
        """Return the array over another view of this one's memory."""
        array = object.__new__(type(self))
        array._view, array._base = view, self if self._base is None else self._base
        return array

    def _as_owner(self) -> Self:
        """Return this view of a temporary array, as an array in its own right."""
        self._base = None
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis. Setting it reshapes in place, if that needs no copy."""
        return self._view.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        extents = layout.inferred_shape(operands.integers(shape, "shape"), self.size, "shape")
        if (view := layout.reshape(self._view, checked_shape(extents, "shape"))) is None:
            raise AttributeError(f"strides {self.strides} cannot give shape {extents}; use reshape")
        self._view = view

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
