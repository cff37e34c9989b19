"""The Array API's inspection namespace."""

from gpuhal.ops.shaping.data_types import Kind, isdtype
from gpuhal.runtime import dtypes, selection
from gpuhal.runtime.device import Device
from gpuhal.runtime.dtypes import DType
from gpuhal.runtime.selection import DeviceLike
from gpuhal.runtime.view import MAX_RANK


class Info:
    """What `__array_namespace_info__` returns."""

    def capabilities(self) -> dict[str, bool | int]:
        """Return the optional features that gpuhal has."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        """Return the current device."""
        return selection.device()

    def devices(self) -> tuple[Device, ...]:
        """Return every device, best first."""
        return tuple(selection.devices())

    def default_dtypes(self, *, device: DeviceLike = None) -> dict[str, DType]:
        """Return the defaults, which are NumPy's on every device."""
        selection.device(device)
        floats = {"real floating": dtypes.FLOAT64, "complex floating": dtypes.COMPLEX128}
        return floats | {"integral": dtypes.INT64, "indexing": dtypes.INT64}

    def dtypes(self, *, device: DeviceLike = None, kind: Kind | None = None) -> dict[str, DType]:
        """Return the standard's dtypes by name. Every device has all, if only by emulation."""
        selection.device(device)
        standard = dtypes.DTypeSet(lambda traits: traits.standard)
        return {dtype.name: dtype for dtype in standard if kind is None or isdtype(dtype, kind)}


def __array_namespace_info__() -> Info:  # noqa: N807
    """Return the Array API's inspection namespace.

    >>> gh.__array_namespace_info__().capabilities()["boolean indexing"]
    True
    """
    return Info()
