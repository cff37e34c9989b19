"""The properties of an array that describe it, and need no work on its device."""

from gpuhal.runtime.device import Device
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.view import DeviceArray


class Attributes(DeviceArray):
    """A base of `Array`."""

    __slots__ = ()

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
