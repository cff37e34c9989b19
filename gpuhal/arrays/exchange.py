"""The methods by which other libraries and processes take an array."""

from gpuhal.runtime.view import DeviceArray


class Exchange(DeviceArray):
    """A base of `Array`."""

    __slots__ = ()
