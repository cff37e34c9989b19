"""Moving contiguous data between the host and a device."""

import numpy as np
from numpy.typing import DTypeLike

from gpuhal.hal import HostBytes
from gpuhal.runtime import dtypes, selection
from gpuhal.runtime.device import Context, context_of
from gpuhal.runtime.dtypes import DType, HostArray
from gpuhal.runtime.view import ShapeLike, View, allocate, checked_shape


def as_bytes(host: HostArray) -> HostBytes:
    """Return the memory of a C-contiguous array, whatever its subclass."""
    return np.asarray(host).reshape(-1).view(np.uint8)


def write(target: View, host: HostArray) -> None:
    """Copy a host array into a contiguous view of its size. The host array may change on return."""
    if target.size:
        target.context.queue().write(target, as_bytes(np.asarray(host, target.dtype, order="C")))


def from_host(context: Context, host: HostArray, dtype: DType) -> View:
    """Return a contiguous copy of a host array, cast on the host."""
    view = allocate(context, host.shape, dtype)
    write(view, host)
    return view


def pinned_empty(
    shape: ShapeLike, dtype: DTypeLike = float, *, device: selection.DeviceLike = None
) -> HostArray:
    """Return an uninitialised NumPy array in page-locked memory.

    Copies between it and the device run at full speed and overlap with the host's own work.

    >>> host = gh.pinned_empty(3, "float32")
    >>> gh.full(3, 1.5, "float32").download(host).synchronize()
    >>> host
    array([1.5, 1.5, 1.5], dtype=float32)
    """
    extents = checked_shape(shape, "pinned_empty")
    kind = dtypes.supported(dtype, "pinned_empty")
    nbytes = int(np.prod(extents)) * kind.itemsize
    pinned = context_of(selection.device(device)).pinned
    return pinned.take(nbytes).view(kind).reshape(extents)
